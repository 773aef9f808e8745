"""How well a slanted plane explains a pixel's neighbourhood in the other views."""

from typing import NamedTuple

import numpy as np

from backend.depth.canvas import GREY, SOLID, colour_distance, layer, triple
from backend.depth.sources import (
    Landing,
    Sources,
    Texels,
    bilinear,
    colour_at,
    column,
    land,
    locate,
    outside_silhouette,
    parallax,
    zoom,
)
from backend.kernels.jit import inlined
from backend.kernels.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    broadcast,
    clamp,
    exp2,
    floats,
    gather,
    load,
    sqrt,
    store,
    where,
)
from backend.kernels.vectors import Vector, add, scaled
from protocol.arrays import Floats

UNSEEN = 0.5
"""The cost in a view that cannot see the point. Costs run from 0 for a perfect match to 1."""

_INNER = [(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)]
_INNER_COUNT = len(_INNER)
TAPS = np.array(_INNER + [(3 * x, 3 * y) for x, y in _INNER if x or y], np.float32)
"""The window, as offsets in pixels: dense at the centre for detail, and sparse around it for faint texture."""

# In grey levels out of 255:
_WINDOW_COLOUR = 7.0  # the colour difference that halves a tap's weight
_BUSY = 3.3  # the contrast among the inner taps that halves the weight of the outer ones
_CENTRE_COLOUR = 8.0  # the one that counts as half a mismatch at the centre
_EXPOSURE = 12.0  # how much brighter or darker a source may be for free
_NOISE = 0.5  # a variance below which two windows count as equally plain
# In cost:
_CENTRE_SHARE = 0.4
_SECOND_SHARE = 0.3  # of the second best source; the rest may well be looking at something else
_BLOCKING = 0.25  # for standing in front of a surface that a source is sure of


class Window(NamedTuple):
    """Sixteen pixels of the reference view, with all that their costs share."""

    x: Lanes
    y: Lanes
    colour: Vector
    mean: Lanes
    variance: Lanes
    weights: Floats  # (taps, 2, WIDTH): each tap's weight, and that times its grey value's deviation


@inlined
def weigh_taps(picture: Floats, at: int, weights: Floats) -> tuple[Lanes, Lanes]:
    """Fills `weights`, and returns the window's mean and variance.

    Weights fall with colour difference, so that a window stays on its centre's side of an edge, and it shrinks
    where the centre has contrast enough, so that leaves and twigs keep their own depths.
    """
    colour, mass, mean, contrast = triple(picture, at), floats(1e-9), floats(0.0), floats(0.0)
    for tap in range(len(TAPS)):
        there = at + int(TAPS[tap, 1]) * picture.shape[2] + int(TAPS[tap, 0])
        difference, solid = colour_distance(colour, triple(picture, there)), layer(picture, SOLID, there)
        halvings = difference / _WINDOW_COLOUR
        if tap < _INNER_COUNT:
            contrast += difference * solid / (_INNER_COUNT - 1)
        else:
            halvings += contrast / _BUSY
        weight = exp2(0.0 - halvings) * solid
        grey = layer(picture, GREY, there)
        store(weights, 2 * tap * WIDTH, weight)
        store(weights, (2 * tap + 1) * WIDTH, grey)
        mass, mean = mass + weight, mean + weight * grey
    mean, variance = mean / mass, floats(0.0)
    for tap in range(len(TAPS)):
        weight, deviation = load(weights, 2 * tap * WIDTH) / mass, load(weights, (2 * tap + 1) * WIDTH) - mean
        store(weights, 2 * tap * WIDTH, weight)
        store(weights, (2 * tap + 1) * WIDTH, weight * deviation)
        variance += weight * deviation * deviation
    return mean, variance


@inlined
def _step(landing: Landing, change: Vector) -> tuple[Lanes, Lanes]:
    """How far a small change to the homogeneous point moves it in the source's picture."""
    dx, dy = change[0] - landing.x * change[2], change[1] - landing.y * change[2]
    return dx * landing.nearness, dy * landing.nearness


@inlined
def _mismatch(window: Window, plane: Vector, texels: Texels, sources: Sources, source: int, landing: Landing) -> Lanes:
    """Normalised cross-correlation, which ignores exposure, mixed with the centre's colour, which keeps edges sharp."""
    deeper = column(sources, source, 3)
    across = _step(landing, add(column(sources, source, 0), scaled(deeper, plane[1])))
    down = _step(landing, add(column(sources, source, 1), scaled(deeper, plane[2])))
    x, y = landing.x - 0.5, landing.y - 0.5
    mean = square = covariance = floats(0.0)
    for tap in range(len(TAPS)):
        dx, dy = broadcast(TAPS, 2 * tap), broadcast(TAPS, 2 * tap + 1)
        tap_x, tap_y = x + across[0] * dx + down[0] * dy, y + across[1] * dx + down[1] * dy
        texel, right, lower = locate(sources, source, tap_x, tap_y)
        grey = bilinear(texels.grey, texel, right, lower)
        weighted = load(window.weights, 2 * tap * WIDTH) * grey
        mean, square = mean + weighted, square + weighted * grey
        covariance += load(window.weights, (2 * tap + 1) * WIDTH) * grey
    correlation = (covariance + _NOISE) / sqrt((window.variance + _NOISE) * (max(square - mean * mean, 0.0) + _NOISE))

    texel, right, lower = locate(sources, source, x, y)
    colour = colour_at(texels, texel, right, lower)
    lift = clamp(mean - window.mean, -_EXPOSURE, _EXPOSURE)
    unlikeness = 1.0 - exp2(colour_distance(add(window.colour, (lift, lift, lift)), colour) / -_CENTRE_COLOUR)
    cost = (1 - _CENTRE_SHARE) * clamp(1.0 - correlation, 0.0, 1.0) + _CENTRE_SHARE * unlikeness
    # A patch that the source would see from behind, or nearly edge on, says nothing.
    area = (across[0] * down[1] - across[1] * down[0]) * zoom(sources, source) ** 2
    return where((area > 0.15) & (area < 7.0), cost, UNSEEN)


@inlined
def plane_cost(window: Window, plane: Vector, texels: Texels, sources: Sources) -> tuple[Lanes, Lanes]:
    """The cost over all sources, and the mismatch in the best one alone."""
    best, second, conflict = floats(UNSEEN), floats(UNSEEN), floats(0.0)
    for source in range(len(sources.starts)):
        landing = land(sources, source, window.x, window.y, plane[0])
        if not any_lane(landing.framed):
            continue
        texel = locate(sources, source, landing.x, landing.y)[0]
        anchor = where(landing.framed, gather(texels.anchors, texel), 0.0)
        lead = (plane[0] * landing.nearness - anchor) * parallax(sources, source)
        hidden = (anchor > 0.0) & (lead < -2.0)
        conflict += where((anchor > 0.0) & (lead > 2.0), _BLOCKING, 0.0)
        conflict += floats(landing.framed & outside_silhouette(texels, texel))
        cost = where(hidden, UNSEEN, _mismatch(window, plane, texels, sources, source, landing))
        cost = where(landing.framed, cost, UNSEEN)
        best, second = min(best, cost), min(second, max(best, cost))
    return best + _SECOND_SHARE * (second - best) + conflict, best
