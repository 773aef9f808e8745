"""Keeps splats from growing without bound."""

from dataclasses import dataclass, field
from math import inf

import torch
from torch import Tensor

from backend.fit.part import Part, Step
from protocol.camera import Camera

MAX_SHARE = 0.04
"""The largest sigma, as a share of the nearest camera's frame at that distance."""


@dataclass
class SizeLimit(Part):
    """Left alone, a few splats grow far larger than the scene, since a sheet behind everything plugs every gap.

    No photo shows them, but from anywhere else they are a fog. The backdrop is meant to be coarse, and may grow.
    """

    cameras: list[Camera]
    _limits: tuple[Tensor, Tensor] | None = field(default=None, init=False)
    """The positions that they are for, and the limits (N, 1) on log scales. Splats move too little to change them."""

    def after_update(self, step: Step) -> None:
        gaussians = step.optimiser.gaussians
        if not self._limits or self._limits[0] is not gaussians.positions:
            positions = gaussians.positions
            frames = [
                (positions - positions.new_tensor(camera.centre)).norm(dim=1)
                * ((camera.width * camera.height) ** 0.5 / camera.focal)
                for camera in self.cameras
            ]
            limits = (MAX_SHARE * torch.stack(frames).amin(0)).log().masked_fill(gaussians.backdrop, inf)
            self._limits = positions, limits[:, None]
        gaussians.log_scales.clamp_(max=self._limits[1])
