"""Test-time adaptation: a view's depth prior is bent to fit its sparse points and what the memory holds."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from backend.depth.maps import DepthMap
from backend.fit.learned_depth import informed
from backend.fit.methods.stratosplat.memory import LayeredDepth
from backend.fit.recipe import Task

_GUIDE_WEIGHT = 0.1
_VISIBLE = 0.1
"""A remembered point that is off by more than this share of the depth belongs to another surface."""
_SHRINK = 4
_KNOT_PIXELS = 32
_STEPS = 40


@dataclass(frozen=True)
class Anchors:
    """Depths (h, w) over the whole frame, each 0 where there is none."""

    sparse: Tensor
    guide: Tensor

    def loss(self, depth: Tensor) -> Tensor:
        """Σ |D - d_sparse| + 0.1 Σ |D - D_guide|, for a depth map of any size."""
        depth = interpolate(depth[None, None], self.sparse.shape, mode="bilinear")[0, 0]
        on_points, on_guide = (((depth - known).abs() * (known > 0)).sum() for known in (self.sparse, self.guide))
        return on_points + _GUIDE_WEIGHT * on_guide


def adapted(own: DepthMap, memory: LayeredDepth | None, task: Task) -> DepthMap:
    """Confirmed pixels stay as they are."""
    camera = own.view.camera
    small = camera.resized(max(camera.width // _SHRINK, 1), max(camera.height // _SHRINK, 1))
    depth = 1 / own.planes_at(small.width, small.height)[0].clip(min=own.planes[0].min())
    rows, columns = ((axis * _SHRINK).astype(int) for axis in small.pixel_centres()[::-1])
    guide = memory.guide(small) if memory else np.zeros_like(depth)
    arrays = depth, depth * own.confirmed[rows, columns], np.where(np.abs(guide / depth - 1) < _VISIBLE, guide, 0)
    prior, *known = (torch.tensor(array, device=task.device) for array in arrays)
    anchors = Anchors(*known)

    if diffusion := task.providers.diffusion:
        steps, side = (50, 768) if task.settings.published_schedule else (10, 384)
        reach = float(np.percentile(depth, 2)), float(np.percentile(depth, 98))
        denoised = diffusion(own.view.rgba[..., :3], anchors.loss, reach, steps, side, task.settings.seed)
        return informed(own, np.reciprocal(denoised), task.maps)
    factor = interpolate(_bend(prior, anchors), own.solid.shape, mode="bilinear")[0, 0].exp().cpu().numpy()
    return replace(own, planes=(own.planes / np.where(own.confirmed, 1, factor)).astype(np.float32))


def _bend(prior: Tensor, anchors: Anchors) -> Tensor:
    """(1, 1, h, w): the log of a smooth factor on depth. Without a diffusion model it stands in for the latent."""
    knots = prior.new_zeros(1, 1, *(side * _SHRINK // _KNOT_PIXELS + 2 for side in prior.shape), requires_grad=True)
    optimiser = torch.optim.Adam([knots])
    for step in range(_STEPS):
        optimiser.param_groups[0]["lr"] = 4e-3 * (1 - step / _STEPS)
        optimiser.zero_grad()
        anchors.loss(prior * interpolate(knots, prior.shape, mode="bilinear")[0, 0].exp()).backward()
        optimiser.step()
    return knots.detach()
