"""Regularisers that act on opacity."""

from dataclasses import dataclass
from math import log

import torch
from torch import Tensor

from backend.fit.part import Drawn, Part, Step


@dataclass(frozen=True)
class Dropout(Part):
    """Hides a random share of the splats in each step and makes the rest more opaque (DropGaussian).

    No splat can then rely on a neighbour to cancel its error, which would show from any other angle.
    """

    rate: float

    def draw_with(self, opacities: Tensor, step: Step) -> Tensor:
        draws = torch.rand(opacities.shape, generator=step.random, device=opacities.device)
        return opacities * draws.ge_(self.rate).div_(1 - self.rate)


@dataclass(frozen=True)
class StandAlone(Part):
    """Hides the backdrop in a quarter of the steps, and charges for the light that then gets through.

    Else the other splats would lean on it, and be see-through without it.
    """

    solid: list[Tensor]
    """For each view, (H, W): where its photo shows something."""
    weight: float = 0.15

    def draw_with(self, opacities: Tensor, step: Step) -> Tensor:
        return opacities * ~step.gaussians.backdrop if self._hides(step) else opacities

    def loss(self, drawn: Drawn, step: Step) -> Tensor | None:
        return self.weight * ((1 - drawn.alpha[0]) * self.solid[step.view]).mean() if self._hides(step) else None

    @staticmethod
    def _hides(step: Step) -> bool:
        return step.number * 0.618034 % 1 < 0.25  # the golden ratio never falls into step with the views


@dataclass(frozen=True)
class OpacityDecay(Part):
    """Fades splats in each step, and most where the loss cares least (StereoGS).

    Opacity is multiplied by 1 - (1 - rate) exp(-g / 2), where g is the size of its gradient over the mean.
    Splats that the step did not draw are left alone, or all that other views need would fade too.
    """

    rate: float
    since: int = 0

    def after_update(self, step: Step) -> None:
        if step.number < self.since:
            return
        assert step.opacities.grad is not None
        need, logits = step.opacities.grad.abs(), step.optimiser.gaussians.opacity_logits
        fading = (need * (-0.5 / need.mean().clamp(min=1e-30))).clamp_(min=-30).exp_().mul_(need.sign())
        opacities = logits.sigmoid()
        torch.logit(opacities.addcmul_(opacities, fading, value=self.rate - 1), eps=1e-6, out=logits)


@dataclass(frozen=True)
class OpacityReset(Part):
    """Now and then makes every splat faint, so that those which are not needed stay so (3DGS)."""

    every: int
    until: float = 1.0
    """As a share of the fit."""

    def after_update(self, step: Step) -> None:
        if step.number % self.every == 0 and step.number < self.until * step.count:
            step.optimiser.gaussians.opacity_logits.clamp_(max=log(0.01 / 0.99))
