"""The splats that a fit starts from."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import torch
from scipy.spatial import KDTree

from backend.depth.maps import DepthMap
from backend.depth.round_trip import consistent
from backend.kernels.threads import each
from backend.splats.backdrop import backdrop
from backend.splats.discs import discs
from backend.splats.gaussians import Gaussians
from protocol.arrays import Bools


def consistent_start(
    maps: list[DepthMap], spacing: float, coarser: float = 1.5, faint_logit: float = -0.5, on_planes: bool = False
) -> Gaussians:
    """Dense only where the views agree, and if `on_planes` where a guess carries on a major plane.

    Elsewhere splats are `coarser` times as far apart, and fainter.
    """

    def of(own: DepthMap) -> Gaussians:
        parts = []
        for agreed, step, logit in ((True, spacing, 0.0), (False, coarser * spacing, faint_logit)):
            rows, columns = grid(own, step)
            continued = (own.certainty[rows, columns] > 0) & ~own.confirmed[rows, columns] & on_planes
            kept = ((consistent(own, maps, rows, columns) | continued) == agreed) & plausible(own, maps, rows, columns)
            parts.append(discs(own, rows[kept], columns[kept], step / 2, logit, backdrop=False))
        return joined(parts)

    return joined(each(of, maps))


def sparse_start(maps: list[DepthMap], spacing: float) -> Gaussians:
    """As in 3DGS: faint balls, each reaching to its neighbours, on a few confirmed points."""
    parts = []
    for own in maps:
        rows, columns = grid(own, 4 * spacing)
        kept = own.confirmed[rows, columns]
        parts.append(discs(own, rows[kept], columns[kept], spacing, opacity_logit=-2.2, backdrop=False))
    start = joined(parts)
    if len(start) > 3:
        reach = np.sqrt((KDTree(start.positions).query(start.positions, k=[2, 3, 4])[0] ** 2).mean(1, keepdims=True))
        start.log_scales[:] = torch.tensor(np.log(reach + 1e-7))
    return start


def with_backdrop(start: Gaussians, maps: list[DepthMap]) -> Gaussians:
    return joined([start, *each(lambda own: backdrop(own, maps), maps)])


def joined(parts: Iterable[Gaussians]) -> Gaussians:
    return reduce(Gaussians.joined, parts)


def grid(depth_map: DepthMap, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of pixels that far apart."""
    rows, columns = np.meshgrid(
        *(np.arange(spacing / 2, side, spacing) for side in depth_map.solid.shape), indexing="ij"
    )
    return rows.ravel().astype(np.intp), columns.ravel().astype(np.intp)


def plausible(own: DepthMap, maps: list[DepthMap], rows: np.ndarray, columns: np.ndarray) -> Bools:
    """Leaves out what another view shows to be empty, and guesses that would cover a confirmed surface."""
    points, kept, guessed = own.points(rows, columns), own.solid[rows, columns], ~own.confirmed[rows, columns]
    for other in own.nearest(maps):
        seen = other.look_up(points)
        covering = guessed & other.confirmed[seen.rows, seen.columns] & (other.lead(seen, own) > 2)
        kept &= ~seen.framed | (other.solid[seen.rows, seen.columns] & ~covering)
    return kept


def on_surface(own: DepthMap, maps: list[DepthMap], spacing: float) -> Gaussians:
    rows, columns = grid(own, spacing)
    kept = plausible(own, maps, rows, columns)
    return discs(own, rows[kept], columns[kept], spacing / 2, opacity_logit=0.0, backdrop=False)
