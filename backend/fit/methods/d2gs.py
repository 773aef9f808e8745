"""D²GS (arXiv 2510.08566): dropout guided by depth and density, and more weight on the far field."""

from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from backend.depth.maps import DepthMap
from backend.fit.part import Drawn, Part, Step
from backend.fit.recipe import Plan, Recipe, Task
from backend.priors.providers import Role
from backend.splats.start import consistent_start

_NEIGHBOURS = 6
_BAND_FACTORS = 1.0, 0.7, 0.3
"""For the nearest, middle and farthest third of the splats."""
_FAR_SHARE = 0.05


@dataclass
class GuidedDropout(Part):
    """Hides each splat with probability r(t) λ_band (w_d depth score + w_density density score).

    Near and crowded splats score high. The others are not made more opaque.
    """

    refresh: int
    """The steps between measurements of density."""
    depth_weight: float = 0.5
    density_weight: float = 0.5
    bands: tuple[float, float, float] = _BAND_FACTORS
    rates: tuple[float, float] = (0.05, 0.3)
    """At the first step and the last."""
    _density: tuple[Tensor, Tensor] | None = field(default=None, init=False)
    """The positions that were measured, and their scores."""

    @torch.no_grad()
    def chances(self, step: Step) -> Tensor:
        positions, depths = step.optimiser.gaussians.positions, step.depths()[:, 0]
        if not self._density or self._density[0] is not positions or step.number % self.refresh == 0:
            points = positions.detach().cpu().numpy()
            gaps = KDTree(points, balanced_tree=False).query(points, _NEIGHBOURS + 1, workers=-1)[0][:, 1:]
            self._density = positions, _unit_range(-positions.new_tensor(np.nan_to_num(gaps, posinf=0).mean(1)))
        near, middle = depths[:: len(depths) // 10_000 + 1].quantile(depths.new_tensor([0.33, 0.67]))
        band = torch.where(depths <= near, self.bands[0], torch.where(depths <= middle, *self.bands[1:]))
        rate = self.rates[0] + (self.rates[1] - self.rates[0]) * step.number / step.count
        return rate * band * (self.depth_weight * _unit_range(-depths) + self.density_weight * self._density[1])

    def draw_with(self, opacities: Tensor, step: Step) -> Tensor:
        draws = torch.rand(opacities.shape, generator=step.random, device=opacities.device)
        return opacities * (draws >= self.chances(step))


def _unit_range(values: Tensor) -> Tensor:
    low, high = values.aminmax()
    return (values - low) / (high - low).clamp(min=1e-12)


class FarField(Part):
    """Raises L1's weight from 0.8 to 1, and by `weight` more on the farthest pixels of each view."""

    def __init__(self, maps: list[DepthMap], weight: float, device: torch.device) -> None:
        masks = [own.solid & (own.planes[0] <= np.quantile(own.planes[0][own.solid], _FAR_SHARE)) for own in maps]
        self._weights = [0.2 + weight * torch.tensor(mask, device=device) for mask in masks]

    def loss(self, drawn: Drawn, step: Step) -> Tensor:
        return ((drawn.picture - drawn.target).abs() * self._weights[step.view]).mean()


def _plan(task: Task) -> Plan:
    pace, start = task.pace(10_000, 2), consistent_start(task.maps, task.spacing)
    start = task.backed(start)
    dropout = GuidedDropout(
        refresh=500 if pace.whole else pace.steps // 3,
        depth_weight=0.15 * task.uses("depth-score"),
        density_weight=0.85 * task.uses("density-score"),
        bands=_BAND_FACTORS if task.uses("bands") else (1, 1, 1),
        rates=(0.05, 0.5) if task.uses("rising-rate") else (0.275, 0.275),
    )
    parts = {
        "dropout": dropout,
        "weights": FarField(task.maps, 0.5 * task.uses("far-field"), task.device),
        "reset": pace.reset(3000),
        "densification": pace.densify(start, threshold=5e-4),
    }
    return Plan(start, pace.sh_degree(3), pace.schedule(parts))


RECIPE = Recipe(
    _plan, ("dropout", "depth-score", "density-score", "bands", "rising-rate", "far-field", "backdrop"), (Role.DEPTH,)
)
