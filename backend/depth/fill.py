"""Guesses the surface where stereo found none, by continuing the planes around each gap.

Trusted planes are merged down a pyramid and handed back up it. Each step takes the weighted median of nearby
planes, favouring like colours, so edges stay sharp and stray planes die out. A wide gap is filled from a coarse
level, where planes have been averaged over a wide area and can be trusted far from home.
"""

import cv2
import numpy as np

from backend.depth.canvas import colour_distance, shifted
from backend.kernels.jit import inlined, kernel
from backend.kernels.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    clamp,
    exp2,
    floats,
    floor,
    gather,
    ints,
    lane_numbers,
    load,
    magnitude,
    scatter,
    store,
    where,
)
from backend.kernels.threads import spread
from backend.kernels.vectors import Vector, add, gather3, scaled
from protocol.arrays import Bools, Floats

_WEIGHT = 3
_SIDE = 4
"""Of the square of planes that vote."""
_ENOUGH = 0.25  # the trusted share of a coarse pixel above which it keeps its own plane
_GUESS_WEIGHT = 0.1
_LIKE_COLOUR = 8.0  # the difference in grey levels that halves a plane's say
_SAME_SURFACE = 1.5  # the difference in depth, in pixel widths, that halves its share of the mean


def fill(planes: Floats, trusted: Bools, picture: Floats, focal: float) -> Floats:
    """(3, H, W): the trusted `planes`, and guesses for the rest. At least one must be trusted."""
    field = np.ascontiguousarray(np.dstack([*planes, trusted, *picture[:3]]))
    return np.moveaxis(_complete(field, focal)[..., :3], 2, 0)


def _complete(field: Floats, focal: float) -> Floats:
    """`field` is (H, W, 7): plane, weight and colour."""
    height, width, _ = field.shape
    known = field[..., _WEIGHT] > (_ENOUGH if max(width, height) > 2 else 0)
    if known.all() or max(width, height) == 1:
        return field
    coarse = np.zeros((-(-height // 2), -(-width // 2), 7), np.float32)
    coarse[..., 4:] = cv2.resize(field[..., 4:], coarse.shape[1::-1], interpolation=cv2.INTER_AREA)
    spread(_resample, len(coarse), field, coarse, 2.0, focal / 2, 0.0)
    coarse = _complete(coarse, focal / 2)
    coarse[..., _WEIGHT] = np.maximum(coarse[..., _WEIGHT], _GUESS_WEIGHT)
    kept = field[..., _WEIGHT].copy()
    spread(_resample, height, coarse, field, 0.5, focal, _ENOUGH)
    field[..., _WEIGHT] = kept
    return field


@kernel
def _resample(first: int, last: int, voters: Floats, field: Floats, step: float, focal: float, keep: float) -> None:
    """Replaces the planes of `field` whose weight is at most `keep`. One of its pixels spans `step` of `voters`."""
    ballots = np.empty((_SIDE * _SIDE, 4, WIDTH), np.float32)
    for y in range(first, last):
        for left in range(0, field.shape[1], WIDTH):
            x = min(lane_numbers() + left, field.shape[1] - 1)
            at = (x + y * field.shape[1]) * 7
            wanted = gather(field, at + _WEIGHT) < keep + 1e-12
            if any_lane(wanted):
                weight = _collect(
                    voters, (floats(x) + 0.5) * step, floats((y + 0.5) * step), gather3(field, at + 4), ballots
                )
                plane = _elect(ballots, focal)
                scatter(field, at, where(wanted, plane[0], gather(field, at)))
                scatter(field, at + 1, where(wanted, plane[1] * step, gather(field, at + 1)))
                scatter(field, at + 2, where(wanted, plane[2] * step, gather(field, at + 2)))
                scatter(field, at + _WEIGHT, weight)


@inlined
def _collect(voters: Floats, x: Lanes, y: Lanes, colour: Vector, ballots: Floats) -> Lanes:
    """Writes each nearby plane, as described at (x, y), with its say. Returns their mean weight."""
    height, width, _ = voters.shape
    mass, weights = floats(0.0), floats(0.0)
    for index in range(len(ballots)):
        column = clamp(floor(x - 1.5) + index % _SIDE, 0, width - 1)
        row = clamp(floor(y - 1.5) + index // _SIDE, 0, height - 1)
        at = ints(row * width + column) * 7
        dx, dy = x - column - 0.5, y - row - 0.5
        plane, closeness = shifted(gather3(voters, at), dx, dy), exp2((dx * dx + dy * dy) * -0.5)
        weight = gather(voters, at + _WEIGHT) * closeness
        likeness = exp2(colour_distance(colour, gather3(voters, at + 4)) / -_LIKE_COLOUR) + 1e-3
        store(ballots, index * 4 * WIDTH, plane[0])
        store(ballots, (index * 4 + 1) * WIDTH, plane[1])
        store(ballots, (index * 4 + 2) * WIDTH, plane[2])
        store(ballots, (index * 4 + 3) * WIDTH, weight * likeness)
        mass, weights = mass + closeness, weights + weight
    return weights / mass


@inlined
def _ballot(ballots: Floats, index: int) -> tuple[Vector, Lanes]:
    at = index * 4 * WIDTH
    return (load(ballots, at), load(ballots, at + WIDTH), load(ballots, at + 2 * WIDTH)), load(ballots, at + 3 * WIDTH)


@inlined
def _elect(ballots: Floats, focal: float) -> Vector:
    """The mean of the planes that pass near the weighted median."""
    median, lowest = floats(0.0), floats(1e30)
    for candidate in range(len(ballots)):
        proposal, dissent = _ballot(ballots, candidate)[0][0], floats(0.0)
        for index in range(len(ballots)):
            plane, say = _ballot(ballots, index)
            dissent += say * magnitude(plane[0] - proposal)
        median, lowest = where(dissent < lowest, proposal, median), min(dissent, lowest)
    mean, mass = (floats(0.0), floats(0.0), floats(0.0)), floats(1e-30)
    per_pixel = focal / _SAME_SURFACE / max(magnitude(median), 1e-12)
    for index in range(len(ballots)):
        plane, say = _ballot(ballots, index)
        gap = (plane[0] - median) * per_pixel
        say = say / (1.0 + gap * gap)
        mean, mass = add(mean, scaled(plane, say)), mass + say
    return scaled(mean, 1.0 / mass)
