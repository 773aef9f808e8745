"""The fit loop that every method shares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from backend.fit.adam import Optimiser, Rates
from backend.fit.part import Drawn, Part, Step
from backend.fit.photometric import photometric_loss
from backend.raster.render import render
from backend.splats.gaussians import Gaussians
from backend.views.view import View


@dataclass(frozen=True)
class Schedule:
    steps: int
    rates: Rates
    position_decay: float
    """The positions' rate falls to this share of itself over the fit."""
    parts: tuple[Part, ...]


class Fit:
    """Runs on the device that `start` is on."""

    def __init__(self, start: Gaussians, views: list[View], schedule: Schedule, pixel_size: float, seed: int) -> None:
        device = start.positions.device
        self._optimiser, self._random = Optimiser(start), torch.Generator(device).manual_seed(seed)
        self._targets = [_Target(view, device) for view in views]
        self._schedule, self._pixel_size, self._number = schedule, pixel_size, 0

    def steps(self) -> Iterator[float]:
        """Yields the share that is done after each step."""
        while self._number < self._schedule.steps:
            self._number += 1
            self._step()
            yield self._number / self._schedule.steps

    @torch.no_grad()
    def splats(self) -> Gaussians:
        """Plain splats, whatever the representation. The next step may change them in place."""
        return self._shaped().map(Tensor.detach)

    def _shaped(self) -> Gaussians:
        gaussians = self._optimiser.gaussians
        for part in self._schedule.parts:
            gaussians = part.shape(gaussians, self._number)
        return gaussians

    def _step(self) -> None:
        schedule, optimiser, number, gaussians = self._schedule, self._optimiser, self._number, self._shaped()
        view, opacities = (number - 1) % len(self._targets), gaussians.opacity_logits.sigmoid()
        opacities.retain_grad()
        camera, pixel_size = self._targets[view].camera, self._pixel_size
        step = Step(number, schedule.steps, view, camera, optimiser, gaussians, opacities, pixel_size, self._random)

        drawn = self._draw(step)
        losses = [loss for part in schedule.parts if (loss := part.loss(drawn, step)) is not None]
        sum(losses, photometric_loss(drawn.picture, drawn.target)).backward()

        with torch.no_grad():
            for part in schedule.parts:
                part.after_backward(step)
            slowing = schedule.position_decay ** ((number - 1) / schedule.steps)
            optimiser.step(replace(schedule.rates, positions=schedule.rates.positions * slowing), pixel_size)
            optimiser.gaussians.rgb.clamp_(min=0)  # below zero a colour would get no gradient, and never come back
            for part in schedule.parts:
                part.after_update(step)

    def _draw(self, step: Step) -> Drawn:
        opacities, camera, channels, samples = step.opacities, step.camera, dict[str, Tensor](), 1
        for part in self._schedule.parts:
            opacities = part.draw_with(opacities, step)
            channels |= part.channels(step)
            samples = max(samples, part.samples(step))
        features = torch.cat(list(channels.values()), 1) if channels else None
        camera = camera.resized(samples * camera.width, samples * camera.height)
        rendering = render(step.gaussians, camera, opacities=opacities, features=features)

        # A new background colour each time, which only opacity can hide: dark things must not be holes.
        background = torch.rand(3, 1, 1, generator=self._random, device=opacities.device)
        images = [rendering.over(background), rendering.alpha]
        if rendering.features is not None:
            images += rendering.features.split([values.shape[1] for values in channels.values()])
        picture, alpha, *maps = (avg_pool2d(image, samples) if samples > 1 else image for image in images)
        return Drawn(picture, self._targets[step.view].over(background), alpha, dict(zip(channels, maps, strict=True)))


class _Target:
    def __init__(self, view: View, device: torch.device) -> None:
        rgba = torch.tensor(view.rgba, device=device).permute(2, 0, 1).contiguous() / 255
        self.camera, self._rgb = view.camera, rgba[:3] * rgba[3:]
        self._clear = 1 - rgba[3:] if view.rgba[..., 3].min() < 255 else None

    def over(self, background: Tensor) -> Tensor:
        return self._rgb if self._clear is None else torch.addcmul(self._rgb, self._clear, background)
