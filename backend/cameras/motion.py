"""Tells when two photos match, but not because a camera moved through a still scene."""

from enum import Enum, auto

import numpy as np

from backend.cameras.estimators import epipolar_inliers, plane_inliers
from backend.cameras.model import Optics, squares
from protocol.arrays import Doubles


class Motion(Enum):
    MOVED = auto()
    TURNED = auto()
    """On the spot, or zoomed: nothing shifts against anything else."""
    TURNTABLE = auto()
    """The subject moved, and its surroundings did not."""


def motion_between(first: Optics, a: Doubles, second: Optics, b: Doubles, seed: int) -> Motion:
    still = squares(a - b) < 0.7**2
    if still.mean() > 0.2 and (squares(a - b) > 3**2).sum() >= 60:
        # What is far away also stands still when a camera slides sideways, but it keeps to the same epipolar lines.
        fundamental, fitting = epipolar_inliers(a[~still], b[~still], seed)
        lines = a[still] @ fundamental[:, :2].T + fundamental[:, 2]
        misses = np.abs((lines[:, :2] * b[still]).sum(1) + lines[:, 2]) / (np.hypot(*lines.T[:2]) + 1e-30)
        if fitting.mean() > 0.5 and np.percentile(misses, 75) > 2:
            return Motion.TURNTABLE
    # The tolerance allows for lens distortion, and for a hand that does not turn about the lens.
    homography, flat = plane_inliers(a - first.middle, b - second.middle, first.start.width / 250, seed)
    return Motion.TURNED if flat.mean() > 0.9 and _is_turn(homography, first, second) else Motion.MOVED


def _is_turn(homography: Doubles, first: Optics, second: Optics) -> bool:
    """Whether some plausible focal lengths make it a rotation. Otherwise it is a flat subject from two places."""
    focals = [optics.focal[0] * np.exp(optics.doubts[0] * np.linspace(-2, 2, 120)) for optics in (first, second)]
    a, b = (np.column_stack([focal, focal, np.ones(120)]) for focal in focals)
    stretches = np.linalg.svd(homography * a[:, None, None] / b[:, :, None], compute_uv=False)
    return bool((stretches[..., 0] / stretches[..., 2]).min() < 1.025)
