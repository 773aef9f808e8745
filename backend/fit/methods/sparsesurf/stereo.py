"""SparseSurf's losses against the depth and normals of rendered stereo pairs."""

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from backend.fit.binocular import StereoDepth
from backend.fit.geometry import mean_in, normals_of
from backend.fit.methods.sparsesurf.planes import Planes


def stereo_loss(planes: Planes, prior: StereoDepth, unit: float) -> Tensor:
    """L1 on depth in that unit, 1 - cos on both rendered normals, and their smoothness where the prior's are smooth."""
    depth, valid = 1 / prior.inverse_depth, prior.valid * planes.shown
    normals = normals_of(depth, planes.camera)
    surrounded = 1 - max_pool2d(1 - valid[None], 3, 1, 1)[0]  # a normal needs its neighbours' depths
    turned = 2 - (planes.normals * normals).sum(0) - (planes.depth_normals * normals).sum(0)
    roughness = sum(smoothness(rendered, normals) for rendered in (planes.normals, planes.depth_normals))
    return mean_in((planes.depth - depth).abs(), valid) / unit + mean_in(turned, surrounded) + roughness


def smoothness(normals: Tensor, guide: Tensor) -> Tensor:
    """First differences of `normals` (3, H, W), which count for less across the edges of `guide`."""
    across, down = (
        (normals.diff(dim=axis).abs() * torch.exp(-guide.diff(dim=axis).abs().mean(0))).mean() for axis in (2, 1)
    )
    return across + down


def normal_consistency(planes: Planes) -> Tensor:
    """The splats' normals should be those of the depth that they give."""
    return ((1 - (planes.normals * planes.depth_normals).sum(0)) * planes.shown)[1:-1, 1:-1].mean()
