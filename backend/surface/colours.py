"""Vertex colours."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import dijkstra

from backend.surface.sight import Sight
from backend.surface.topology import Surface
from protocol.arrays import Floats


def neighbour_means(surface: Surface) -> csr_array:
    """(N, N): the matrix that replaces each vertex's value with the mean over the faces around it."""
    starts, ends = np.repeat(surface.faces, 3, 1).ravel(), np.tile(surface.faces, 3).ravel()
    shares = (1 / np.bincount(starts)).astype(np.float32)[starts]
    return coo_array((shares, (starts, ends)), shape=(len(surface.positions),) * 2).tocsr()


def vertex_colours(sights: list[Sight], means: csr_array) -> Floats:
    """(N, 3): the mean over the views. What none of them sees continues the colours around it."""
    weights = np.sum([each.quality for each in sights], 0)
    rgb = np.sum([each.rgb * each.quality[:, None] for each in sights], 0) / np.maximum(weights, 1e-30)[:, None]
    if (unseen := weights == 0).any() and not unseen.all():
        *_, nearest = dijkstra(means, indices=np.flatnonzero(~unseen), min_only=True, return_predecessors=True)
        rgb = np.where(nearest[:, None] >= 0, rgb[nearest.clip(0)], rgb[~unseen].mean(0))
        spreading = means[np.flatnonzero(unseen)]
        for _ in range(40):
            rgb[unseen] = spreading @ rgb
    return rgb
