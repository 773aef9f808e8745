"""Finds the ground among points."""

import numpy as np

from ..protocol.errors import FewviewError

_TRIES = 500
_TOLERANCE = 0.01
"""Of the points' spread."""


def find_ground(points: np.ndarray, above: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A point on the largest plane, and its normal on the side of `above`. Planes that are nearly level count more."""
    middle = np.median(points, axis=0)
    points, above = points - middle, above - middle
    spread = np.median(np.linalg.norm(points, axis=1))
    corners = points[np.random.default_rng(0).integers(len(points), size=(3, _TRIES))]
    normals = np.cross(corners[1] - corners[0], corners[2] - corners[0])
    areas = np.linalg.norm(normals, axis=1)
    if not (proper := areas > 1e-6 * spread**2).any():
        raise FewviewError("Those points do not make a plane. Select three or more that are not on one line.")
    normals, anchors = normals[proper] / areas[proper, None], corners[0, proper]
    normals *= np.where(((above - anchors) * normals).sum(1) < 0, -1, 1)[:, None]
    on_plane = np.abs(normals @ points.T - (normals * anchors).sum(1)[:, None]) < _TOLERANCE * spread
    best = np.argmax(on_plane.sum(1) * (0.2 + normals[:, 2].clip(0) ** 2))
    centre = (ground := points[on_plane[best]]).mean(0)
    normal = np.linalg.svd(ground - centre, full_matrices=False)[2][2]
    return middle + centre, normal * np.sign(normal @ normals[best])
