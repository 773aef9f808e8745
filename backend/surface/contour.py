"""Marching cubes over a sparse volume."""

import numpy as np
from skimage.measure import marching_cubes

from backend.kernels.threads import each
from backend.surface.topology import Surface
from backend.surface.volume import SIDE, Volume, block_keys
from protocol.arrays import Floats, Ints

_MIN_WEIGHT = 0.025
_BATCH = 256
"""Blocks stacked for one call. Few enough that float32 still tells a vertex on an edge from one on a corner."""


def contour(volume: Volume) -> Surface:
    """On the grid: where the distance is zero."""
    known = volume.sums[:, 1] > _MIN_WEIGHT
    distances = np.divide(volume.sums[:, 0], volume.sums[:, 1], out=np.full(known.shape, np.nan, "f"), where=known)
    distances = np.copysign(np.maximum(np.abs(distances), 2e-3), distances)  # keeps vertices off the corners
    keys = block_keys(volume.blocks)

    def piece(first: int) -> tuple[np.ndarray, Ints]:
        blocks = volume.blocks[first : first + _BATCH]
        stack = _with_overlap(blocks, keys, distances)
        if not (crossed := _crossed_cubes(stack)).any():
            return np.empty((0, 3)), np.empty((0, 3), np.int32)
        flat = (-1, SIDE + 1, SIDE + 1)
        stack[np.isnan(stack)] = 1
        vertices, triangles, *_ = marching_cubes(stack.reshape(flat), 0, mask=crossed.reshape(flat))
        block, vertices[:, 0] = np.divmod(vertices[:, 0], SIDE + 1)
        return blocks.take(block.astype(int), 0) * SIDE + vertices.astype(np.float64), triangles

    cells, faces = zip(*each(piece, range(0, len(keys), _BATCH)), strict=True)
    positions, firsts = np.concatenate(cells), np.cumsum([0, *map(len, cells)])
    # Neighbouring blocks both have the vertices on their border. Floor plus ceiling names the edge that one is on.
    edges = block_keys(np.floor(positions) + np.ceil(positions))
    _, kept, welded = np.unique(edges, return_index=True, return_inverse=True)
    corners = np.concatenate([triangles + first for triangles, first in zip(faces, firsts, strict=False)])
    return Surface(positions.take(kept, 0).astype(np.float32), welded.astype(np.int32).take(corners))


def _with_overlap(blocks: Ints, keys: np.ndarray, distances: Floats) -> Floats:
    """Those blocks, each with the first layer of its next neighbours. Unknown voxels are NaN."""
    stack = np.full((len(blocks), SIDE + 1, SIDE + 1, SIDE + 1), np.nan, np.float32)
    for step in np.ndindex(2, 2, 2):
        wanted = block_keys(blocks + step)
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        exists = keys[found] == wanted
        target = (slice(SIDE, None) if moved else slice(SIDE) for moved in step)
        source = (slice(1) if moved else slice(SIDE) for moved in step)
        stack[exists, *target] = distances[found[exists], *source]
    return stack


def _crossed_cubes(stack: Floats) -> np.ndarray:
    """Cubes whose corners are all known and differ in sign, marked at their last corner as scikit-image expects."""
    low = high = stack
    for axis in (1, 2, 3):
        before, after = ((slice(None),) * axis + (part,) for part in (slice(-1), slice(1, None)))
        low, high = np.minimum(low[before], low[after]), np.maximum(high[before], high[after])
    return np.pad((low < 0) & (high > 0), ((0, 0), (1, 0), (1, 0), (1, 0)))
