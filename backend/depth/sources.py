"""The other views, as one view's kernels look into them."""

from typing import NamedTuple

import numpy as np

from backend.cameras.pairs import baseline, transfer
from backend.depth.canvas import BLUE, GREEN, GREY, RED, SOLID
from backend.kernels.jit import inlined
from backend.kernels.lanes import Lanes, broadcast, clamp, floats, floor, gather, ints
from backend.kernels.threads import each
from backend.kernels.vectors import Vector
from protocol.arrays import Floats, Ints
from protocol.camera import Camera

# A source's row: `transfer` column by column, then these.
_WIDTH, _HEIGHT, _PARALLAX, _ZOOM = range(12, 16)


class Texels(NamedTuple):
    """Every view's pixels, end to end. A quad holds a pixel and its right, lower and diagonal neighbours as four
    bytes, so one load serves a bilinear sample."""

    grey: Ints  # (pixels,) quads
    colour: Ints  # (pixels, 4) quads of red, green, blue and solid
    anchors: Floats  # (pixels,) inverse depth where it is trusted, else 0


class Sources(NamedTuple):
    rows: Floats  # (S, 16)
    starts: Ints  # (S,) each source's first texel


class Landing(NamedTuple):
    """Where sixteen points fall in one source."""

    x: Lanes
    y: Lanes
    nearness: Lanes  # their depth in the reference over their depth in the source
    framed: Lanes


def pack_texels(pictures: list[Floats]) -> Texels:
    """From each view's picture, without its border."""
    layers = np.concatenate(each(_quads, pictures), 1)
    colour = np.ascontiguousarray(layers[[RED, GREEN, BLUE, SOLID]].T)
    return Texels(layers[GREY].copy(), colour, np.zeros(len(colour), np.float32))


def _quads(picture: Floats) -> Ints:
    levels = np.pad((picture + 0.5).astype(np.int32), ((0, 0), (0, 1), (0, 1)), "edge")
    pairs = levels[..., :-1] | levels[..., 1:] << 8
    return (pairs[:, :-1] | pairs[:, 1:] << 16).reshape(len(picture), -1)


def describe_sources(reference: Camera, cameras: list[Camera], starts: list[int]) -> Sources:
    rows = [
        [
            *transfer(camera, reference).T.flat,
            camera.width,
            camera.height,
            min(camera.focal, reference.focal) * baseline(camera, reference),
            reference.focal / camera.focal,
        ]
        for camera in cameras
    ]
    return Sources(np.array(rows, np.float32).reshape(-1, 16), np.array(starts, np.int32))


def typical_parallax(sources: Sources) -> float:
    """`parallax` for the two best sources."""
    return float(sources.rows[:2, _PARALLAX].mean())


@inlined
def column(sources: Sources, source: int, index: int) -> Vector:
    """Of the transfer matrix: what one pixel in x (0) or y (1), or one unit of inverse depth (3), adds."""
    at = source * 16 + index * 3
    return broadcast(sources.rows, at), broadcast(sources.rows, at + 1), broadcast(sources.rows, at + 2)


@inlined
def parallax(sources: Sources, source: int) -> float:
    """About how many pixels a point moves in the source per unit of inverse depth."""
    return sources.rows[source, _PARALLAX]


@inlined
def zoom(sources: Sources, source: int) -> float:
    """The reference's focal length over the source's."""
    return sources.rows[source, _ZOOM]


@inlined
def land(sources: Sources, source: int, x: Lanes, y: Lanes, inverse_depth: Lanes) -> Landing:
    a, b = column(sources, source, 0), column(sources, source, 1)
    c, d = column(sources, source, 2), column(sources, source, 3)
    nearness = 1.0 / (a[2] * x + b[2] * y + c[2] + d[2] * inverse_depth)
    u = (a[0] * x + b[0] * y + c[0] + d[0] * inverse_depth) * nearness
    v = (a[1] * x + b[1] * y + c[1] + d[1] * inverse_depth) * nearness
    framed = (u > 0.0) & (u < sources.rows[source, _WIDTH]) & (v > 0.0) & (v < sources.rows[source, _HEIGHT])
    return Landing(u, v, nearness, framed & (nearness > 0.0))


@inlined
def locate(sources: Sources, source: int, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The texel at or before a position, counted from pixel centres, and the fractions past it. Always in bounds."""
    width = sources.rows[source, _WIDTH]
    x, y = clamp(x, 0.0, width - 1), clamp(y, 0.0, sources.rows[source, _HEIGHT] - 1)
    left, top = floor(x), floor(y)
    return ints(top * width + left) + sources.starts[source], x - left, y - top


@inlined
def bilinear(quads: Ints, texel: Lanes, right: Lanes, down: Lanes) -> Lanes:
    quad = gather(quads, texel)
    a, b, c, d = floats(quad & 255), floats(quad >> 8 & 255), floats(quad >> 16 & 255), floats(quad >> 24)
    upper, lower = a + (b - a) * right, c + (d - c) * right
    return upper + (lower - upper) * down


@inlined
def colour_at(texels: Texels, texel: Lanes, right: Lanes, down: Lanes) -> Vector:
    return (
        bilinear(texels.colour, texel * 4, right, down),
        bilinear(texels.colour, texel * 4 + 1, right, down),
        bilinear(texels.colour, texel * 4 + 2, right, down),
    )


@inlined
def outside_silhouette(texels: Texels, texel: Lanes) -> Lanes:
    """True only if the whole quad is transparent, which forgives a pixel at the outline."""
    return gather(texels.colour, texel * 4 + 3) < 1
