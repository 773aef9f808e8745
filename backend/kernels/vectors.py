"""3-vectors as tuples, of scalars or of lanes."""

from typing import TypeAlias

from backend.kernels.jit import inlined
from backend.kernels.lanes import Lanes, gather, scatter
from protocol.arrays import Floats

Vector: TypeAlias = tuple[Lanes, Lanes, Lanes]


@inlined
def dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def scaled(a: Vector, factor: Lanes) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def times(a: Vector, b: Vector) -> Vector:
    """Element by element."""
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def dots(rows: tuple[Vector, Vector, Vector], a: Vector) -> Vector:
    """A matrix times a vector."""
    return dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)


@inlined
def blend(rows: tuple[Vector, Vector, Vector], a: Vector) -> Vector:
    """A matrix's transpose times a vector."""
    return add(add(scaled(rows[0], a[0]), scaled(rows[1], a[1])), scaled(rows[2], a[2]))


@inlined
def gather3(array: Floats, offsets: Lanes) -> Vector:
    return gather(array, offsets), gather(array, offsets + 1), gather(array, offsets + 2)


@inlined
def scatter3(array: Floats, offsets: Lanes, a: Vector) -> None:
    scatter(array, offsets, a[0])
    scatter(array, offsets + 1, a[1])
    scatter(array, offsets + 2, a[2])
