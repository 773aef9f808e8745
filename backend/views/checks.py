"""Refuses given cameras that cannot be used, before any work is done on them."""

from dataclasses import astuple, replace

import numpy as np

from backend.limits import check_shape
from protocol.camera import Camera
from protocol.errors import FewviewError


def check_apart(cameras: list[Camera]) -> None:
    centres = np.array([camera.centre for camera in cameras])
    if np.ptp(centres, axis=0).max() <= 1e-12 * np.abs(centres).max():
        raise FewviewError("All cameras are in the same place, so there is no depth to see. Move between views.")


def rigid(name: str, camera: Camera) -> Camera:
    """The camera, with any uniform scale and rounding taken out of its rotation."""
    subject, matrix = f"The camera of {name}", camera.world_from_camera
    if not np.isfinite([*matrix.flat, camera.fx, camera.fy, camera.cx, camera.cy, *astuple(camera.lens)]).all():
        raise FewviewError(f"{subject} has a number that is not finite.")
    check_shape(name, camera.width, camera.height)
    if not (0.02 < camera.fx / camera.width < 1000 and 0.02 < camera.fy / camera.height < 1000):
        raise FewviewError(
            f"{subject} is singular or not in pixels: its focal length is {camera.fx:g} by {camera.fy:g} "
            f"for a {camera.width}x{camera.height} image."
        )
    if np.abs(matrix[:3]).max() > 1e20:
        raise FewviewError(f"{subject} has a number beyond 1e20 in its matrix.")

    left, stretches, right = np.linalg.svd(camera.rotation)
    if stretches[2] <= 1e-6 * stretches[0]:
        raise FewviewError(f"{subject} is singular: its matrix holds no rotation.")
    if not np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-5):
        raise FewviewError(f"{subject} has a matrix whose last row is not 0 0 0 1. Is it transposed?")
    if stretches[2] < 0.98 * stretches[0]:
        raise FewviewError(f"{subject} is stretched or sheared. Its matrix must be a rotation and a position.")
    if np.linalg.det(left @ right) < 0:
        raise FewviewError(f"{subject} is mirrored. Its matrix must be a rotation and a position.")
    cleaned = np.eye(4)
    cleaned[:3, :3], cleaned[:3, 3] = left @ right, camera.centre
    return replace(camera, world_from_camera=cleaned)
