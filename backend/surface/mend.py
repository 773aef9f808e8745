"""Tidies the raw contour, in voxel units: no crumbs, no small holes, and smooth borders."""

from collections.abc import Callable

import numpy as np

from backend.surface.topology import Surface, borders, components, lengths, sum_at, twins, unit, unpinched
from protocol.arrays import Bools, Floats, Ints

_MIN_PIECE = 200
"""Loose pieces with fewer faces are noise."""
_PINHOLE, _MAX_HOLE = 40, 110
"""In edges: the holes that are filled whatever the views say, and the largest that are filled at all."""
_SKIRT = 4
"""How many faces deep one can be."""


def mend(surface: Surface, seen_through: Callable[[Floats], Bools]) -> Surface:
    """`seen_through` tells at which points (N, 3) some view saw empty space. Openings there are real, and stay."""
    open_edges = (twins(surface) < 0).view(np.uint8)
    surface = surface.with_faces(open_edges[::3] + open_edges[1::3] + open_edges[2::3] < 2)  # none may hang by one edge
    surface = without_crumbs(unpinched(surface), _MIN_PIECE)
    starts, following = _loops(surface)
    surface.positions[starts] = _smoothed(surface.positions[starts], following, 3)
    return fill_holes(surface, seen_through)


def _loops(surface: Surface) -> tuple[Ints, Ints]:
    """The vertices on borders, and for each the place among them of the next one."""
    (starts, ends), places = borders(surface), np.empty(len(surface.positions), np.int32)
    places[starts] = np.arange(len(starts))
    return starts, places[ends]


def without_skirts(surface: Surface, seen: Bools) -> Surface:
    """Fusion hangs skirts from silhouettes, along the line of sight: faces with no `seen` vertex, out to a border.

    Unseen faces that join two seen ones, such as the top of a ledge, stay.
    """
    unseen = ~np.logical_or.reduce(seen.take(surface.faces.T))
    near_border = np.zeros_like(seen)
    near_border[borders(surface)[0]] = True
    corners = surface.faces[unseen]
    for _ in range(_SKIRT):
        reached = near_border[corners].any(1)
        near_border[corners[reached]] = True
    unseen[unseen] = reached
    return surface.with_faces(~unseen)


def without_crumbs(surface: Surface, min_faces: float) -> Surface:
    """Keeps the pieces of that many faces, and in any case the largest."""
    piece = components(surface.faces[:, :2].ravel(), surface.faces[:, 1:].ravel(), len(surface.positions))
    sizes = np.bincount(piece := piece[surface.faces[:, 0]])
    return surface.with_faces(sizes[piece] >= min(min_faces, sizes.max(initial=0)))


def _smoothed(points: Floats, following: Ints, rounds: int) -> Floats:
    preceding = np.argsort(following)
    for _ in range(rounds):
        points = (points[preceding] + points + points + points[following]) * np.float32(0.25)
    return points


def fill_holes(surface: Surface, seen_through: Callable[[Floats], Bools] | None) -> Surface:
    """Each hole gets a ring of new vertices, smoother and nearer its middle than its border, and a fan inside that.

    Without `seen_through`, every opening is filled.
    """
    starts, following = _loops(surface)
    loop = components(np.arange(len(starts)), following, len(starts)).astype(np.int32)
    sizes, rim = np.bincount(loop).astype(np.float32), surface.positions[starts]

    def per_loop(values: np.ndarray) -> Floats:
        return sum_at(loop[:, None], values.astype(np.float32), len(sizes))

    middles = per_loop(rim) / sizes[:, None]
    ring = 0.6 * _smoothed(rim, following, 12) + 0.4 * middles[loop]
    filled = np.ones(len(sizes), bool)
    if seen_through:
        # The border of an island is a loop too, but a lid on that would face the other way.
        lids = per_loop(np.cross(rim[following] - middles[loop], rim - middles[loop]))
        around = per_loop(unit(surface.vertex_areas()[starts]))
        facing = (unit(lids) * around).sum(1) > 0.3 * lengths(around)
        open_share = per_loop(seen_through(ring)[:, None])[:, 0] / sizes
        filled = (sizes < 12) | (facing & (sizes <= np.where(open_share < 0.3, _MAX_HOLE, _PINHOLE)))

    inner = len(surface.positions) + np.arange(len(starts), dtype=np.int32)
    centre = len(surface.positions) + len(starts) + loop
    patches = [
        (starts[following], starts, inner),
        (starts[following], inner, inner[following]),
        (inner[following], inner, centre),
    ]
    faces = np.concatenate([surface.faces, *(np.stack(corners, 1)[filled[loop]] for corners in patches)])
    return Surface(np.concatenate([surface.positions, ring, middles]), faces).with_faces()
