"""Applies a transform to splats: to their positions, their covariances and their view-dependent colour."""

from dataclasses import replace

import numpy as np

from ..protocol.scene import Splats
from .harmonics import basis

_LEAST_SCALE = 1e-20


def transformed(splats: Splats, matrix: np.ndarray) -> Splats:
    """Exact for any turn, mirror and even scale. Under an uneven one, colour is the best fit of the same degree."""
    linear = matrix[:3, :3].astype(np.float64)
    axes, log_scales = linear @ _matrices(splats.quats_wxyz), splats.log_scales
    stretches = np.linalg.svd(linear, compute_uv=False)
    if stretches[0] < (1 + 1e-5) * stretches[2]:
        axes, log_scales = axes / stretches[1], log_scales + np.log(stretches[1])
    else:
        axes, scales, _ = np.linalg.svd(axes * np.exp(log_scales.astype(np.float64))[:, None])
        log_scales = np.log(np.maximum(scales, _LEAST_SCALE))
    axes *= np.sign(np.linalg.det(axes))[:, None, None]  # an ellipsoid is its own mirror image
    return replace(
        splats,
        origin=linear @ splats.origin + matrix[:3, 3],
        positions=(splats.positions @ linear.T).astype(np.float32),
        log_scales=log_scales.astype(np.float32),
        quats_wxyz=_quaternions(axes).astype(np.float32),
        sh=_turned_harmonics(linear, splats.sh.shape[1]).astype(np.float32) @ splats.sh,
    )


def _turned_harmonics(linear: np.ndarray, count: int) -> np.ndarray:
    """(count, count): takes coefficients to those that show the same colours along the moved directions."""
    after = np.random.default_rng(0).normal(size=(512, 3))
    before = after @ np.linalg.pinv(linear).T
    old, new = (
        np.column_stack([np.full(len(each), 0.5 / np.pi**0.5), basis(each / np.linalg.norm(each, axis=1)[:, None])])
        for each in (before, after)
    )
    return np.linalg.lstsq(new[:, :count], old[:, :count], rcond=None)[0]


def _matrices(quats_wxyz: np.ndarray) -> np.ndarray:
    w, v = quats_wxyz[:, None, :1].astype(np.float64), quats_wxyz[:, None, 1:].astype(np.float64)
    twice = 2 * np.cross(v, np.eye(3))
    return (np.eye(3) + w * twice + np.cross(v, twice)).transpose(0, 2, 1)


def _quaternions(m: np.ndarray) -> np.ndarray:
    """The outer product of a quaternion with itself is linear in its matrix. Its largest row loses the least."""
    outer, trace = np.empty((len(m), 4, 4)), np.trace(m, axis1=1, axis2=2)
    outer[:, 0, 0] = 1 + trace
    outer[:, 0, 1:] = outer[:, 1:, 0] = m[:, (2, 0, 1), (1, 2, 0)] - m[:, (1, 2, 0), (2, 0, 1)]
    outer[:, 1:, 1:] = m + m.transpose(0, 2, 1) + (1 - trace)[:, None, None] * np.eye(3)
    rows = outer[np.arange(len(m)), outer.diagonal(axis1=1, axis2=2).argmax(1)]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
