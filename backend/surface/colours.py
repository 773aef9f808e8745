"""Vertex colours."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import dijkstra

from backend.surface.sight import Sight
from backend.surface.topology import Surface
from protocol.arrays import Floats

_GLIMPSE, _GOOD_LOOK = 0.015, 0.1
"""In the sights' quality."""


def neighbour_means(surface: Surface) -> csr_array:
    """(N, N): the matrix that replaces each vertex's value with the mean over the faces around it."""
    starts, ends = np.repeat(surface.faces, 3, 1).ravel(), np.tile(surface.faces, 3).ravel()
    shares = (1 / np.bincount(starts)).astype(np.float32)[starts]
    return coo_array((shares, (starts, ends)), shape=(len(surface.positions),) * 2).tocsr()


def vertex_colours(sights: list[Sight], means: csr_array) -> Floats:
    """(N, 4): the mean colour over the views, and how far that is instead a guess from the colours around.

    A glimpse along a silhouette is as likely to show what lies behind, and counts as little as none.
    """
    weights = np.sum([each.quality for each in sights], 0)[:, None]
    rgb = np.sum([each.rgb * each.quality[:, None] for each in sights], 0) / np.maximum(weights, 1e-30)
    doubt, sure = (2 - weights / _GLIMPSE).clip(0, 1), weights[:, 0] > _GOOD_LOOK
    if sure.any():
        *_, nearest = dijkstra(means, indices=np.flatnonzero(sure), min_only=True, return_predecessors=True)
        guess = np.where(nearest[:, None] >= 0, rgb[nearest.clip(0)], np.where(weights > 0, rgb, rgb[sure].mean(0)))
        spreading = means[np.flatnonzero(~sure)]
        for _ in range(20):
            guess[~sure] = spreading @ guess
        rgb += doubt * (guess - rgb)
    return np.hstack([rgb, doubt], dtype=np.float32)
