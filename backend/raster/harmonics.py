"""View-dependent colour, from real spherical harmonics with the order and signs of 3DGS."""

from math import pi, sqrt

import torch
from torch import Tensor


def higher_bands(directions: Tensor, degree: int) -> Tensor:
    """(N, (degree + 1)² - 1): the basis functions of degree 1 and up, at unit `directions` (N, 3)."""
    x, y, z = directions.unbind(1)
    terms = [(-sqrt(3), y), (sqrt(3), z), (-sqrt(3), x)]
    if degree >= 2:
        xx, yy, zz = x * x, y * y, z * z
        terms += [
            (sqrt(15), x * y),
            (-sqrt(15), y * z),
            (sqrt(5 / 4), 3 * zz - 1),
            (-sqrt(15), x * z),
            (sqrt(15 / 4), xx - yy),
        ]
    if degree >= 3:
        terms += [
            (-sqrt(35 / 8), y * (3 * xx - yy)),
            (sqrt(105), x * y * z),
            (-sqrt(21 / 8), y * (5 * zz - 1)),
            (sqrt(7 / 4), z * (5 * zz - 3)),
            (-sqrt(21 / 8), x * (5 * zz - 1)),
            (sqrt(105 / 4), z * (xx - yy)),
            (-sqrt(35 / 8), x * (xx - 3 * yy)),
        ]
    return torch.stack([factor / sqrt(4 * pi) * polynomial for factor, polynomial in terms], 1)
