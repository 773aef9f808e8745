"""Gives every face its own place in the texture, with as many texels as the photos have pixels on it."""

from dataclasses import dataclass

import cv2
import numpy as np

from backend.surface.texture.charts import Faces, lay_out
from backend.surface.texture.packing import MARGIN, pack
from backend.surface.topology import Surface, lengths, twins, unit
from backend.surface.triangles import draw
from protocol.arrays import Floats, Ints
from protocol.camera import Camera

_OVERSAMPLING = 1.2
"""Resampling blurs, and a chart shows a tilted face foreshortened."""
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Atlas:
    corners: Floats
    """(F, 3, 2), in texels from the bottom left."""
    faces: Ints
    """(S, S), bottom row first: the face that each texel is on or next to, or -1."""
    density: float
    """Texels to a photo's pixel."""


def unwrap(surface: Surface, normals: Floats, cameras: list[Camera], max_side: int) -> Atlas:
    """`normals` (N, 3) are smoothed ones. The `cameras` have the photos' resolution."""
    centres, areas = surface.positions[surface.faces].mean(1), surface.areas()
    pixels = np.max([camera.focal / lengths(centres - camera.centre.astype("f")) for camera in cameras], 0)
    across = (twins(surface) // 3).reshape(-1, 3)
    faces = Faces(across, unit(areas), unit(normals[surface.faces].sum(1)), centres, pixels.astype(np.float32))
    natural = float((lengths(areas) * pixels**2).sum() / 0.5) ** 0.5
    density, groups = min(_OVERSAMPLING, max_side / natural), np.zeros(len(centres), np.int32)

    for turn in range(1, _ROUNDS + 1):
        charts, corners = lay_out(surface, faces, groups, natural / 8)
        while (packed := pack(charts, corners * np.float32(density)))[1] > max_side:
            if (density := density * 0.98 * max_side / packed[1]) < 0.1 * max_side / natural:
                max_side *= 2  # so many charts that their margins alone fill it
        corners, side = packed
        drawing = draw(np.pad(corners, ((0, 0), (0, 0), (0, 1)), constant_values=1), side, side)
        if not drawing.overlapping.any():
            break
        # A chart can wind over itself, like a ramp. The upper part becomes a chart of its own.
        groups[drawing.overlapping] = turn if turn < _ROUNDS - 1 else -1
    return Atlas(corners, _with_margins(drawing.faces, corners), density)


def _with_margins(faces: Ints, corners: Floats) -> Ints:
    columns, rows = corners.astype(int).reshape(-1, 2).T  # a small face may cover no texel's centre
    faces[rows, columns] = np.where(faces[rows, columns] < 0, np.arange(len(rows)) // 3, faces[rows, columns])
    numbers = faces.astype(np.float32)
    for _ in range(MARGIN):
        cv2.copyTo(cv2.dilate(numbers, np.ones((3, 3), np.uint8)), (numbers < 0).view(np.uint8), numbers)
    return numbers.astype(np.int32)
