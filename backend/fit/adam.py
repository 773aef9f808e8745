"""Adam over a set of splats that can grow and shrink."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim.adam import adam

from backend.splats.gaussians import Gaussians


@dataclass(frozen=True)
class Rates:
    """Learning rates, named for the fields of `Gaussians` that they move."""

    positions: float
    """In pixels, at the scene's typical depth."""
    quats_wxyz: float
    log_scales: float
    opacity_logits: float
    rgb: float
    sh_rest: float
    features: float = 0.0


class Optimiser:
    """Owns the splats while they are fitted. torch's functional Adam spares us its optimisers' slow import."""

    def __init__(self, gaussians: Gaussians) -> None:
        self._adopt(gaussians.map(torch.clone), gaussians.map(torch.zeros_like), gaussians.map(torch.zeros_like))
        self._steps = gaussians.map(lambda tensor: torch.zeros((), device=tensor.device))

    def _adopt(self, gaussians: Gaussians, means: Gaussians, squares: Gaussians) -> None:
        self.gaussians = gaussians.map(lambda tensor: tensor.requires_grad_(tensor.is_floating_point()))
        self._means, self._squares = means, squares

    @torch.no_grad()
    def step(self, rates: Rates, pixel_size: float) -> None:
        for name, rate in vars(rates).items():
            value, mean, square, steps = (
                getattr(state, name) for state in (self.gaussians, self._means, self._squares, self._steps)
            )
            if value.grad is not None and value.numel():
                adam(
                    [value], [value.grad], [mean], [square], [], [steps],
                    lr=rate * pixel_size if name == "positions" else rate,
                    beta1=0.9, beta2=0.999, eps=1e-15, weight_decay=0, amsgrad=False, maximize=False, fused=True,
                )  # fmt: skip
                value.grad = None

    def replace(self, kept: Tensor, added: Gaussians) -> None:
        """Keeps those rows with their momentum, and appends new splats that have none."""
        fresh = added.map(torch.zeros_like)
        self._adopt(
            self.gaussians.select(kept).joined(added),
            self._means.select(kept).joined(fresh),
            self._squares.select(kept).joined(fresh),
        )
