"""Splats that lie flat on a depth map's surface."""

import numpy as np
import torch

from backend.depth.maps import DepthMap
from backend.splats.gaussians import Gaussians

_THICKNESS = 0.3
_MAX_STRETCH = 2.5


def discs(
    depth_map: DepthMap, rows: np.ndarray, columns: np.ndarray, sigma: float, opacity_logit: float, backdrop: bool
) -> Gaussians:
    """One for each of those pixels, in its colour, looking round and `sigma` pixels wide from its own camera."""
    camera = depth_map.view.camera
    points, normals = depth_map.points(rows, columns), depth_map.normals(rows, columns)
    rays = points - camera.centre.astype(np.float32)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    stretch = 1 / np.maximum(np.abs((normals * rays).sum(1)), 1 / _MAX_STRETCH)
    sizes = sigma / (depth_map.planes[0, rows, columns] * camera.focal)
    arrays = (
        points,
        _quaternions(normals, rays),
        np.log(np.stack([sizes * stretch, sizes, sizes * _THICKNESS], 1)),
        np.full(len(points), opacity_logit),
        depth_map.view.rgba[rows, columns, :3] / 255,
        np.zeros((len(points), 0, 3)),
    )
    positions, quats, log_scales, logits, rgb, sh_rest = (torch.tensor(array, dtype=torch.float32) for array in arrays)
    return Gaussians(positions, quats, log_scales, logits, rgb, sh_rest, torch.full((len(points),), backdrop))


def _quaternions(normals: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Rotations that put z along the normal and x along the ray's shadow on the surface, as z-y-z Euler angles."""
    heading, tilt = np.arctan2(normals[:, 1], normals[:, 0]), np.arccos(normals[:, 2].clip(-1, 1))
    outward = rays[:, 0] * np.cos(heading) + rays[:, 1] * np.sin(heading)
    sideways = rays[:, 1] * np.cos(heading) - rays[:, 0] * np.sin(heading)
    spin = np.arctan2(sideways, outward * np.cos(tilt) - rays[:, 2] * np.sin(tilt))
    plus, minus, cos, sin = (heading + spin) / 2, (spin - heading) / 2, np.cos(tilt / 2), np.sin(tilt / 2)
    return np.stack([cos * np.cos(plus), sin * np.sin(minus), sin * np.cos(minus), cos * np.sin(plus)], 1)
