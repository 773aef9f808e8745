"""What a regulariser or a densifier sees of the fit."""

from dataclasses import dataclass

import torch
from torch import Tensor

from backend.fit.adam import Optimiser
from protocol.camera import Camera


@dataclass(frozen=True)
class Step:
    number: int
    """From 1 to `count`."""
    count: int
    camera: Camera
    optimiser: Optimiser
    opacities: Tensor
    """The splats' own, before any part changes them. After the backward pass, `.grad` holds their gradient."""
    pixel_size: float
    """The width of a pixel at the scene's typical depth."""
    random: torch.Generator


class Part:
    """Hooks, in the order in which each step calls them. A part lives for one fit, and may keep state."""

    def draw_with(self, opacities: Tensor, step: Step) -> Tensor:
        """The opacities to render in this step."""
        return opacities

    def after_backward(self, step: Step) -> None:
        """Gradients are ready, and the splats have not moved yet."""

    def after_update(self, step: Step) -> None:
        """The splats have moved. A part that adds or removes some comes last in its recipe."""
