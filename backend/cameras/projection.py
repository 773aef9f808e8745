"""Kernels that carry a pixel from one view to another, with derivatives.

A lens is (fx, fy, cx, cy, k1, k2). In the target's frame, a point is in the direction `turn @ ray + depth * step`,
where `ray` is the source's, with z = 1, and `depth` is inverse.
"""

from typing import TypeAlias

from backend.kernels.jit import inlined, kernel
from protocol.arrays import Doubles

Terms: TypeAlias = tuple[float, float, float, float, float, float]
Vector: TypeAlias = tuple[float, float, float]


@inlined
def _slopes(lens: Terms, x: float, y: float) -> tuple[float, float]:
    fx, fy, cx, cy, k1, k2 = lens
    u, v, factor = (x - cx) / fx, (y - cy) / fy, 1.0
    for _ in range(4):  # Newton's method
        r2 = (u * u + v * v) * factor * factor
        miss = factor * (1 + r2 * (k1 + k2 * r2)) - 1
        factor = min(max(factor - miss / max(1 + r2 * (3 * k1 + 5 * k2 * r2), 0.2), 0.3), 3.0)
    return u * factor, v * factor


@inlined
def _pixel(lens: Terms, u: float, v: float) -> tuple[float, float]:
    r2 = u * u + v * v
    bulge = 1 + r2 * (lens[4] + lens[5] * r2)
    return lens[0] * u * bulge + lens[2], lens[1] * v * bulge + lens[3]


@inlined
def _pixel_by_slopes(lens: Terms, u: float, v: float) -> tuple[float, float, float, float]:
    """Row by row."""
    fx, fy, _, _, k1, k2 = lens
    r2 = u * u + v * v
    bulge, growth = 1 + r2 * (k1 + k2 * r2), 2 * k1 + 4 * k2 * r2
    return fx * (bulge + growth * u * u), fx * growth * u * v, fy * growth * u * v, fy * (bulge + growth * v * v)


@inlined
def _times(matrix: Doubles, x: float, y: float, z: float) -> Vector:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@kernel
def unproject(lens: Terms, pixels: Doubles, rays: Doubles) -> None:
    for n in range(len(pixels)):
        rays[n, 0], rays[n, 1] = _slopes(lens, pixels[n, 0], pixels[n, 1])
        rays[n, 2] = 1


@kernel
def carry(a: Terms, b: Terms, turn: Doubles, step: Doubles, pixels: Doubles, depths: Doubles, found: Doubles) -> None:
    """What is behind the target, or has no depth, lands far outside it."""
    for n in range(len(pixels)):
        u, v = _slopes(a, pixels[n, 0], pixels[n, 1])
        x, y, z = _times(turn, u, v, 1.0)
        x, y, z = x + depths[n] * step[0], y + depths[n] * step[1], z + depths[n] * step[2]
        found[n, 0], found[n, 1] = _pixel(b, x / z, y / z) if 5 * z > abs(x) + abs(y) else (1e5, 1e5)


@kernel
def linearise(
    a: Terms,
    b: Terms,
    turn: Doubles,
    step: Doubles,
    pixels: Doubles,
    depths: Doubles,
    weights: Doubles,
    table: Doubles,
) -> None:
    """Fills (N, 2, 23) with the weighted derivatives of `carry`.

    For the source and then the target they are by a turn and a move in the target's axes, and by the lens's five
    changes. The last is by depth.
    """
    for n in range(len(pixels)):
        u, v = _slopes(a, pixels[n, 0], pixels[n, 1])
        far, depth = _times(turn, u, v, 1.0), depths[n]
        local = far[0] + depth * step[0], far[1] + depth * step[1], far[2] + depth * step[2]
        s, t = local[0] / local[2], local[1] / local[2]
        there, here = _pixel_by_slopes(b, s, t), _pixel_by_slopes(a, u, v)
        for row in range(2):
            wx, wy, out = weights[n, row, 0], weights[n, row, 1], table[n, row]
            by_x, by_y = (wx * there[0] + wy * there[2]) / local[2], (wx * there[1] + wy * there[3]) / local[2]
            by = by_x, by_y, -by_x * s - by_y * t
            by_u = by_v = out[22] = 0.0
            for axis in range(3):
                second, third = (axis + 1) % 3, (axis + 2) % 3
                out[axis] = far[second] * by[third] - far[third] * by[second]
                out[11 + axis] = by[second] * local[third] - by[third] * local[second]
                out[3 + axis], out[14 + axis] = by[axis] * depth, -by[axis] * depth
                out[22] += by[axis] * step[axis]
                by_u, by_v = by_u + by[axis] * turn[axis, 0], by_v + by[axis] * turn[axis, 1]
            # The source's lens turns the ray that goes through the patch, against the way that it moves pixels.
            scale = 1 / (here[1] * here[2] - here[0] * here[3])
            own_x, own_y = (by_u * here[3] - by_v * here[2]) * scale, (by_v * here[0] - by_u * here[1]) * scale
            _by_lens(a, u, v, own_x, own_y, out, 6)
            _by_lens(b, s, t, wx, wy, out, 17)


@inlined
def _by_lens(lens: Terms, u: float, v: float, by_x: float, by_y: float, out: Doubles, first: int) -> None:
    r2, straight = u * u + v * v, by_x * lens[0] * u + by_y * lens[1] * v
    out[first], out[first + 1], out[first + 2] = straight * (1 + r2 * (lens[4] + lens[5] * r2)), by_x, by_y
    out[first + 3], out[first + 4] = straight * r2, straight * r2 * r2
