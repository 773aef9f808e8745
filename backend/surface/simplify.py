"""Fewer faces, by collapsing edges (Garland and Heckbert, "Surface Simplification Using Quadric Error Metrics").

Each pass collapses the cheapest edges in the order in which they lie in memory, which is several times faster than
a priority queue. No collapse changes the topology or turns a face over, so a manifold stays one.
"""

from typing import NamedTuple

import numpy as np

from backend.kernels.jit import inlined, kernel
from backend.kernels.threads import spread
from backend.kernels.vectors import add, cross, dot, scaled
from backend.surface.topology import Surface, after, area_of, before, corner_lists, lengths, point, twins
from protocol.arrays import Bools, Doubles, Floats, Ints

_EVENNESS = 1e-4
"""The weight of the distance to a vertex beside that to its planes. It keeps faces on a flat in good shape."""
_BORDER_WEIGHT = 0.5
_MIN_AREA = 1e-3
_CHEAPEST_SHARE = 0.3
"""Of the edges, how many a pass tries."""


class _State(NamedTuple):
    positions: Floats
    corners: Ints  # (3 F,) their vertices, or -1 in a face that is gone
    quadrics: Doubles  # (N, 10): xx xy xz yy yz zz x y z 1
    on_border: Bools
    firsts: Ints  # see `corner_lists`
    nexts: Ints


def simplify(surface: Surface, budget: int) -> Surface:
    """At most `budget` faces, if the surface has few enough pieces and handles. Its edges should be about 1 long."""
    positions, faces = surface.positions.copy(), surface.faces.copy()
    open_edges, on_border = twins(surface) < 0, np.zeros(len(positions), bool)
    on_border[faces.ravel()[open_edges]] = True
    quadrics, share = _quadrics(positions, faces.ravel(), open_edges), _CHEAPEST_SHARE
    while True:
        state = _State(positions, faces.ravel(), quadrics, on_border, *corner_lists(faces.ravel(), len(positions)))
        costs = np.empty(faces.size, np.float32)
        spread(_price, faces.size, state, costs)
        excess, sample = len(faces) - budget, costs[:: len(costs) // 20_000 * 3 + 1]
        wanted = min(share, max(excess / len(faces), 0.02 * share / _CHEAPEST_SHARE))
        limits = np.quantile(sample[np.isfinite(sample)], [wanted / 3, wanted]) if excess > 0 else np.zeros(1)
        removed = _collapse_cheap(state, costs, limits, excess)
        faces = faces.compress(faces[:, 0] >= 0, 0)
        if removed < 0.1 * wanted * len(faces):  # the cheap edges are those that cannot be collapsed
            share = min(2 * share, 1.0)
        if not removed and (excess <= 0 or wanted >= min(1.0, max(excess / len(faces), 0.02 / _CHEAPEST_SHARE))):
            return _without_slivers(Surface(positions, faces).with_faces())


def _without_slivers(surface: Surface) -> Surface:
    """Those that no collapse could remove are opened up, by far less than can be seen."""
    random = np.random.default_rng(0)
    for _ in range(20):
        if not len(corners := surface.faces[lengths(surface.areas()) < _MIN_AREA / 2].ravel()):
            break
        surface.positions[corners] += random.normal(0, 0.03, (len(corners), 3))
    return surface


@inlined
def _add_plane(quadrics: Doubles, vertex: int, normal: tuple, through: tuple, weight: float) -> None:
    x, y, z = np.float64(normal[0]), np.float64(normal[1]), np.float64(normal[2])
    w = -dot((x, y, z), through)
    for index, term in enumerate((x * x, x * y, x * z, y * y, y * z, z * z, x * w, y * w, z * w, w * w)):
        quadrics[vertex, index] += weight * term


@kernel
def _quadrics(positions: Floats, corners: Ints, open_edges: Bools) -> Doubles:
    quadrics = np.zeros((len(positions), 10))
    for corner in range(len(corners)):
        a, b = point(positions, corners[corner]), point(positions, corners[after(corner)])
        normal = area_of(a, b, point(positions, corners[before(corner)]))
        area = np.sqrt(dot(normal, normal)) + 1e-12
        _add_plane(quadrics, corners[corner], normal, a, 1 / area)
        if open_edges[corner]:
            wall = scaled(cross(normal, add(b, scaled(a, -1.0))), 1 / area)
            _add_plane(quadrics, corners[corner], wall, a, _BORDER_WEIGHT)
            _add_plane(quadrics, corners[after(corner)], wall, a, _BORDER_WEIGHT)
    for vertex in range(len(positions)):
        for axis in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)):
            _add_plane(quadrics, vertex, axis, point(positions, vertex), _EVENNESS)
    return quadrics


