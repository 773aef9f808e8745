"""The warped grid that depth is fused on, in which any scene, sky and all, has a bounded size."""

from typing import NamedTuple

import numpy as np

from backend.kernels.jit import inlined
from backend.kernels.lanes import Lanes, sqrt
from backend.kernels.vectors import Vector, dot, scaled


class Space(NamedTuple):
    """Voxels are cubes within `radius` of the scene's origin, among the cameras. Beyond it space is contracted,
    as in Mip-NeRF 360, so that they grow as stereo's errors do: across with distance, and in depth with its square.
    """

    voxel: float
    radius: float

    def to_grid(self, points: np.ndarray) -> np.ndarray:
        beyond = np.maximum(np.linalg.norm(points, axis=-1, keepdims=True) / self.radius, 1)
        return points * ((2 - 1 / beyond) / (beyond * self.voxel))

    def to_scene(self, cells: np.ndarray) -> np.ndarray:
        beyond = np.clip(np.linalg.norm(cells, axis=-1, keepdims=True) * (self.voxel / self.radius), 1, HORIZON)
        return cells * (self.voxel / ((2 - beyond) * beyond))


HORIZON = 1.999
"""In radii on the grid. Infinity is at 2."""


@inlined
def to_scene(space: Space, cell: Vector) -> tuple[Vector, Lanes]:
    """`Space.to_scene` for kernels, with the voxels' length along the line of sight."""
    beyond = min(max(sqrt(dot(cell, cell)) * (space.voxel / space.radius), 1.0), HORIZON)
    return scaled(cell, space.voxel / ((2.0 - beyond) * beyond)), space.voxel / ((2.0 - beyond) * (2.0 - beyond))
