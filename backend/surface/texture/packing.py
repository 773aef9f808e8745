"""Packs charts into a square, by dropping each onto the outline of those before it (Lévy et al., 2002)."""

import numpy as np

from backend.kernels.jit import kernel
from protocol.arrays import Floats, Ints

MARGIN = 2
"""Texels around each chart that belong to it."""


def pack(charts: Ints, corners: Floats) -> tuple[Floats, int]:
    """The corners (F, 3, 2) in texels of the atlas, and its side."""
    sizes = np.zeros((2, charts.max() + 1), np.float32)
    for axis in range(2):
        np.maximum.at(sizes[axis], np.repeat(charts, 3), corners[..., axis].ravel())
    cell = max(round(float((sizes + 2 * MARGIN).prod(0).sum()) ** 0.5 / 700), 1)
    widths = ((sizes[0] + 2 * MARGIN) // cell).astype(np.int32) + 1
    starts = np.concatenate([[0], np.cumsum(widths)]).astype(np.int32)
    lows, highs = _outlines(charts, corners, starts, cell)
    order = np.argsort(-sizes[1], kind="stable").astype(np.int32)

    columns = max(int(((highs - lows).clip(0).sum() / cell / 0.85) ** 0.5), int(widths.max()))
    places, height = _drop(order, starts, lows, highs, columns)
    if abs(height / (columns * cell) - 1) > 0.04:
        columns = max(int((columns * height / cell) ** 0.5) + 1, int(widths.max()))
        places, height = _drop(order, starts, lows, highs, columns)
    side = -(-max(columns * cell, height) // 64) * 64
    return corners + (places * [cell, 1] + MARGIN).astype(np.float32)[charts, None], side


@kernel
def _outlines(charts: Ints, corners: Floats, starts: Ints, cell: int) -> tuple[Ints, Ints]:
    """For each column of each chart, its first row and the one past its last."""
    lows, highs = np.full(starts[-1], 2**29, np.int32), np.full(starts[-1], -(2**29), np.int32)
    for face in range(len(charts)):
        for corner in range(3):
            ax, ay = corners[face, corner, 0], corners[face, corner, 1]
            bx, by = corners[face, corner - 1, 0], corners[face, corner - 1, 1]
            last = min(starts[charts[face]] + int((max(ax, bx) + 2 * MARGIN) / cell), starts[charts[face] + 1] - 1)
            for column in range(starts[charts[face]] + int(min(ax, bx) / cell), last + 1):
                lows[column] = min(lows[column], int(min(ay, by)))
                highs[column] = max(highs[column], int(max(ay, by)) + 2 * MARGIN + 1)
    return lows, highs


@kernel
def _drop(order: Ints, starts: Ints, lows: Ints, highs: Ints, columns: int) -> tuple[Ints, int]:
    skyline, rests = np.zeros(columns, np.int32), np.empty(columns, np.int32)
    places = np.empty((len(order), 2), np.int32)
    for chart in order:
        first, width = starts[chart], starts[chart + 1] - starts[chart]
        choices = rests[: columns - width + 1]
        choices[:] = 0
        for column in range(width):
            under, low = skyline[column:], lows[first + column]
            for x in range(len(choices)):
                choices[x] = max(choices[x], np.int32(under[x] - low))
        x = int(choices.argmin())
        places[chart, 0], places[chart, 1] = x, choices[x]
        for column in range(width):
            skyline[x + column] = max(skyline[x + column], choices[x] + highs[first + column])
    return places, int(skyline.max())
