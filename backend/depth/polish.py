"""Depth to a small fraction of a pixel.

Each pixel first says, by one Gauss-Newton step on its own colour, where its depth should be and how surely. These
are then pooled into planes over ever wider windows, for as long as the planes agree within their errors (adaptive
weights smoothing, after Polzehl and Spokoiny). So a wall is fitted as a whole, and relief and creases stay.
"""

import cv2
import numpy as np

from backend.depth.canvas import BORDER, inside, layer, offset, set_layer, set_triple, shifted, triple
from backend.depth.sources import Sources, Texels, colour_at, land, locate, parallax, typical_parallax
from backend.kernels.jit import inlined, kernel
from backend.kernels.lanes import WIDTH, Lanes, any_lane, exp2, floats, gather, lane_numbers, magnitude, where
from backend.kernels.threads import spread
from backend.kernels.vectors import Vector, add, cross, dot, dots, scaled
from protocol.arrays import Bools, Floats

# In pixels of parallax:
_MAX_STEP = 0.6
_SAME_SURFACE = 1.2  # the gap between two planes that halves what each takes from the other
_DEPTH_PRIOR, _SLOPE_PRIOR = 0.1, 5.0  # the information, or inverse variance, in what PatchMatch found
# In grey levels:
_NOISE = 0.6  # the least error that a colour is taken to have
_DISAGREEMENT = 1.4
"""The squared difference between two planes, in standard errors, that halves what each takes from the other."""
_SHADING = 15
"""Across this many pixels, a difference between two views is one of light, not of depth."""
_PASSES = 8
_LAYERS = 9
"""Of an estimate: a plane, the first row of its information matrix, and the xx, xy and yy of the rest."""


def polish(surface: Floats, picture: Floats, trusted: Bools, texels: Texels, sources: Sources) -> None:
    """Improves the planes of a view's `surface` canvas in place."""
    (height, width), scale = trusted.shape, typical_parallax(sources)
    estimates, spare = np.zeros((2, _LAYERS, *surface.shape[1:]), np.float32)
    own = inside(estimates, width)
    own[:3] = inside(surface, width)[:3] * scale
    step = np.maximum(*(np.abs(cv2.Sobel(own[0], -1, 1 - y, y, ksize=1) - 2 * own[1 + y]) for y in (0, 1)))
    clear = trusted & (cv2.erode((step < 1.5).view(np.uint8), np.ones((3, 3), np.uint8)) > 0)
    pull, information = _measure(surface, picture, clear.astype(np.float32), texels, sources, scale)
    prior = np.where(trusted, np.float32(1), np.float32(0.01))
    own[3] = information + _DEPTH_PRIOR * prior
    own[6] = own[8] = _SLOPE_PRIOR * prior
    own[0] += (pull / own[3]).clip(-_MAX_STEP, _MAX_STEP) * (own[0] > 0)
    for number in range(_PASSES):
        spread(_pool_rows, height, estimates, 2**number, spare)
        estimates, spare = spare, estimates
    inside(surface, width)[:3] = inside(estimates, width)[:3] / scale


def _measure(
    surface: Floats, picture: Floats, clear: Floats, texels: Texels, sources: Sources, scale: float
) -> tuple[Floats, Floats]:
    """For each `clear` pixel, the information in its colour, and that times the step that it asks for."""
    height, width = clear.shape
    pull, information, warped = np.zeros_like(clear), np.zeros_like(clear), np.empty((7, *surface.shape[1:]), "f")
    for source in range(len(sources.starts)):
        spread(_warp_rows, height, surface, picture, texels, sources, source, 0.5 / scale, warped)
        *layers, seen = inside(warped, width)
        seen = seen * clear
        share = 1 / (cv2.blur(seen, (_SHADING, _SHADING)) + np.float32(1e-3))
        fine = [each - cv2.blur(each * seen, (_SHADING, _SHADING)) * share for each in layers]
        errors, slopes = fine[:3], fine[3:]
        squares = sum(each * each for each in errors) * seen / 3
        weight = seen / (cv2.blur(squares, (_SHADING, _SHADING)) * share + 0.3 * squares + _NOISE**2) / 3
        pull -= weight * sum(error * slope for error, slope in zip(errors, slopes, strict=True))
        information += weight * sum(each * each for each in slopes)
    return pull, information


