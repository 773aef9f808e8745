"""Unfinished splats, in 17 bytes each."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from .arrays import Bytes, Doubles
from .scene import SH_DC, Splats

_SMALLEST, _PER_E = -14.0, 14.0
"""A byte b stands for the scale `unit` * exp(_SMALLEST + b / _PER_E)."""


@dataclass(frozen=True, eq=False)
class SplatPreview:
    """For display only: rounded, without the backdrop or view-dependent colour. A slow watcher misses some."""

    origin: Annotated[Doubles, "3"]
    unit: float
    positions: Annotated[np.ndarray[Any, np.dtype[np.float16]], "N 3"]
    """In units."""
    scales: Annotated[Bytes, "N 3"]
    quats_wxyz: Annotated[Bytes, "N 4"]
    rgba: Annotated[Bytes, "N 4"]

    @classmethod
    def of(cls, splats: Splats) -> "SplatPreview":
        sample = splats.positions[::64] if len(splats.positions) else np.zeros((1, 3), np.float32)
        middle = np.median(sample, axis=0)
        unit = float(np.median(np.abs(sample - middle))) or 1.0
        rgba = np.column_stack([0.5 + SH_DC * splats.sh[:, 0], 1 / (1 + np.exp(-splats.opacity_logits))])
        return cls(
            splats.origin + middle,
            unit,
            ((splats.positions - middle) / unit).clip(-6e4, 6e4).astype(np.float16),
            _rounded((splats.log_scales - float(np.log(unit) + _SMALLEST)) * _PER_E),
            _rounded(127 + 127 * splats.quats_wxyz),
            _rounded(255 * rgba),
        )

    def unpack(self) -> Splats:
        rgba, quats = self.rgba / np.float32(255), self.quats_wxyz - np.float32(127)
        opacities = rgba[:, 3].clip(1e-3, 1 - 1e-3)
        return Splats(
            self.origin,
            self.positions.astype(np.float32) * np.float32(self.unit),
            (self.scales / _PER_E + np.log(self.unit) + _SMALLEST).astype(np.float32),
            quats / np.linalg.norm(quats, axis=1, keepdims=True),
            np.log(opacities / (1 - opacities)),
            ((rgba[:, None, :3] - 0.5) / SH_DC).astype(np.float32),
            np.zeros(len(rgba), bool),
        )


def _rounded(values: np.ndarray) -> Bytes:
    return (values + 0.5).clip(0, 255).astype(np.uint8)
