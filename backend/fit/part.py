"""What a representation, a regulariser or a densifier sees of the fit."""

from dataclasses import dataclass

import torch
from torch import Tensor

from backend.fit.adam import Optimiser
from backend.splats.gaussians import Gaussians
from protocol.camera import Camera


@dataclass(frozen=True)
class Step:
    number: int
    """From 1 to `count`."""
    count: int
    view: int
    camera: Camera
    optimiser: Optimiser
    gaussians: Gaussians
    """What is drawn: the optimiser's splats as the parts have shaped them."""
    opacities: Tensor
    """Theirs, before any part changes them. After the backward pass, `.grad` holds their gradient."""
    pixel_size: float
    """The width of a pixel at the scene's typical depth."""
    random: torch.Generator

    @property
    def visit(self) -> int:
        """A number that differs each time this view comes round, for choices that the host makes."""
        return (self.number * 2654435761 % 2**32) >> 8

    def depths(self) -> Tensor:
        """(N, 1): of the splats' centres, along the camera's axis."""
        row = self.gaussians.positions.new_tensor(self.camera.camera_from_world[2])
        return self.gaussians.positions @ row[:3, None] + row[3]


@dataclass(frozen=True)
class Drawn:
    """One step's render, at the size of its view."""

    picture: Tensor  # (3, H, W), over the step's background
    target: Tensor  # (3, H, W), the photo over the same
    alpha: Tensor  # (1, H, W)
    maps: dict[str, Tensor]
    """The parts' channels, each (C, H, W) and premultiplied by alpha."""


class Part:
    """Hooks, in the order in which each step calls them. A part lives for one fit, and may keep state."""

    def shape(self, gaussians: Gaussians, number: int) -> Gaussians:
        """The splats that the optimiser's stand for in that step. Previews and the result are shaped too."""
        return gaussians

    def draw_with(self, opacities: Tensor, step: Step) -> Tensor:
        """The opacities to render in this step."""
        return opacities

    def channels(self, step: Step) -> dict[str, Tensor]:
        """Values (N, C) to blend along with the colours."""
        return {}

    def samples(self, step: Step) -> int:
        """How many samples to take along each side of a pixel."""
        return 1

    def loss(self, drawn: Drawn, step: Step) -> Tensor | None:
        """Added to the photometric loss."""
        return None

    def after_backward(self, step: Step) -> None:
        """Gradients are ready, and the splats have not moved yet."""

    def after_update(self, step: Step) -> None:
        """The splats have moved. A part that adds or removes some comes last in its recipe."""