@inlined
def _best_place(q: Doubles, a: int, b: int) -> tuple[tuple[float, float, float], float]:
    """Where the two vertices' quadrics together are least, and their value there."""
    xx, xy, xz = q[a, 0] + q[b, 0], q[a, 1] + q[b, 1], q[a, 2] + q[b, 2]
    yy, yz, zz = q[a, 3] + q[b, 3], q[a, 4] + q[b, 4], q[a, 5] + q[b, 5]
    pull = q[a, 6] + q[b, 6], q[a, 7] + q[b, 7], q[a, 8] + q[b, 8]
    x, y, z = (xx, xy, xz), (xy, yy, yz), (xz, yz, zz)
    place = scaled((dot(cross(y, z), pull), dot(cross(z, x), pull), dot(cross(x, y), pull)), -1 / dot(x, cross(y, z)))
    return place, dot(place, pull) + q[a, 9] + q[b, 9]


@kernel
def _price(first: int, last: int, state: _State, costs: Floats) -> None:
    """Of the two edges between two vertices only one gets a price. A very short one gets a negative one."""
    for edge in range(first, last):
        a, b = state.corners[edge], state.corners[after(edge)]
        costs[edge] = np.inf
        if a < b or (state.on_border[a] and state.on_border[b]):
            costs[edge] = max(_best_place(state.quadrics, a, b)[1], 0.0)
            gap = add(point(state.positions, a), scaled(point(state.positions, b), -1.0))
            if dot(gap, gap) < 0.01:
                costs[edge] = -1.0


@kernel
def _collapse_cheap(state: _State, costs: Floats, limits: Doubles, excess: int) -> int:
    """Returns how many faces are gone. A vertex takes part in one collapse at most, so that prices hold."""
    moved, marks, removed = np.zeros(len(state.positions), np.bool_), np.full(len(state.positions), -1, np.int32), 0
    for limit in limits:
        for edge in range(len(costs)):
            if costs[edge] < 0 or (costs[edge] <= limit and removed < excess and limit > 0):
                a, b = state.corners[edge], state.corners[after(edge)]
                if a >= 0 and not (moved[a] or moved[b]):
                    costs[edge] = np.inf
                    place = _best_place(state.quadrics, a, b)[0]
                    fits = _keeps_topology(state, a, b, marks, edge) and _keeps_faces(state, a, b, place)
                    if fits and _keeps_faces(state, b, a, place):
                        removed += _merge(state, a, b, place)
                        moved[a] = True
    return removed


@inlined
def _keeps_topology(state: _State, a: int, b: int, marks: Ints, mark: int) -> bool:
    """Whether the two vertices have no common neighbours but those across the faces that they share."""
    corners, shared, common, others = state.corners, 0, 0, 0
    corner = state.firsts[a]
    while corner >= 0:
        if corners[corner] >= 0:
            one, two = corners[after(corner)], corners[before(corner)]
            marks[one] = marks[two] = mark
            shared, others = shared + (one == b or two == b), others + 1
        corner = state.nexts[corner]
    corner = state.firsts[b]
    while corner >= 0:
        if corners[corner] >= 0:
            others += 1
            for neighbour in (corners[after(corner)], corners[before(corner)]):
                common += marks[neighbour] == mark
                marks[neighbour] = -1
        corner = state.nexts[corner]
    pinching = shared == 2 and state.on_border[a] and state.on_border[b]
    return common == shared and not pinching and others - 2 * shared >= (3 if shared == 2 else 1)


@inlined
def _keeps_faces(state: _State, vertex: int, partner: int, place: tuple) -> bool:
    """Whether the vertex can move there without turning a face far, or making a sliver of it."""
    corners, corner = state.corners, state.firsts[vertex]
    while corner >= 0:
        one, two = corners[after(corner)], corners[before(corner)]
        if one >= 0 and one != partner and two != partner:
            b, c = point(state.positions, one), point(state.positions, two)
            old, new = area_of(point(state.positions, vertex), b, c), area_of(place, b, c)
            was, now, along = dot(old, old), dot(new, new), dot(old, new)
            if now < min(_MIN_AREA**2, was) or (was > _MIN_AREA**2 and along * abs(along) < 0.09 * was * now):
                return False
        corner = state.nexts[corner]
    return True


@inlined
def _merge(state: _State, a: int, b: int, place: tuple) -> int:
    corners, corner, removed = state.corners, state.firsts[b], 0
    while corner >= 0:
        following = state.nexts[corner]
        if corners[after(corner)] == a or corners[before(corner)] == a:
            corners[corner] = corners[after(corner)] = corners[before(corner)] = -1
            removed += 1
        elif corners[corner] >= 0:
            corners[corner], state.nexts[corner], state.firsts[a] = a, state.firsts[a], corner
        corner = following
    state.positions[a, 0], state.positions[a, 1], state.positions[a, 2] = place
    for index in range(10):
        state.quadrics[a, index] += state.quadrics[b, index]
    state.on_border[a] |= state.on_border[b]
    return removed
