"""Poses from matches of which many may be wrong, by COLMAP's RANSAC estimators."""

from typing import Any

import cv2
import numpy as np
import pycolmap

from backend.cameras.model import Optics, Pose
from protocol.arrays import Bools, Doubles

pycolmap.logging.minloglevel = pycolmap.logging.FATAL.value


def _ransac(tolerance: float, seed: int, trials: int = 3000) -> Any:
    return pycolmap.RANSACOptions(
        max_error=tolerance,
        min_num_trials=trials // 6,
        max_num_trials=trials,
        confidence=0.999,
        random_seed=seed % 2**31,
    )


def _pinhole(focal: float) -> Any:
    return pycolmap.Camera(model="SIMPLE_PINHOLE", width=1, height=1, params=[focal, 0, 0])


def _pose(camera_from_world: Any) -> Pose:
    matrix = camera_from_world.inverse().matrix()
    return Pose(matrix[:, :3], matrix[:, 3])


def epipolar_inliers(a: Doubles, b: Doubles, seed: int) -> tuple[Doubles, Bools]:
    """The fundamental matrix, which needs no lens, and the matches that fit it."""
    found = pycolmap.estimate_fundamental_matrix(a, b, _ransac(1.5, seed))
    return (found["F"], found["inlier_mask"]) if found else (np.zeros((3, 3)), np.zeros(len(a), bool))


def plane_inliers(a: Doubles, b: Doubles, tolerance: float, seed: int) -> tuple[Doubles, Bools]:
    """The homography that fits most matches, and those."""
    found = pycolmap.estimate_homography_matrix(a, b, _ransac(tolerance, seed, 200))
    return (found["H"], found["inlier_mask"]) if found else (np.eye(3), np.zeros(len(a), bool))


def relative_poses(first: Optics, a: Doubles, second: Optics, b: Doubles, seed: int) -> list[Pose]:
    """Of the second camera in the first one's frame, at distance 1. Matches on one plane allow two."""
    focal, a, b = float(second.focal[0]), first.rays(a), second.rays(b)
    camera = _pinhole(focal)
    found = len(a) >= 15 and pycolmap.estimate_relative_pose(
        camera, a[:, :2] * focal, camera, b[:, :2] * focal, _ransac(1.5, seed)
    )
    if not found:
        return []
    poses = [_pose(found["cam2_from_cam1"])]
    homography, on_plane = plane_inliers(a[:, :2], b[:, :2], 2 / focal, seed)
    if on_plane.sum() > 0.6 * found["num_inliers"]:
        homography = homography * np.sign(np.median(a[on_plane] @ homography[2]))
        for rotation, shift, normal in zip(*cv2.decomposeHomographyMat(homography, np.eye(3))[1:], strict=True):
            if (a[on_plane] @ normal > 0).mean() > 0.95:
                centre = -rotation.T @ shift[:, 0] / np.linalg.norm(shift)
                poses.append(Pose(np.asarray(rotation.T, float), centre))
    return poses


def absolute_pose(optics: Optics, pixels: Doubles, points: Doubles, zoom: bool, seed: int) -> tuple[Pose, float] | None:
    """And the factor on the focal length, which is 1 unless it may `zoom`."""
    focal = float(optics.focal[0])
    options = pycolmap.AbsolutePoseEstimationOptions(estimate_focal_length=zoom, ransac=_ransac(5, seed))
    camera, refinement = _pinhole(focal), pycolmap.AbsolutePoseRefinementOptions(refine_focal_length=zoom)
    pixels = optics.rays(pixels)[:, :2] * focal
    found = pycolmap.estimate_and_refine_absolute_pose(pixels, points, camera, options, refinement)
    factor = camera.focal_length / focal
    return (_pose(found["cam_from_world"]), factor) if found and 0.1 < factor < 10 else None
