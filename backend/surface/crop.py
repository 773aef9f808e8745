"""A box to cut a surface with."""

from dataclasses import dataclass

import numpy as np

from backend.cameras.frame import SceneFrame
from backend.surface.topology import Surface
from protocol.arrays import Bools, Doubles, Floats


@dataclass(frozen=True, eq=False)
class Box:
    """scene = centre + axes @ local, with each local coordinate from -1 to 1."""

    centre: Doubles
    axes: Doubles

    @classmethod
    def of(cls, crop: list[float], frame: SceneFrame) -> "Box":
        matrix = np.reshape(crop, (3, 4))
        return cls((matrix[:, 3] - frame.origin) / frame.unit, matrix[:, :3] / frame.unit)

    def to_local(self, points: np.ndarray) -> Doubles:
        return (points - self.centre) @ np.linalg.inv(self.axes).T

    def to_scene(self, local: np.ndarray) -> Floats:
        return (local @ self.axes.T + self.centre).astype(np.float32)

    def holds(self, points: np.ndarray) -> Bools:
        return np.abs(self.to_local(points)).max(1, initial=0) <= 1

    def cut(self, surface: Surface) -> Surface:
        """The part inside, with straight edges."""
        for axis in range(3):
            for side in (-1, 1):
                surface = _below(surface, side * self.to_local(surface.positions)[:, axis] - 1)
        return surface


def _below(surface: Surface, heights: Doubles) -> Surface:
    """The part where a linear function, given at the vertices, is negative."""
    positions, faces = surface
    above = (heights > 0)[faces]
    counts = above.sum(1)
    crossed = (counts == 1) | (counts == 2)
    tip_stays = counts[crossed] == 2
    tips = (above[crossed] != tip_stays[:, None]).argmax(1)  # the corner that is alone on its side
    tip, left, right = np.take_along_axis(faces[crossed], (tips[:, None] + np.arange(3)) % 3, 1).T

    # Both faces along an edge must get the same new vertex.
    edges, new = np.unique(np.sort([np.tile(tip, 2), np.hstack([left, right])], 0), axis=1, return_inverse=True)
    share = (heights[edges[0]] / (heights[edges[0]] - heights[edges[1]])).clip(0.01, 0.99)[:, None]
    added = positions[edges[0]] * (1 - share) + positions[edges[1]] * share
    on_left, on_right = len(positions) + new.reshape(2, -1)
    parts = [
        faces[counts == 0],
        np.stack([tip, on_left, on_right], 1)[tip_stays],
        np.stack([on_left, left, right], 1)[~tip_stays],
        np.stack([on_left, right, on_right], 1)[~tip_stays],
    ]
    whole = Surface(np.concatenate([positions, added], dtype=np.float32), np.concatenate(parts, dtype=np.int32))
    return whole.with_faces()
