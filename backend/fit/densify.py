"""Adaptive density control, from Kerbl et al., "3D Gaussian Splatting" (2023)."""

from dataclasses import dataclass, field
from math import log

import torch
from torch import Tensor

from backend.fit.part import Part, Step


@dataclass
class Densify(Part):
    """Copies small splats and splits large ones where the loss keeps pulling at them, and removes faded ones."""

    every: int = 100
    since: int = 0
    until: float = 0.6
    """The share of the fit after which the splats are left to settle."""
    threshold: float = 2e-4
    """The mean pull across the screen, with the frame running from -1 to 1."""
    split_pixels: float = 3.0
    min_opacity: float = 0.005
    max_count: int = 1_000_000
    _pull: Tensor | None = field(default=None, init=False)
    """(N, 2): the sum of the pulls since the last round, and how many there were."""

    def after_backward(self, step: Step) -> None:
        positions, camera = step.optimiser.gaussians.positions, step.camera
        assert positions.grad is not None
        axes = positions.new_tensor(camera.rotation)
        depth = (positions - positions.new_tensor(camera.centre)) @ axes[:, 2]
        half_frame = positions.new_tensor([camera.width / camera.fx, camera.height / camera.fy]) / 2
        pull = (positions.grad @ axes[:, :2] * half_frame).norm(dim=1) * depth.abs()
        latest = torch.stack([pull, pull.sign()], 1)
        self._pull = latest if self._pull is None else self._pull + latest

    def after_update(self, step: Step) -> None:
        if step.number % self.every or not self.since <= step.number <= self.until * step.count or self._pull is None:
            return
        gaussians, pull = step.optimiser.gaussians, self._pull[:, 0] / self._pull[:, 1].clamp(min=1)
        alive = gaussians.opacity_logits.sigmoid() > self.min_opacity
        pull = pull * (alive & ~gaussians.backdrop)
        room = min(max(self.max_count - int(alive.sum()), 0), int((pull > self.threshold).sum()))
        growing = torch.zeros_like(alive).index_fill_(0, pull.topk(room).indices, True)
        splitting = growing & (gaussians.log_scales.amax(1) > log(self.split_pixels * step.pixel_size))

        halves = gaussians.select(splitting.nonzero()[:, 0].repeat(2))
        jitter = torch.randn(halves.positions.shape, generator=step.random, device=halves.positions.device)
        halves.positions += halves.rotate(jitter * halves.log_scales.exp())
        halves.log_scales -= log(1.6)
        step.optimiser.replace(alive & ~splitting, gaussians.select(growing & ~splitting).joined(halves))
        self._pull = None
