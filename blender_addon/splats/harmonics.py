"""Real spherical harmonics of degree 1 to 3, with the order and signs of 3DGS, for numpy and for GLSL."""

from math import pi, sqrt

import numpy as np

# Each is sqrt(|square| / 4 pi), with the square's sign, times a polynomial in a unit direction.
_BASIS: tuple[tuple[float, dict[str, int]], ...] = (
    (-3, {"y": 1}),
    (3, {"z": 1}),
    (-3, {"x": 1}),
    (15, {"xy": 1}),
    (-15, {"yz": 1}),
    (5 / 4, {"zz": 2, "xx": -1, "yy": -1}),
    (-15, {"xz": 1}),
    (15 / 4, {"xx": 1, "yy": -1}),
    (-35 / 8, {"xxy": 3, "yyy": -1}),
    (105, {"xyz": 1}),
    (-21 / 8, {"yzz": 5, "y": -1}),
    (7 / 4, {"zzz": 5, "z": -3}),
    (-21 / 8, {"xzz": 5, "x": -1}),
    (105 / 4, {"xxz": 1, "yyz": -1}),
    (-35 / 8, {"xxx": 1, "xyy": -3}),
)
_TERMS = [
    {axes: weight * square / sqrt(4 * pi * abs(square)) for axes, weight in polynomial.items()}
    for square, polynomial in _BASIS
]
MAX_BANDS = len(_TERMS)


def basis(directions: np.ndarray) -> np.ndarray:
    """(N, 15), at unit directions (N, 3)."""
    columns = [
        sum(weight * directions[:, ["xyz".index(axis) for axis in axes]].prod(1) for axes, weight in terms.items())
        for terms in _TERMS
    ]
    return np.column_stack(columns)


def glsl(band: int, direction: str) -> str:
    products = (
        " * ".join([f"{weight:.8f}", *(f"{direction}.{axis}" for axis in axes)])
        for axes, weight in _TERMS[band].items()
    )
    return f"({' + '.join(products)})"
