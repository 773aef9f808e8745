"""Poses from matches of which many may be wrong, by OpenCV's RANSAC estimators.

COLMAP's would serve as well, but pycolmap has no wheels for Linux on ARM, and on macOS it brings a second OpenMP
runtime, which aborts a process that has torch's.
"""

import cv2
import numpy as np

from backend.cameras.model import Optics, Pose
from protocol.arrays import Bools, Doubles

_UNIT, _STRAIGHT = np.eye(3), np.zeros(4)
_ZOOMS = 1.25 ** np.arange(-7, 8)
"""Near enough to each other for the adjuster to find what lies between."""


def _ransac(tolerance: float, seed: int, trials: int = 3000) -> cv2.UsacParams:
    options = cv2.UsacParams()
    options.threshold, options.maxIterations, options.confidence = tolerance, trials, 1 - 1e-9
    options.loIterations, options.loSampleSize, options.randomGeneratorState = 10, 30, seed % 2**31
    return options


def _pose(rotation: np.ndarray, shift: np.ndarray) -> Pose:
    """From camera_from_world."""
    return Pose(np.asarray(rotation.T, float), -rotation.T @ shift[:, 0])


def _with_inliers(found: tuple[np.ndarray | None, np.ndarray], count: int) -> tuple[Doubles, Bools]:
    matrix, mask = found
    return (_UNIT, np.zeros(count, bool)) if matrix is None else (matrix, mask.ravel() > 0)


def epipolar_inliers(a: Doubles, b: Doubles, seed: int) -> tuple[Doubles, Bools]:
    """The fundamental matrix, which needs no lens, and the matches that fit it."""
    return _with_inliers(cv2.findFundamentalMat(a, b, _ransac(1.5, seed)), len(a))


def plane_inliers(a: Doubles, b: Doubles, tolerance: float, seed: int) -> tuple[Doubles, Bools]:
    """The homography that fits most matches, and those."""
    return _with_inliers(cv2.findHomography(a, b, _ransac(tolerance, seed, 200)), len(a))


def relative_poses(first: Optics, a: Doubles, second: Optics, b: Doubles, seed: int) -> list[Pose]:
    """Of the second camera in the first one's frame, at distance 1. Matches on one plane allow two."""
    if len(a) < 15:
        return []
    pixel, rays = 1 / float(second.focal[0]), first.rays(a)
    a, b = rays[:, :2].copy(), second.rays(b)[:, :2].copy()
    found = cv2.findEssentialMat(a, b, _UNIT, _UNIT, _STRAIGHT, _STRAIGHT, _ransac(1.5 * pixel, seed))
    essential, fitting = _with_inliers(found, len(a))
    if not fitting.any():
        return []
    poses = [_pose(*cv2.recoverPose(essential, a[fitting], b[fitting], _UNIT, distanceThresh=1e6)[1:3])]
    homography, on_plane = plane_inliers(a, b, 2 * pixel, seed)
    if on_plane.sum() > 0.6 * fitting.sum():
        homography = homography * np.sign(np.median(rays[on_plane] @ homography[2]))
        for rotation, shift, normal in zip(*cv2.decomposeHomographyMat(homography, _UNIT)[1:], strict=True):
            if (rays[on_plane] @ normal > 0).mean() > 0.95:
                poses.append(_pose(rotation, shift / np.linalg.norm(shift)))
    return poses


def absolute_pose(optics: Optics, pixels: Doubles, points: Doubles, zoom: bool, seed: int) -> tuple[Pose, float] | None:
    """And the factor on the focal length, which is 1 unless it may `zoom`."""
    focal, best, most = float(optics.focal[0]), None, 0.0
    pixels = optics.rays(pixels)[:, :2] * focal
    for factor in _ZOOMS.tolist() if zoom else [1.0]:
        lens = np.diag([focal * factor, focal * factor, 1])
        found, _, turn, shift, fitting = cv2.solvePnPRansac(points, pixels, lens, _STRAIGHT, params=_ransac(5, seed))
        if found and len(rows := np.asarray(fitting, int).ravel()) >= 4:
            turn, shift = cv2.solvePnPRefineLM(points[rows], pixels[rows], lens, _STRAIGHT, turn, shift)
            misses = cv2.projectPoints(points, turn, shift, lens, _STRAIGHT)[0].reshape(-1, 2) - pixels
            if (fit := float(np.maximum(1 - np.linalg.norm(misses, axis=1) / 5, 0).sum())) > most:
                best, most = (_pose(cv2.Rodrigues(turn)[0], shift), factor), fit
    return best
