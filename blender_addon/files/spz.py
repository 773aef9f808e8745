"""Niantic's SPZ, version 3: gzip around a header and one run of bytes for each property."""

import gzip
import struct
from typing import BinaryIO

import numpy as np

from ..protocol.errors import FewviewError
from ..protocol.scene import Splats

Y_UP_FROM_Z_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])

_MAGIC, _VERSION = b"NGSP", 3
_LEAST_FRACTION_BITS, _MOST_FRACTION_BITS = 4, 20


def write_spz(file: BinaryIO, splats: Splats) -> None:
    """The splats must be Y-up already."""
    positions, (count, bands, _) = splats.origin + splats.positions, splats.sh.shape
    # Positions are fixed-point numbers of 24 bits, with as many after the point as the farthest leaves.
    bits = min(22 - int(np.log2(max(np.abs(positions).max(), 1) * 1.001)), _MOST_FRACTION_BITS)
    if bits < _LEAST_FRACTION_BITS or 2.0**-bits > 4 * np.exp(np.median(splats.log_scales.max(1))):
        raise FewviewError(
            "SPZ cannot hold such fine splats so far from the origin. Move them closer, or export a PLY."
        )
    runs = (
        np.round(positions * 2**bits).astype("<i4").view(np.uint8).reshape(-1, 4)[:, :3],
        _bytes(127.5 + 127.5 * np.tanh(splats.opacity_logits / 2)),
        _bytes(127.5 + 0.15 * 255 * splats.sh[:, 0]),
        _bytes(16 * (splats.log_scales + 10)),
        _smallest_three(splats.quats_wxyz[:, [1, 2, 3, 0]]),
        _bytes(128 + 128 * splats.sh[:, 1:]),
    )
    with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
        packed.write(struct.pack("<4sIIBBBB", _MAGIC, _VERSION, count, round(bands**0.5) - 1, bits, 0, 0))
        for run in runs:
            packed.write(run.tobytes())


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.round(values).clip(0, 255).astype(np.uint8)


def _smallest_three(xyzw: np.ndarray) -> np.ndarray:
    """Two bits name the largest component, which is made positive. Each other gets a sign and nine bits."""
    largest = np.abs(xyzw).argmax(1)[:, None]
    rest = (xyzw * np.sign(np.take_along_axis(xyzw, largest, 1)))[np.arange(4) != largest].reshape(-1, 3)
    fields = (rest < 0) << 9 | np.round(511 * 2**0.5 * np.abs(rest)).clip(0, 511).astype(np.int64)
    return (np.column_stack([largest, fields]) << (30, 20, 10, 0)).sum(1).astype("<u4")
