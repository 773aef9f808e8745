"""The fit loop that every method shares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from backend.fit.adam import Optimiser, Rates
from backend.fit.part import Part, Step
from backend.fit.photometric import photometric_loss
from backend.raster.render import Rendering, render
from backend.splats.gaussians import Gaussians
from backend.views.view import View


@dataclass(frozen=True)
class Schedule:
    steps: int
    rates: Rates
    position_decay: float
    """The positions' rate falls to this share of itself over the fit."""
    parts: tuple[Part, ...]


def fit(start: Gaussians, views: list[View], schedule: Schedule, pixel_size: float, seed: int) -> Iterator[Gaussians]:
    """Yields the splats after each step, on the device that `start` is on. The next step changes them in place."""
    device = start.positions.device
    optimiser, random = Optimiser(start), torch.Generator(device).manual_seed(seed)
    targets = [_Target(view, device) for view in views]
    for index in range(schedule.steps):
        target, gaussians = targets[index % len(targets)], optimiser.gaussians
        opacities = gaussians.opacity_logits.sigmoid()
        opacities.retain_grad()
        step = Step(index + 1, schedule.steps, target.camera, optimiser, opacities, pixel_size, random)
        for part in schedule.parts:
            opacities = part.draw_with(opacities, step)

        target.loss(render(gaussians, target.camera, opacities=opacities), random).backward()

        with torch.no_grad():
            for part in schedule.parts:
                part.after_backward(step)
            slowing = schedule.position_decay ** (index / schedule.steps)
            optimiser.step(replace(schedule.rates, positions=schedule.rates.positions * slowing), pixel_size)
            gaussians.rgb.clamp_(min=0)  # below zero a colour would get no gradient, and never come back
            for part in schedule.parts:
                part.after_update(step)
        yield optimiser.gaussians


class _Target:
    def __init__(self, view: View, device: torch.device) -> None:
        rgba = torch.tensor(view.rgba, device=device).permute(2, 0, 1).contiguous() / 255
        self.camera, self._rgb = view.camera, rgba[:3] * rgba[3:]
        self._clear = 1 - rgba[3:] if rgba[3].min() < 1 else None

    def loss(self, rendering: Rendering, random: torch.Generator) -> Tensor:
        """Over a new background colour each time, which only opacity can hide: dark things must not be holes."""
        background = torch.rand(3, 1, 1, generator=random, device=self._rgb.device)
        target = self._rgb if self._clear is None else torch.addcmul(self._rgb, self._clear, background)
        return photometric_loss(rendering.over(background), target)
