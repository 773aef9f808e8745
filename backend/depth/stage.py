"""Depth for every pixel of every view: a survey at low resolution, then refinement from coarse to fine."""

import math
from collections.abc import Generator

import numpy as np
import torch

from backend.cameras.pairs import baseline
from backend.depth.given import given_map, has_depth
from backend.depth.level import Level, Plan
from backend.depth.major import continue_major_planes
from backend.depth.maps import DepthMap
from backend.depth.survey import Survey, survey
from backend.images.decoding import size_within
from backend.kernels.threads import each
from backend.views.pictures import resized
from backend.views.view import View
from protocol.camera import Camera
from protocol.errors import FewviewError
from protocol.events import Progress, Stage

_CPU = torch.device("cpu")
_SURVEY_PIXELS = 12_000
"""Of each view's opaque part."""
_MIN_PARALLAX = 2.0
"""In pixels, at the nearest surface."""


def estimate_depths(
    views: list[View], rounds: int, seed: int, device: torch.device = _CPU
) -> Generator[Progress | list[DepthMap], None, tuple[list[DepthMap], list[int]]]:
    """Maps for the views that share a surface with another, and the places of those that do not.

    Rough maps are yielded early on, to have something to show.
    """
    random = np.random.default_rng(seed)
    yield Progress(Stage.DEPTH, 0.0)
    if all(map(has_depth, views)):
        maps, kept = each(lambda view: given_map(view, views), views), views
    else:
        maps, kept = yield from _by_stereo(views, rounds, random, device)
        maps = [given_map(view, kept) if has_depth(view) else own for view, own in zip(kept, maps, strict=True)]
    yield Progress(Stage.DEPTH, 1.0)
    return maps, [index for index, view in enumerate(views) if view not in kept]


def try_out(device: torch.device) -> bool:
    """Whether PatchMatch finds a test wall there. The first call compiles it for a GPU."""
    random, matrix = np.random.default_rng(0), np.eye(4)
    wall, matrix[0, 3] = random.integers([0, 0, 0, 255], 256, size=(32, 36, 4)).astype(np.uint8), 1
    pairs = (np.eye(4), wall[:, :-4]), (matrix, wall[:, 4:])
    views = [View("", Camera(32, 32, 32.0, 32.0, 16.0, 16.0, place), rgba) for place, rgba in pairs]
    level = Level(views, [Plan((1,), 0.01, 0.3), Plan((0,), 0.01, 0.3)], random, device)
    for _ in range(6):
        level.improve(guesses=4)
    return bool(abs(np.median(level.sheets[0].surface[0]) - 4 / 32) < 0.005)


def _by_stereo(
    views: list[View], rounds: int, random: np.random.Generator, device: torch.device
) -> Generator[Progress | list[DepthMap], None, tuple[list[DepthMap], list[View]]]:
    found, kept = _survey_until_shared(views, random, device)
    maps, sizes = found.maps, [view.rgba[..., 0].size for view in kept]
    _check_parallax(found, kept)
    if any(each_map.confirmed.any() for each_map in maps):
        yield maps

    first = [each_map.confirmed.size for each_map in maps]
    count = max(round(math.log(sum(sizes) / sum(first), 4)), 1)
    for number in range(1, count + 1):
        pixels = [low * (high / low) ** (number / count) + 0.5 for low, high in zip(first, sizes, strict=True)]
        level = Level(each(_shrunk, kept, pixels), found.plans, random, device)
        level.start_from(maps)
        turns = rounds if number == count else rounds + 2
        for turn in range(turns):
            yield Progress(Stage.DEPTH, 0.1 + 0.9 * 3.0 ** (number - 1 + turn / turns - count))
            level.improve()
            if turn >= turns // 2 - 1:
                level.confirm()
        level.polish()
        maps = level.complete()
    if not any(each_map.confirmed.any() for each_map in maps):
        raise _share_nothing()
    return continue_major_planes(maps, random), kept


def _shrunk(view: View, pixels: float) -> View:
    return resized(view, size_within(view.camera.width, view.camera.height, pixels))


def _survey_until_shared(
    views: list[View], random: np.random.Generator, device: torch.device
) -> tuple[Survey, list[View]]:
    """Leaves out views until all that remain share a surface, but first looks closer: fine texture needs pixels."""
    for closer in (1, 3, *[3] * len(views)):
        opaque = [max(float((view.rgba[..., 3] >= 128).mean()), 0.05) for view in views]
        found = survey(each(_shrunk, views, [closer * _SURVEY_PIXELS / share for share in opaque]), random, device)
        if not found.lonely:
            return found, views
        if closer > 1:
            views = [view for index, view in enumerate(views) if index not in found.lonely]
        if len(views) < 2:
            break
    raise _share_nothing()


def _share_nothing() -> FewviewError:
    return FewviewError(
        "The views share nothing: no surface is seen in two of them. Use views that overlap, with some texture, "
        "and check that each camera belongs to its image and looks along its own -Z."
    )


def _check_parallax(found: Survey, views: list[View]) -> None:
    shifts = [
        plan.near * view.camera.focal * baseline(view.camera, views[other].camera)
        for view, plan in zip(views, found.plans, strict=True)
        for other in plan.neighbours
    ]
    if max(shifts) < _MIN_PARALLAX:
        raise FewviewError(
            "The views show no depth: they are the same picture, or were taken from almost the same place. "
            "Move sideways between views."
        )
