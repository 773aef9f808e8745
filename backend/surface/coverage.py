"""How well each spot of the mesh was seen, and where one more photo would add the most."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from backend.surface.sight import Sight
from backend.surface.topology import Surface, borders, lengths, unit
from protocol.arrays import Floats
from protocol.camera import Camera

_ENOUGH = 2.4
"""About three good views."""
_TURN = np.radians(25)
"""From an existing view: far enough to see round things, and near enough to be matched."""
_SAMPLES, _GRID = 8000, 24


def how_well_seen(sights: list[Sight]) -> Floats:
    """(N,), from 0 to 1. A view counts for little where stereo only guessed."""
    return np.minimum(sum(np.sqrt(each.quality) * (0.15 + 0.85 * each.confirmed) for each in sights) / _ENOUGH, 1)


def next_camera(surface: Surface, seen: Floats, cameras: list[Camera]) -> Camera | None:
    """An existing camera turned about its subject, to face the most surface that needs it. None if little does."""
    areas, need = surface.vertex_areas(), 1 - seen
    need[borders(surface)[0]] += 3  # beyond a border lies surface that is missing altogether
    distances = np.min([lengths(surface.positions - camera.centre.astype("f")) for camera in cameras], 0)
    sizes = (lengths(areas) / distances**2).astype(np.float64)
    chosen = np.searchsorted(np.cumsum(sizes), (np.arange(_SAMPLES) + 0.5) * sizes.sum() / _SAMPLES)
    points, normals, need = surface.positions[chosen], unit(areas[chosen]), need[chosen]
    # A direction helps a spot as far as it differs from all those that the spot has been seen from.
    known = np.stack([unit(camera.centre.astype("f") - points) for camera in cameras])

    def gain(camera: Camera) -> float:
        rays = unit(camera.centre.astype("f") - points)
        facing = np.einsum("ni,ni->n", rays, normals).clip(0, 1) * _in_view(camera, points)
        novelty = np.arccos(np.einsum("vni,ni->vn", known, rays).max(0).clip(-1, 1)) / _TURN
        return float((need * facing * np.minimum(novelty, 1)).mean())

    candidates = [turned for camera in cameras[:: len(cameras) // 8 + 1] for turned in _around(camera, points)]
    gains = [gain(camera) for camera in candidates]
    return candidates[int(np.argmax(gains))] if max(gains, default=0) > 0.02 else None


def _around(camera: Camera, points: Floats) -> list[Camera]:
    x, y, depth = camera.project(points)
    if not (framed := camera.frames(x, y, depth)).any():
        return []
    subject, turned = camera.centre + np.median(depth[framed]) * camera.rotation[:, 2], []
    for pitch, yaw in set(product((-1, 0, 1), repeat=2)) - {(0, 0)}:
        turn = Rotation.from_rotvec(camera.rotation @ [pitch, yaw, 0] * _TURN / np.hypot(pitch, yaw)).as_matrix()
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = turn @ camera.rotation, subject + turn @ (camera.centre - subject)
        turned.append(replace(camera, world_from_camera=matrix))
    return turned


def _in_view(camera: Camera, points: Floats) -> np.ndarray:
    """In the frame, and not far behind the nearest of the points that share a coarse pixel with it."""
    coarse = camera.resized(_GRID, _GRID)
    x, y, depth = coarse.project(points)
    framed = coarse.frames(x, y, depth)
    cells, nearest = np.where(framed, np.floor(y) * _GRID + np.floor(x), -1).astype(int), np.full(_GRID**2 + 1, np.inf)
    np.minimum.at(nearest, cells, depth.astype(np.float64))
    return framed & (depth < nearest[cells] * (1 + 3 / coarse.focal))
