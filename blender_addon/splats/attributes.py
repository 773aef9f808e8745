"""Reads splats back from an object's attributes."""

from dataclasses import dataclass
from itertools import takewhile
from math import isqrt
from typing import Any

import numpy as np

from ..protocol.errors import FewviewError
from ..protocol.scene import Splats
from ..results import blocks
from ..results.shapes import BAND, BASE, ROTATION, SCALE
from .harmonics import MAX_BANDS

NAMES = "position", SCALE, ROTATION, BASE, *map(BAND.format, range(MAX_BANDS))

_LEAST_OPACITY, _LEAST_SCALE = 1e-6, 1e-20


@dataclass(frozen=True)
class Stored:
    """As Blender stores them."""

    positions: np.ndarray
    scales: np.ndarray
    quats_wxyz: np.ndarray
    base: np.ndarray
    """The constant harmonic's three coefficients, then opacity."""
    bands: list[np.ndarray]

    @classmethod
    def of(cls, columns: list[np.ndarray]) -> "Stored | None":
        """From as many of NAMES as there are, keeping whole degrees only. None if there are too few."""
        if len(columns) < 4:
            return None
        positions, scales, quats, base, *bands = columns
        return cls(positions, scales, quats, base, bands[: isqrt(len(bands) + 1) ** 2 - 1])

    def as_splats(self, box_from_object: np.ndarray) -> Splats:
        """Those inside the box. Every number is finite, also for splats that are flat, clear or opaque."""
        inside = np.abs(self.positions @ box_from_object[:3, :3].T + box_from_object[:3, 3]).max(1) <= 1
        columns = self.positions, self.scales, self.quats_wxyz, self.base, *self.bands
        rows = np.flatnonzero(inside & np.all([np.isfinite(column).all(1) for column in columns], axis=0))
        opacities = self.base[rows, 3].astype(np.float64).clip(_LEAST_OPACITY, 1 - _LEAST_OPACITY)
        quats = self.quats_wxyz[rows]
        quats[~quats.any(1), 0] = 1
        return Splats(
            np.zeros(3),
            self.positions[rows],
            np.log(np.maximum(np.abs(self.scales[rows]), _LEAST_SCALE)),
            quats / np.linalg.norm(quats, axis=1, keepdims=True),
            np.log(opacities / (1 - opacities)).astype(np.float32),
            np.stack([self.base[rows, :3], *(band[rows] for band in self.bands)], 1),
            np.zeros(len(rows), bool),
        )


def holds_splats(target: Any) -> bool:
    return target.type in ("MESH", "POINTCLOUD") and BASE in target.data.attributes


def read(target: Any) -> Stored:
    if target.mode != "OBJECT":
        raise FewviewError(f'"{target.name}" is being edited. Go to Object Mode first.')
    columns = [blocks.read(target.data, name) for name in takewhile(target.data.attributes.get, NAMES)]
    if not (stored := Stored.of(columns)):
        raise FewviewError(f'"{target.name}" has lost its {NAMES[len(columns)]} attribute.')
    return stored
