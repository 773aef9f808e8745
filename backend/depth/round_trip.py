"""Checks depth maps against each other by sending pixels to another view and back."""

import numpy as np

from backend.depth.maps import DepthMap
from protocol.arrays import Bools

_MAX_PIXELS = 1.0
_MAX_DEPTH_SHARE = 0.01


def round_trip(own: DepthMap, other: DepthMap, rows: np.ndarray, columns: np.ndarray) -> tuple[Bools, np.ndarray]:
    """Which of those pixels come back to their place and depth by way of `other`, and where (2, N) they land in it."""
    points, camera = own.points(rows, columns), other.view.camera
    x, y, _ = camera.project(points)
    seen = other.look_up(points)
    x, y = np.where(seen.framed, x, 0.5), np.where(seen.framed, y, 0.5)
    at_centre, by_x, by_y = other.planes[:, seen.rows, seen.columns]
    inverse_depth = np.maximum(at_centre + by_x * (x % 1 - 0.5) + by_y * (y % 1 - 0.5), 1e-9)
    back_x, back_y, depth = own.view.camera.project(camera.unproject(x, y, 1 / inverse_depth))
    returned = np.hypot(back_x - columns - 0.5, back_y - rows - 0.5) < _MAX_PIXELS
    level = np.abs(depth * own.planes[0, rows, columns] - 1) < _MAX_DEPTH_SHARE
    return seen.framed & other.solid[seen.rows, seen.columns] & returned & level, np.stack([x, y])


def consistent(own: DepthMap, maps: list[DepthMap], rows: np.ndarray, columns: np.ndarray) -> Bools:
    """Which of those pixels make the round trip through at least one neighbour."""
    trips = [round_trip(own, maps[index], rows, columns)[0] for index in own.neighbours]
    return np.logical_or.reduce([np.zeros(len(rows), bool), *trips]) & own.solid[rows, columns]
