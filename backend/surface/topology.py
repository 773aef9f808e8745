"""How triangles hang together. Corner 3 f + k of face f also names the edge from it to the face's next corner."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from backend.kernels.jit import inlined, kernel
from backend.kernels.threads import spread
from protocol.arrays import Bools, Floats, Ints


class Surface(NamedTuple):
    positions: Floats  # (N, 3)
    faces: Ints  # (F, 3), counter-clockwise seen from outside

    def with_faces(self, kept: Bools | None = None) -> "Surface":
        """Those faces, or all, without the vertices that none of them has."""
        origins, faces = _renumbered(
            self.faces, np.ones(len(self.faces), bool) if kept is None else kept, len(self.positions)
        )
        return Surface(self.positions.take(origins, 0), faces)

    def areas(self) -> Floats:
        """(F, 3): each face's normal times its area."""
        return _areas(self.positions, self.faces)

    def vertex_areas(self) -> Floats:
        """(N, 3): a third of the `areas` around each vertex."""
        return sum_at(self.faces, self.areas() / 3, len(self.positions))


def unit(vectors: Floats) -> Floats:
    return vectors / (lengths(vectors) + np.float32(1e-30))[..., None]


def lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def components(starts: np.ndarray, ends: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` things, the number of the group that those links join it to."""
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


@kernel
def sum_at(places: Ints, values: Floats, count: int) -> Floats:
    """Adds each row of `values` to all the rows that the same row of `places` lists."""
    sums = np.zeros((count, values.shape[1]), np.float32)
    for row in range(len(places)):
        for column in range(places.shape[1]):
            for channel in range(values.shape[1]):
                sums[places[row, column], channel] += values[row, channel]
    return sums


@inlined
def point(array: Floats, row: int) -> tuple[float, float, float]:
    return array[row, 0], array[row, 1], array[row, 2]


@inlined
def area_of(a: tuple, b: tuple, c: tuple) -> tuple[float, float, float]:
    """A triangle's normal times its area."""
    ux, uy, uz, vx, vy, vz = b[0] - a[0], b[1] - a[1], b[2] - a[2], c[0] - a[0], c[1] - a[1], c[2] - a[2]
    return 0.5 * (uy * vz - uz * vy), 0.5 * (uz * vx - ux * vz), 0.5 * (ux * vy - uy * vx)


@kernel
def _areas(positions: Floats, faces: Ints) -> Floats:
    areas = np.empty((len(faces), 3), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        areas[face, 0], areas[face, 1], areas[face, 2] = area_of(
            point(positions, a), point(positions, b), point(positions, c)
        )
    return areas


@inlined
def after(corner: int) -> int:
    return corner - 2 if corner % 3 == 2 else corner + 1


@inlined
def before(corner: int) -> int:
    return corner + 2 if corner % 3 == 0 else corner - 1


@kernel
def corner_lists(corners: Ints, count: int) -> tuple[Ints, Ints]:
    """Each vertex's first corner, and each corner's next one at the same vertex. -1 ends a list."""
    firsts, nexts = np.full(count, -1, np.int32), np.empty_like(corners)
    for corner in range(len(corners)):
        nexts[corner], firsts[corners[corner]] = firsts[corners[corner]], corner
    return firsts, nexts


@kernel
def _renumbered(faces: Ints, kept: Bools, count: int) -> tuple[Ints, Ints]:
    """Vertices are numbered as the faces come to them, which keeps neighbours close in memory."""
    numbers, origins, result = np.full(count, -1, np.int32), np.empty(count, np.int32), np.empty_like(faces)
    vertices = rows = 0
    for face in range(len(faces)):
        if kept[face]:
            for corner in range(3):
                vertex = faces[face, corner]
                if numbers[vertex] < 0:
                    numbers[vertex], origins[vertices] = vertices, vertex
                    vertices += 1
                result[rows, corner] = numbers[vertex]
            rows += 1
    return origins[:vertices], result[:rows]


@kernel
def _find_twins(first: int, last: int, corners: Ints, firsts: Ints, nexts: Ints, found: Ints) -> None:
    for edge in range(first, last):
        if corners[edge] < corners[after(edge)]:
            other = firsts[corners[after(edge)]]
            while other >= 0 and corners[after(other)] != corners[edge]:
                other = nexts[other]
            if other >= 0:
                found[edge], found[other] = other, edge


def twins(surface: Surface) -> Ints:
    """(3 F,): the edge that runs the other way along each edge of a manifold, or -1 on a border."""
    corners, found = surface.faces.ravel(), np.full(surface.faces.size, -1, np.int32)
    spread(_find_twins, len(corners), corners, *corner_lists(corners, len(surface.positions)), found)
    return found


def borders(surface: Surface) -> tuple[Ints, Ints]:
    """The first and the last vertex of each edge that has one face."""
    face, corner = np.divmod(np.flatnonzero(twins(surface) < 0), 3)
    return surface.faces[face, corner], surface.faces[face, (corner + 1) % 3]


def uncrowded(surface: Surface) -> Surface:
    """Without the faces along edges that have more than two, as marching cubes now and then makes."""
    corners = surface.faces.ravel()
    return surface.with_faces(_uncrowded(corners, corner_lists(corners, len(surface.positions))[1]))


@kernel
def _uncrowded(corners: Ints, nexts: Ints) -> Bools:
    kept = np.ones(len(corners) // 3, np.bool_)
    for edge in range(len(corners)):
        other = nexts[edge]
        while other >= 0:
            if corners[after(other)] == corners[after(edge)]:
                kept[edge // 3] = kept[other // 3] = False
            other = nexts[other]
    return kept


def unpinched(surface: Surface) -> Surface:
    """Where faces touch only at a vertex, each fan of them gets its own copy of it."""
    fans, count = _fans(twins(surface))
    origins = np.empty(count, np.int32)
    origins[fans] = surface.faces.ravel()
    return Surface(surface.positions.take(origins, 0), fans.reshape(-1, 3))


@kernel
def _fans(across: Ints) -> tuple[Ints, int]:
    fans, count = np.full(len(across), -1, np.int32), 0
    for first in range(len(across)):
        if fans[first] < 0:
            corner = first
            while corner >= 0 and fans[corner] < 0:
                fans[corner], corner = count, across[before(corner)]
            edge = across[first]
            while edge >= 0 and fans[after(edge)] < 0:
                fans[after(edge)], edge = count, across[after(edge)]
            count += 1
    return fans, count
