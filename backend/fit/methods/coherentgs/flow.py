"""Matched pixels of two views should be at the same place in the world."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from backend.depth.maps import DepthMap
from backend.depth.round_trip import round_trip
from backend.splats.start import grid

_PER_PAIR = 4000
_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Matches:
    views: tuple[int, int]
    pixels: np.ndarray
    """(2, 2, N): x and y in each of the two."""
    share: float
    """Of the first view's pixels, how many have a match."""


def correspondences(maps: list[DepthMap]) -> list[Matches]:
    """Between each view and its neighbours: the confirmed pixels that make the round trip."""
    found = []
    for first, own in enumerate(maps):
        rows, columns = grid(own, max((own.solid.sum() / _PER_PAIR) ** 0.5, 1))
        for second in own.neighbours:
            kept, landed = round_trip(own, maps[second], rows, columns)
            if (kept := kept & own.confirmed[rows, columns]).any():
                pixels = np.stack([np.stack([columns, rows]) + 0.5, landed])[:, :, kept]
                found.append(Matches((first, second), pixels.astype(np.float32), float(kept.mean())))
    return found


def aligned(maps: list[DepthMap], matches: list[Matches]) -> list[DepthMap]:
    """With the scale and offset of each view's depth that bring matched points closest, in L1."""
    if not matches:
        return maps
    blocks, gaps = [], []
    for pair in matches:
        block, gap = np.zeros((3 * pair.pixels.shape[2], 4)), 0.0
        for side, (view, (x, y), sign) in enumerate(zip(pair.views, pair.pixels, (1, -1), strict=True)):
            camera, depth = maps[view].view.camera, 1 / maps[view].planes[0, y.astype(int), x.astype(int)]
            ray = camera.unproject(x, y, np.ones_like(x)) - camera.centre
            block[:, 2 * side], block[:, 2 * side + 1] = sign * (ray * depth[:, None]).ravel(), sign * ray.ravel()
            gap = gap + sign * (camera.centre + ray * depth[:, None]).ravel()
        unknowns = [2 * view + term for view in pair.views for term in (0, 1)]
        blocks.append(sparse.csr_array(block) @ sparse.eye_array(2 * len(maps), format="csr")[unknowns])
        gaps.append(gap)

    # The gaps are linear in the changes, so reweighted least squares finds what the paper leaves to Adam.
    slopes, before, changes = sparse.vstack(blocks).tocsr(), np.concatenate(gaps), np.zeros(2 * len(maps))
    for _ in range(_ROUNDS):
        residuals = np.abs(before + slopes @ changes)
        weighted = slopes.T.multiply(1 / np.maximum(residuals, 0.1 * np.median(residuals) + 1e-12))
        changes = np.linalg.lstsq((weighted @ slopes).toarray(), -(weighted @ before), rcond=1e-9)[0]
    return [
        _rescaled(own, 1 + scale, offset) for own, (scale, offset) in zip(maps, changes.reshape(-1, 2), strict=True)
    ]


def _rescaled(own: DepthMap, scale: float, offset: float) -> DepthMap:
    ratio = 1 / np.maximum(scale + offset * own.planes[0], 0.1)
    planes = np.stack([own.planes[0] * ratio, *(own.planes[1:] * scale * ratio**2)])
    return replace(own, planes=planes.astype(np.float32))
