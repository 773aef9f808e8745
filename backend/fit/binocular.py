"""Depth from a stereo pair of which one half is a photo, and the other is rendered beside it."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from backend.depth.maps import DepthMap
from backend.priors.stereo import StereoMatcher
from backend.raster.render import render
from backend.splats.gaussians import Gaussians
from protocol.arrays import Bools, Bytes, Floats

_TARGET_DISPARITY = 0.05
"""Of the near part of the scene, as a share of the frame's width."""
_DARK = 30
_MIN_AGREEMENT = 0.5


@dataclass(frozen=True)
class StereoDepth:
    inverse_depth: Tensor  # (H, W), positive everywhere
    valid: Tensor  # (H, W), 0 or 1


def baseline_for(own: DepthMap) -> float:
    """Chosen from a target disparity, so that it suits any scene in any units."""
    camera, inverse_depths = own.view.camera, own.planes[0][own.confirmed if own.confirmed.any() else own.solid]
    return _TARGET_DISPARITY * camera.width / (camera.fx * float(np.percentile(inverse_depths[::7], 90)))


def valid_disparities(left: Floats, right: Floats, rgba: Bytes, tolerance: float) -> Bools:
    """Where the left image's disparity is positive and finite, off the background, and the right one's agrees."""
    sane = np.isfinite(left) & (left > 0)
    columns = np.rint(np.arange(left.shape[1]) - np.where(sane, left, 0)).astype(np.intp)
    with np.errstate(invalid="ignore"):
        agreed = (columns >= 0) & (np.abs(np.take_along_axis(right, columns.clip(0), 1) - left) <= tolerance)
    return sane & agreed & (rgba[..., 3] >= 128) & (rgba[..., :3].max(2) >= _DARK)


@torch.no_grad()
def stereo_depth(
    gaussians: Gaussians, own: DepthMap, matcher: StereoMatcher, tolerance: float, rightwards: bool = True
) -> StereoDepth:
    """`tolerance` is the most, in pixels, by which the two images' disparities may differ."""
    camera, baseline, device = own.view.camera, baseline_for(own), gaussians.positions.device
    moved = camera.world_from_camera.copy()
    moved[:3, 3] += camera.rotation[:, 0] * (baseline if rightwards else -baseline)
    rendered = render(gaussians, replace(camera, world_from_camera=moved)).rgb.clamp(0, 1).mul(255).round().byte()

    # In a mirror, a pair whose photo is on the right has it on the left.
    order = np.s_[:, :: 1 if rightwards else -1]
    rgba, other = own.view.rgba[order], rendered.permute(1, 2, 0).cpu().numpy()[order]
    photo = (rgba[..., :3] * (rgba[..., 3:] / np.float32(255))).astype(np.uint8)
    reach = 2 * _TARGET_DISPARITY * camera.width
    left, right = matcher(photo, other, reach), matcher(other[:, ::-1], photo[:, ::-1], reach)[:, ::-1]
    valid, disparity = valid_disparities(left, right, rgba, tolerance)[order], left[order]

    # A matcher that contradicts what several photos confirm is not believed anywhere else.
    checked = valid & own.confirmed
    agreeing = np.abs(disparity - own.planes[0] * (camera.fx * baseline))[checked] < 1
    valid = valid & (agreeing.sum() > _MIN_AGREEMENT * len(agreeing))
    inverse_depth = np.where(valid, disparity / (camera.fx * baseline), own.planes[0])
    return StereoDepth(*(torch.tensor(array, dtype=torch.float32, device=device) for array in (inverse_depth, valid)))
