"""The methods. Each is a start, a representation, and a schedule of parts for the one fit loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from backend.depth.maps import DepthMap
from backend.fit.adam import Rates
from backend.fit.densify import Densify
from backend.fit.loop import Schedule
from backend.fit.opacity import Dropout, OpacityDecay
from backend.quality import Effort
from backend.splats.gaussians import Gaussians
from backend.splats.start import dense_start, sparse_start
from protocol.settings import Method, Settings


@dataclass(frozen=True)
class Recipe:
    start: Callable[[list[DepthMap], float], Gaussians]
    sh_degree: int
    schedule: Schedule


def _auto(steps: int) -> Recipe:
    """The start is nearly right, so a short fit with large rates is enough, and nothing needs to be added."""
    rates = Rates(positions=0.35, quats_wxyz=0.02, log_scales=0.06, opacity_logits=0.05, rgb=2.5e-3, sh_rest=5e-4)
    return Recipe(dense_start, 0, Schedule(steps, rates, 0.05, (Dropout(0.3), OpacityDecay(0.97))))


def _plain(steps: int) -> Recipe:
    """3DGS on a short schedule, with rates to suit: few points, no regularisers, and densification."""
    rates = Rates(positions=0.5, quats_wxyz=4e-3, log_scales=0.015, opacity_logits=0.05, rgb=2.5e-3, sh_rest=4e-4)
    return Recipe(sparse_start, 3, Schedule(4 * steps, rates, 0.01, (Densify(every=max(steps // 3, 1)),)))


_RECIPES = {Method.AUTO: _auto, Method.PLAIN: _plain}


def prepare_fit(maps: list[DepthMap], settings: Settings, effort: Effort) -> tuple[Gaussians, Schedule]:
    recipe = _RECIPES[settings.method](round(effort.steps * max(len(maps) / 3, 1) ** 0.5))
    spacing = max(effort.splat_spacing, (sum(int(each.solid.sum()) for each in maps) / effort.max_splats) ** 0.5)
    start = recipe.start(maps, spacing)
    degree = recipe.sh_degree if settings.sh_degree is None else settings.sh_degree
    return replace(start, sh_rest=torch.zeros(len(start), (degree + 1) ** 2 - 1, 3)), recipe.schedule
