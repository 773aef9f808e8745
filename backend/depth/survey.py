"""A first, coarse look over every depth that the cameras allow. It finds each view's range and best neighbours."""

from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
import torch

from backend.cameras.pairs import baseline, parallax_cosines, shared_space
from backend.depth.level import Level, Plan, Sheet
from backend.depth.maps import DepthMap
from backend.depth.patchmatch import MISMATCH
from backend.depth.sources import typical_parallax
from backend.views.pictures import is_cut_out
from backend.views.view import View
from protocol.arrays import Bools
from protocol.camera import Camera

_CANDIDATES, _NEIGHBOURS = 6, 4
_ROUNDS = 12
_CLOSE_MATCH, _MIN_EVIDENCE = 0.15, 60
"""A piece of surface is certain if it has that many pixels with less mismatch. Chance gives unrelated photos a few."""


@dataclass(frozen=True)
class Survey:
    lonely: list[int]
    """The views that share nothing with the others. If there are any, the rest is empty."""
    plans: list[Plan]
    maps: list[DepthMap]


def survey(views: list[View], random: np.random.Generator, device: torch.device) -> Survey:
    cameras = [view.camera for view in views]
    plans = [_widest_plan(camera, cameras) for camera in cameras]
    if lonely := [index for index, plan in enumerate(plans) if not plan.neighbours]:
        return Survey(lonely, [], [])
    level = Level(views, plans, random, device)
    for _ in range(_ROUNDS):
        level.improve(guesses=4)
    for _ in range(2):
        level.confirm()
        level.improve()
    level.confirm()

    certain = [
        DepthMap(sheet.view, sheet.surface[:3], _certain(sheet, trusted, typical_parallax(level.sources(index))))
        for index, (sheet, trusted) in enumerate(zip(level.sheets, level.trusted, strict=True))
    ]
    points = [each.points(*np.nonzero(each.confirmed)) for each in certain]
    if lonely := [index for index, own in enumerate(points) if not len(own) and not _outlines(certain[index], points)]:
        return Survey(lonely, [], [])
    level.plans = plans = [_narrow_plan(index, plan, certain, points) for index, plan in enumerate(plans)]
    depths = [sheet.surface[0] for sheet in level.sheets]
    level.trust(
        [mask & (z > plan.far) & (z < plan.near) for mask, z, plan in zip(level.trusted, depths, plans, strict=True)]
    )
    level.improve()
    level.confirm()
    return Survey([], plans, level.complete())


def _widest_plan(camera: Camera, cameras: list[Camera]) -> Plan:
    """The nearest cameras that frame common space, and all of that space."""
    distances = [baseline(camera, other) for other in cameras]
    nearest = sorted(range(len(cameras)), key=distances.__getitem__)
    overlapping = ((index, space) for index in nearest if (space := shared_space(camera, cameras[index])))
    spaces = dict(islice(overlapping, 3 * _CANDIDATES))
    if not spaces:
        return Plan((), 0.0, 0.0)
    # A camera almost on top of this one would match, and so confirm, any depth at all.
    too_close = 0.15 * np.median([distances[index] for index in spaces][:_CANDIDATES])
    ranked = sorted(spaces, key=lambda index: distances[index] / spaces[index].share)
    chosen = [index for index in ranked if distances[index] > too_close][:_CANDIDATES]
    far, near = min(spaces[index].far for index in chosen), max(spaces[index].near for index in chosen)
    return Plan(tuple(chosen), float(far), float(near))


def _certain(sheet: Sheet, trusted: Bools, parallax: float) -> Bools:
    """The trusted pixels in large, unbroken, well-matched pieces."""
    inverse_depth, by_x, by_y = sheet.surface[:3] * parallax
    # Pixels on the even places of a doubled grid, and between them the links that do not cross a step in depth.
    links = np.zeros((2 * trusted.shape[0], 2 * trusted.shape[1]), np.uint8)
    links[::2, ::2] = trusted
    links[::2, 1:-1:2] = np.abs(np.diff(inverse_depth, axis=1) - by_x[:, 1:]) < 1
    links[1:-1:2, ::2] = np.abs(np.diff(inverse_depth, axis=0) - by_y[1:]) < 1
    count, labels = cv2.connectedComponents(links, connectivity=4)
    pieces = labels[::2, ::2].astype(np.intp)
    evidence = np.bincount(pieces[trusted & (sheet.surface[MISMATCH] < _CLOSE_MATCH)], minlength=count)
    return trusted & (evidence[pieces] >= _MIN_EVIDENCE)


def _outlines(depth_map: DepthMap, points: list[np.ndarray]) -> bool:
    """Whether a cut-out's silhouette holds what the other views found. It then shows a side of the same thing."""
    seen = depth_map.look_up(np.concatenate(points))
    held = seen.framed & depth_map.solid[seen.rows, seen.columns]
    return is_cut_out(depth_map.view) and held.sum() > 0.85 * max(seen.framed.sum(), len(held) / 2)


def _narrow_plan(index: int, wide: Plan, maps: list[DepthMap], points: list[np.ndarray]) -> Plan:
    """The neighbours that see most of the view's surface from a useful angle, and the depths of all in its frame."""
    own, camera = maps[index], maps[index].view.camera
    sample = points[index][:: len(points[index]) // 1000 + 1]

    def worth(other: int) -> float:
        seen = maps[other].look_up(sample)
        shared = seen.framed & (np.abs(maps[other].lead(seen, own)) < 1.5)
        angles = np.degrees(np.arccos(parallax_cosines(camera, maps[other].view.camera, sample[shared]).clip(-1, 1)))
        return float(np.minimum(angles / 6, 1).sum())

    neighbours = sorted(wide.neighbours, key=worth, reverse=True)[:_NEIGHBOURS]
    seen = own.look_up(np.concatenate([points[other] for other in (index, *neighbours)] if len(sample) else points))
    far, near = np.percentile(1 / seen.depth[seen.framed], [0.5, 99.5])
    return Plan(tuple(neighbours), 0.5 * float(far), 1.5 * float(near))
