"""Takes the matching noise out of a surface, and leaves its steps and creases."""

from backend.depth.canvas import BORDER, offset, set_triple, triple
from backend.kernels.jit import kernel
from backend.kernels.lanes import WIDTH, exp2, floats, where
from backend.kernels.vectors import add, scaled
from protocol.arrays import Floats

_NOISE = 0.35
"""The gap between two planes, in pixels of parallax, that halves what each takes from the other."""


@kernel
def smooth_rows(first: int, last: int, surface: Floats, parallax: float, stride: int, out: Floats) -> None:
    """Averages each plane with those of 5 by 5 pixels around it, `stride` apart, that continue it."""
    for y in range(first, last):
        for x in range(0, surface.shape[2] - 2 * BORDER, WIDTH):
            at = offset(surface, x, y)
            own = triple(surface, at)
            mean, mass = scaled(own, 1e-6), floats(1e-6)
            for dy in range(-2 * stride, 3 * stride, stride):
                for dx in range(-2 * stride, 3 * stride, stride):
                    other = triple(surface, at + dy * surface.shape[2] + dx)
                    # With the mean of both slopes, a curved surface does not shrink.
                    here = other[0] - 0.5 * ((own[1] + other[1]) * dx + (own[2] + other[2]) * dy)
                    gap = (here - own[0]) * (parallax / _NOISE)
                    bend = ((own[1] - other[1]) * dx + (own[2] - other[2]) * dy) * (0.5 * parallax / _NOISE)
                    spread = (dx * dx + dy * dy) / (3.0 * stride * stride)
                    weight = where(other[0] > 0.0, exp2(max(0.0 - gap * gap - bend * bend - spread, -30.0)), 0.0)
                    mean, mass = add(mean, scaled((here, other[1], other[2]), weight)), mass + weight
            set_triple(out, at, scaled(mean, 1.0 / mass))
