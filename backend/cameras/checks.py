"""Refuses views that cannot be reconstructed, before any work is done on them."""

from dataclasses import astuple, replace

import numpy as np

from protocol.camera import Camera
from protocol.errors import FewviewError

MAX_PHOTOS = 300
"""That a job may choose from."""
MAX_VIEWS = 100
"""That it may use."""
MIN_SIDE = 32
MAX_ASPECT = 8


def check_count(count: int) -> None:
    if count < 2:
        found = "is only one view" if count else "are no views"
        raise FewviewError(f"There {found}. Depth needs at least two views of the subject from different places.")
    if count > MAX_PHOTOS:
        raise FewviewError(f"There are {count} views, and the limit is {MAX_PHOTOS}. Choose a few well-spread ones.")


def check_apart(cameras: list[Camera]) -> None:
    centres = np.array([camera.centre for camera in cameras])
    if np.ptp(centres, axis=0).max() <= 1e-12 * np.abs(centres).max():
        raise FewviewError("All cameras are in the same place, so there is no depth to see. Move between views.")


def check_shape(name: str, width: int, height: int) -> None:
    if min(width, height) < max(MIN_SIDE, max(width, height) / MAX_ASPECT):
        raise FewviewError(
            f"{name} is {width}x{height}. Each side needs {MIN_SIDE} pixels and 1/{MAX_ASPECT} of the other."
        )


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