@inlined
def _colour(texels: Texels, sources: Sources, source: int, x: Lanes, y: Lanes, inverse_depth: Lanes) -> Vector:
    landing = land(sources, source, x, y, inverse_depth)
    texel, right, lower = locate(sources, source, landing.x - 0.5, landing.y - 0.5)
    return colour_at(texels, texel, right, lower)


@kernel
def _warp_rows(
    first: int,
    last: int,
    surface: Floats,
    picture: Floats,
    texels: Texels,
    sources: Sources,
    source: int,
    half_pixel: float,
    out: Floats,
) -> None:
    """The source's colour less the view's own, its change per pixel of parallax, and whether it sees the point."""
    for y in range(first, last):
        for x in range(0, surface.shape[2] - 2 * BORDER, WIDTH):
            at, columns, row = offset(surface, x, y), floats(lane_numbers() + x) + 0.5, floats(y + 0.5)
            own = layer(surface, 0, at)
            landing = land(sources, source, columns, row, own)
            anchor = gather(texels.anchors, locate(sources, source, landing.x, landing.y)[0])
            seen = landing.framed & (magnitude(own * landing.nearness - anchor) * parallax(sources, source) < 1.5)
            nearer = _colour(texels, sources, source, columns, row, own + half_pixel)
            farther = _colour(texels, sources, source, columns, row, own - half_pixel)
            here, colour = _colour(texels, sources, source, columns, row, own), triple(picture, at)
            for channel in range(3):
                set_layer(out, channel, at, here[channel] - colour[channel])
                set_layer(out, 3 + channel, at, nearer[channel] - farther[channel])
            set_layer(out, 6, at, floats(seen))


@inlined
def _information(estimates: Floats, at: int, dx: float, dy: float) -> tuple[Vector, Vector, Vector]:
    """A pixel's information matrix, for the plane as described at a pixel from which it is (dx, dy) away."""
    mass, x, y = layer(estimates, 3, at), layer(estimates, 4, at), layer(estimates, 5, at)
    moved_x, moved_y = x + mass * dx, y + mass * dy
    xx, yy = layer(estimates, 6, at) + (x + moved_x) * dx, layer(estimates, 8, at) + (y + moved_y) * dy
    xy = layer(estimates, 7, at) + x * dy + moved_y * dx
    return (mass, moved_x, moved_y), (moved_x, xx, xy), (moved_y, xy, yy)


@kernel
def _pool_rows(first: int, last: int, estimates: Floats, stride: int, out: Floats) -> None:
    """Joins each estimate with those of the eight around it, `stride` away, that agree with it."""
    height, width = estimates.shape[1] - 2 * BORDER, estimates.shape[2] - 2 * BORDER
    for y in range(first, last):
        for x in range(0, width, WIDTH):
            at = offset(estimates, x, y)
            own, mine = triple(estimates, at), _information(estimates, at, 0.0, 0.0)
            (a, b, c), pull = mine, scaled(own, 0.0)
            for tap in range(9 if any_lane(own[0] > 0.0) else 0):
                dx, dy = (tap % 3 - 1) * stride, (tap // 3 - 1) * stride
                if tap == 4 or not (0 <= y + dy < height and -WIDTH < x + dx < width):
                    continue
                there = at + dy * estimates.shape[2] + dx
                other, theirs = triple(estimates, there), _information(estimates, there, dx, dy)
                change = add(shifted(other, -dx, -dy), scaled(own, -1.0))
                force = dots(theirs, change)
                one, two = dot(change, force), dot(change, dots(mine, change))
                gap = min(magnitude(change[0]), magnitude(shifted(change, dx, dy)[0])) * (1 / _SAME_SURFACE)
                halvings = one * two / (one + two + 1e-9) * (1 / _DISAGREEMENT) + gap * gap + (2 - tap % 2)
                weight = where((other[0] > 0.0) & (own[0] > 0.0), exp2(max(0.0 - max(halvings, 0.0), -30.0)), 0.0)
                a, b = add(a, scaled(theirs[0], weight)), add(b, scaled(theirs[1], weight))
                c, pull = add(c, scaled(theirs[2], weight)), add(pull, scaled(force, weight))
            b, c = (b[0], b[1] * 1.0001, b[2]), (c[0], c[1], c[2] * 1.0001)  # never singular, despite rounding
            move = scaled(dots((cross(b, c), cross(c, a), cross(a, b)), pull), 1.0 / (dot(a, cross(b, c)) + 1e-20))
            set_triple(out, at, add(own, move))
            for index, value in enumerate((a[0], a[1], a[2], b[1], b[2], c[2])):
                set_layer(out, 3 + index, at, value)
