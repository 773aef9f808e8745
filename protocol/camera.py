"""The pinhole camera. Axes and pixel centres are defined in docs/conventions.md."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from .arrays import Doubles

FLIP_Y_AND_Z = np.diag([1.0, -1.0, -1.0, 1.0])
"""Right-multiplied, turns a Blender or nerfstudio camera matrix into ours, and back."""


@dataclass(frozen=True)
class Lens:
    """Distortion in OpenCV's models: k1 k2 p1 p2 k3, or k1 k2 k3 k4 for a fisheye."""

    fisheye: bool = False
    k1: float = 0.0
    k2: float = 0.0
    k3: float = 0.0
    k4: float = 0.0
    p1: float = 0.0
    p2: float = 0.0


@dataclass(frozen=True, eq=False)
class Camera:
    """Looks along +Z with +X right and +Y down. The top left pixel's centre is at (0.5, 0.5)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    world_from_camera: Annotated[Doubles, "4 4"]
    lens: Lens = Lens()
    """The methods below ignore it: images are undistorted before anything is measured in them."""

    @property
    def centre(self) -> Doubles:
        return self.world_from_camera[:3, 3]

    @property
    def rotation(self) -> Doubles:
        """Columns are the camera's axes in the world."""
        return self.world_from_camera[:3, :3]

    @property
    def focal(self) -> float:
        return (self.fx * self.fy) ** 0.5

    @property
    def camera_from_world(self) -> Doubles:
        return np.linalg.inv(self.world_from_camera).astype(np.float64)

    @property
    def pixel_from_camera(self) -> Doubles:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], dtype=np.float64)

    def resized(self, width: int, height: int) -> "Camera":
        """The same frame, sampled with another number of pixels."""
        x, y = width / self.width, height / self.height
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pixel x, pixel y and depth of world points (..., 3). Pixels mean nothing where depth is not positive."""
        local = (points - self.centre.astype(points.dtype)) @ self.rotation.astype(points.dtype)
        depth = np.maximum(local[..., 2], 1e-12)
        return self.fx * local[..., 0] / depth + self.cx, self.fy * local[..., 1] / depth + self.cy, local[..., 2]

    def unproject(self, x: np.ndarray, y: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """World points (..., 3) at pixel coordinates and depths along the camera's axis."""
        local = np.stack([(x - self.cx) / self.fx * depth, (y - self.cy) / self.fy * depth, depth], -1)
        return local @ self.rotation.T.astype(local.dtype) + self.centre.astype(local.dtype)

    def pixel_centres(self) -> tuple[np.ndarray, np.ndarray]:
        """x and y of every pixel, each (height, width) float32."""
        y, x = np.indices((self.height, self.width), dtype=np.float32) + np.float32(0.5)
        return x, y

    def frames(self, x: np.ndarray, y: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """Which results of `project` lie inside the picture."""
        return (depth > 0) & (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
