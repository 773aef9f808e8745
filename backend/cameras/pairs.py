"""The geometry of two cameras."""

from dataclasses import dataclass

import numpy as np

from protocol.arrays import Doubles
from protocol.camera import Camera


def transfer(target: Camera, source: Camera) -> Doubles:
    """The 3x4 matrix that takes (x, y, 1, inverse depth) in `source` to a homogeneous pixel in `target`.

    Its last component is the point's depth in `target` over its depth in `source`.
    """
    matrix = target.pixel_from_camera @ (target.camera_from_world @ source.world_from_camera)[:3]
    matrix[:, :3] = matrix[:, :3] @ np.linalg.inv(source.pixel_from_camera)
    return matrix


def baseline(a: Camera, b: Camera) -> float:
    return float(np.linalg.norm(a.centre - b.centre))


def parallax_cosines(a: Camera, b: Camera, points: np.ndarray) -> np.ndarray:
    """The cosine of the angle between the two cameras, seen from each point (..., 3)."""
    to_a, to_b = a.centre - points, b.centre - points
    return (to_a * to_b).sum(-1) / np.sqrt((to_a**2).sum(-1) * (to_b**2).sum(-1))


@dataclass(frozen=True)
class SharedSpace:
    """Where on one camera's rays another camera could see the same surface."""

    share: float
    """Of the rays, how many have such a stretch."""
    far: float
    """The smallest inverse depth in any of them."""
    near: float


def shared_space(camera: Camera, other: Camera) -> SharedSpace | None:
    """None if the two frames hold no common space, or the cameras are in one place."""
    distance = baseline(camera, other)
    if distance < 1e-6:
        return None
    inverse_depths = np.geomspace(1e-4, 3, 240) / distance
    grid = camera.resized(8, 8)
    x, y, depths = np.broadcast_arrays(*(axis[..., None] for axis in grid.pixel_centres()), 1 / inverse_depths)
    points = grid.unproject(x, y, depths)
    # Past about 105 degrees, two cameras see different sides of nearly every surface.
    shared = other.frames(*other.project(points)) & (parallax_cosines(camera, other, points) > -0.25)
    if not shared.any():
        return None
    reached = inverse_depths[shared.any((0, 1))]
    return SharedSpace(float(shared.any(2).mean()), reached[0] / 1.05, reached[-1] * 1.05)
