"""CoherentGS's losses on the rendered picture and depth."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from backend.fit.part import Drawn, Part, Step

_PYRAMID = 1 / 4, 1 / 8, 1 / 16, 1 / 32
_FIRST_SHARE = 0.35


class PyramidL1(Part):
    """The coarser levels of the L1 pyramid. The finest is in the photometric loss."""

    def loss(self, drawn: Drawn, step: Step) -> Tensor:
        error, losses = drawn.picture - drawn.target, []
        for weight in _PYRAMID:
            error = avg_pool2d(error, 2, ceil_mode=True)
            losses.append(0.8 * weight * error.abs().mean())
        return torch.stack(losses).sum()


@dataclass(frozen=True)
class TotalVariation(Part):
    """On q = 1 / (1 + depth): at first partly over the whole picture, and at last only within each depth layer."""

    layers: list[Tensor]
    """For each view, (H, W)."""
    unit: float
    weight: float = 5.0

    def channels(self, step: Step) -> dict[str, Tensor]:
        return {"depth": step.depths() / self.unit}

    def loss(self, drawn: Drawn, step: Step) -> Tensor:
        q, layers = 1 / (1 + drawn.maps["depth"][0] / drawn.alpha[0].clamp(min=1e-3)), self.layers[step.view]
        covered, share = drawn.alpha[0] > 0.5, _FIRST_SHARE + (1 - _FIRST_SHARE) * step.number / step.count
        total = q.new_zeros(())
        for axis in (0, 1):
            # A cut-out's outline is no step in depth.
            both = covered.narrow(axis, 0, q.shape[axis] - 1) & covered.narrow(axis, 1, q.shape[axis] - 1)
            weights = torch.where(layers.diff(dim=axis) == 0, 1.0, 1 - share) * both
            total = total + (q.diff(dim=axis).abs() * weights).mean()
        return self.weight * total


@dataclass(frozen=True)
class Multisampling(Part):
    """Takes more samples in each pixel, so that splats grow to cover it, and leave no gaps from other angles."""

    since: int
    most: int

    def samples(self, step: Step) -> int:
        return 1 + step.visit % self.most if step.number > self.since else 1
