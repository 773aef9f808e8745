"""Draws triangles, for depth buffers and for the atlas."""

from typing import NamedTuple

import numpy as np

from backend.kernels.jit import kernel
from backend.kernels.threads import spread
from protocol.arrays import Bools, Floats, Ints


class Drawing(NamedTuple):
    faces: Ints  # (H, W): the nearest face at each pixel's centre, or -1
    nearness: Floats  # (H, W): its nearness there, or 0
    overlapping: Bools  # (F,): which faces were drawn where an earlier one was


def draw(corners: Floats, width: int, height: int) -> Drawing:
    """`corners` is (F, 3, 3): x and y in pixels, and nearness. A face is left out unless that is positive."""
    shape = height, width
    drawing = Drawing(np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.zeros(len(corners), bool))
    spread(_draw_bands, _BANDS, np.ascontiguousarray(corners, np.float32), drawing)
    return drawing


_BANDS = 4


@kernel
def _draw_bands(first: int, last: int, corners: Floats, drawing: Drawing) -> None:
    height, width = drawing.faces.shape
    for face in range(len(corners)):
        ay, by, cy = corners[face, 0, 1], corners[face, 1, 1], corners[face, 2, 1]
        top = max(np.ceil(min(ay, by, cy) - 0.5), first * height // _BANDS)
        bottom = min(np.floor(max(ay, by, cy) + 0.5), last * height // _BANDS)
        if not top < bottom:
            continue
        ax, bx, cx = corners[face, 0, 0], corners[face, 1, 0], corners[face, 2, 0]
        az, bz, cz = corners[face, 0, 2], corners[face, 1, 2], corners[face, 2, 2]
        left, right = max(np.ceil(min(ax, bx, cx) - 0.5), 0), min(np.floor(max(ax, bx, cx) + 0.5), width)
        if not (left < right and min(az, bz, cz) > 0):
            continue
        share = 1 / ((bx - ax) * (cy - ay) - (cx - ax) * (by - ay))
        for y in range(int(top), int(bottom)):
            for x in range(int(left), int(right)):
                b = ((x + 0.5 - ax) * (cy - ay) - (cx - ax) * (y + 0.5 - ay)) * share
                c = ((bx - ax) * (y + 0.5 - ay) - (x + 0.5 - ax) * (by - ay)) * share
                if b >= -1e-4 and c >= -1e-4 and b + c <= 1.0001:
                    if drawing.faces[y, x] >= 0 and min(b, c, 1 - b - c) > 0.01:
                        drawing.overlapping[face] = True
                    nearness = az + b * (bz - az) + c * (cz - az)
                    if nearness > drawing.nearness[y, x]:
                        drawing.faces[y, x], drawing.nearness[y, x] = face, nearness
