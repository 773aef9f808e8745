"""PatchMatch: each pixel tries its neighbours' planes and random changes to its own, and keeps the cheapest.

After Bleyer et al., "PatchMatch Stereo" (2011), with a smoothness term. Even and odd rows take turns, and a row
reads only itself and rows of the other kind, so results do not depend on how rows are shared among a CPU's threads.
"""

from typing import NamedTuple

import numpy as np

from backend.depth.canvas import BORDER, SOLID, colour_distance, layer, offset, set_layer, set_triple, shifted, triple
from backend.depth.matching import TAPS, Window, plane_cost, weigh_taps
from backend.depth.sources import Sources, Texels
from backend.kernels.jit import inlined, kernel
from backend.kernels.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    exp2,
    floats,
    lane_numbers,
    load,
    magnitude,
    next_random,
    stack_room,
    store,
    where,
)
from backend.kernels.vectors import Vector
from protocol.arrays import Floats, Ints

MISMATCH, VARIANCE = 3, 4
"""The layers that follow the plane in a surface."""

_TIES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (-3, 1), (3, -1), (-1, -3), (1, 3)], np.int32)
"""The neighbours that a plane should agree with."""
_WEAK_TIE, _STRONG_TIE = 0.003, 0.012  # the price of an edge to any of them, and more to one of the same colour
_TIE_COLOUR = 12.0  # the difference in grey levels that halves the latter
_EDGE_PIXELS = 4.0  # the gap, in parallax, from which the full price is paid
_MAX_SLOPE = 12.0  # depth over width, about 85 degrees
_NUDGES = 3  # random changes to a pixel's own plane, each a quarter of the last
_WEIGHTS_ROOM, _TIES_ROOM = 2 * len(TAPS) * WIDTH, len(_TIES) * WIDTH


class Search(NamedTuple):
    donors: Ints  # (D, 2) offsets of the pixels whose planes are tried; dy is odd or 0
    guesses: int  # planes drawn from the whole range
    far: float  # the range of inverse depth
    near: float
    parallax: float  # pixels per unit of inverse depth
    focal: float
    seed: int


@kernel
def improve_strips(
    first: int,
    last: int,
    parity: int,
    strips: int,
    picture: Floats,
    surface: Floats,
    texels: Texels,
    sources: Sources,
    search: Search,
) -> None:
    """One round for the rows of that parity, each cut into `strips`: one on a CPU, and single pixels on a GPU."""
    weights, ties = stack_room(_WEIGHTS_ROOM), stack_room(_TIES_ROOM)
    blocks = (picture.shape[2] - 2 * BORDER) // (WIDTH * strips)
    for strip in range(first, last):
        y, left = 2 * (strip // strips) + parity, strip % strips * blocks
        for block in range(blocks):
            x = (left + (block if search.seed & 1 else blocks - 1 - block)) * WIDTH
            at = offset(picture, x, y)
            if any_lane(layer(picture, SOLID, at) > 0.0):
                mean, variance = weigh_taps(picture, at, weights)
                centres = floats(lane_numbers() + x) + 0.5
                window = Window(centres, floats(y + 0.5), triple(picture, at), mean, variance, weights)
                _weigh_ties(picture, at, ties)
                _improve(window, at, ties, picture, surface, texels, sources, search)


@inlined
def _weigh_ties(picture: Floats, at: int, ties: Floats) -> None:
    for tie in range(len(_TIES)):
        there = at + _TIES[tie, 1] * picture.shape[2] + _TIES[tie, 0]
        likeness = exp2(colour_distance(triple(picture, at), triple(picture, there)) / -_TIE_COLOUR)
        store(ties, tie * WIDTH, (_WEAK_TIE + _STRONG_TIE * likeness) * layer(picture, SOLID, there))


@inlined
def _roughness(plane: Vector, at: int, ties: Floats, surface: Floats, search: Search) -> Lanes:
    """How far the plane and its neighbours' planes are from each other's points, up to the price of an edge."""
    cost = floats(0.0)
    for tie in range(len(_TIES)):
        dx, dy = _TIES[tie, 0], _TIES[tie, 1]
        other = triple(surface, at + dy * surface.shape[2] + dx)
        gap = magnitude(shifted(plane, dx, dy)[0] - other[0]) + magnitude(shifted(other, -dx, -dy)[0] - plane[0])
        cost += load(ties, tie * WIDTH) * min(gap * (search.parallax / _EDGE_PIXELS), 1.0)
    return cost


@inlined
def _random_plane(plane: Vector, turn: int, state: Lanes, search: Search) -> tuple[Lanes, Vector]:
    state, a = next_random(state)
    state, b = next_random(state)
    state, c = next_random(state)
    b, c = 2.0 * b - 1.0, 2.0 * c - 1.0
    if turn < search.guesses:
        inverse_depth = search.far + (search.near - search.far) * a * a
        tilt = inverse_depth * (2.5 / search.focal)
        return state, (inverse_depth, b * magnitude(b) * tilt, c * magnitude(c) * tilt)
    size = np.float32(1) / np.float32(1 << turn - search.guesses)
    state, d = next_random(state)
    a, tilt = 2.0 * a - 1.0, plane[0] * d * (size * 1.5 / search.focal)
    return state, (
        plane[0] + a * magnitude(a) * (size * size * 6 / search.parallax),
        plane[1] + b * tilt,
        plane[2] + c * tilt,
    )


@inlined
def _improve(
    window: Window,
    at: int,
    ties: Floats,
    picture: Floats,
    surface: Floats,
    texels: Texels,
    sources: Sources,
    search: Search,
) -> None:
    state = (lane_numbers() + at) * 0x2545F491 + search.seed
    best, lowest, mismatch = triple(surface, at), floats(1e9), floats(1.0)
    for turn in range(-1, len(search.donors) + search.guesses + _NUDGES):
        if turn < 0:
            plane = best
        elif turn < len(search.donors):
            dx, dy = search.donors[turn, 0], search.donors[turn, 1]
            plane = shifted(triple(surface, at + dy * surface.shape[2] + dx), -dx, -dy)
        else:
            state, plane = _random_plane(best, turn - len(search.donors), state, search)
        steepness = (magnitude(plane[1]) + magnitude(plane[2])) * search.focal
        allowed = (plane[0] > search.far) & (plane[0] < search.near) & (steepness < plane[0] * _MAX_SLOPE)
        roughness = _roughness(plane, at, ties, surface, search)
        cost, its_mismatch = plane_cost(window, plane, texels, sources)
        better = allowed & (cost + roughness < lowest)
        lowest, mismatch = where(better, cost + roughness, lowest), where(better, its_mismatch, mismatch)
        best = where(better, plane[0], best[0]), where(better, plane[1], best[1]), where(better, plane[2], best[2])
    solid = layer(picture, SOLID, at)
    set_triple(surface, at, (best[0] * solid, best[1], best[2]))
    set_layer(surface, MISMATCH, at, mismatch)
    set_layer(surface, VARIANCE, at, window.variance)
