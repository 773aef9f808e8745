"""What a method is made of, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import torch

from backend.depth.maps import DepthMap, pixel_size
from backend.fit.adam import Rates
from backend.fit.densify import Densify
from backend.fit.harmonics import RisingDegree
from backend.fit.loop import Schedule
from backend.fit.opacity import OpacityReset
from backend.fit.part import Part
from backend.priors.providers import Providers, Role
from backend.quality import EFFORTS
from backend.splats.gaussians import Gaussians
from backend.splats.start import with_backdrop
from protocol.settings import Settings

SHORT_RATES = Rates(
    0.35, quats_wxyz=0.02, log_scales=0.06, opacity_logits=0.05, rgb=2.5e-3, sh_rest=5e-4, features=0.02
)
"""For a few hundred steps from a start that is nearly right."""
_EXTENT = 1.1
"""3DGS's measure of a scene's size, which is the same for all in our scene frame."""


@dataclass(frozen=True)
class Task:
    maps: list[DepthMap]
    settings: Settings
    providers: Providers
    device: torch.device

    @cached_property
    def pixel_size(self) -> float:
        return pixel_size(self.maps)

    @cached_property
    def depth(self) -> float:
        """The scene's typical depth. Published weights that depend on a scene's units are scaled by it."""
        return self.pixel_size * self.maps[0].view.camera.focal

    @cached_property
    def spacing(self) -> float:
        """Between the splats of a dense start, in pixels of each view."""
        effort = EFFORTS[self.settings.quality]
        return max(effort.splat_spacing, (sum(int(each.solid.sum()) for each in self.maps) / effort.max_splats) ** 0.5)

    def uses(self, component: str) -> bool:
        return component not in self.settings.without

    def backed(self, start: Gaussians) -> Gaussians:
        return with_backdrop(start, self.maps) if self.uses("backdrop") else start

    def pace(self, published_steps: int, length: float) -> "Pace":
        """Unless the published schedule is asked for, `length` times the quality's steps."""
        short = round(length * EFFORTS[self.settings.quality].steps * max(len(self.maps) / 3, 1) ** 0.5)
        return Pace(self, published_steps if self.settings.published_schedule else short, published_steps)


@dataclass(frozen=True)
class Pace:
    """A published schedule, whole or shortened. A short one has larger rates, and no time to recover from resets."""

    task: Task
    steps: int
    published_steps: int

    @property
    def whole(self) -> bool:
        return self.task.settings.published_schedule

    def at(self, published_step: int) -> int:
        """The step that is as far through this schedule."""
        return max(round(published_step * self.steps / self.published_steps), 1)

    def densify(self, start: Gaussians, since: int = 500, threshold: float = 2e-4) -> Densify:
        if self.whole:
            return Densify(100, since, 0.99, threshold, split_pixels=0.01 * _EXTENT / self.task.pixel_size)
        return Densify(max(self.steps // 6, 1), threshold=threshold, max_count=max(round(1.3 * len(start)), 50_000))

    def reset(self, every: int, until: float = 1.0) -> Part:
        return OpacityReset(every, until) if self.whole else Part()

    def sh_degree(self, published: int) -> int:
        return published if self.whole else min(published, 1)

    def schedule(self, parts: Mapping[str, Part], rates: Rates = SHORT_RATES, decay: float = 0.05) -> Schedule:
        """Of the parts that the settings do not leave out. `rates` and `decay` are for the short schedule."""
        used = tuple(part for name, part in parts.items() if self.task.uses(name))
        if not self.whole:
            return Schedule(self.steps, rates, decay, used)
        published = Rates(1.6e-4 * _EXTENT / self.task.pixel_size, 1e-3, 5e-3, 0.05, 7e-4, 1.25e-4, 2.5e-3)
        return Schedule(self.steps, published, 0.01, (RisingDegree((1000, 2000, 3000)), *used))


@dataclass(frozen=True)
class Plan:
    start: Gaussians
    sh_degree: int
    schedule: Schedule


@dataclass(frozen=True)
class Recipe:
    plan: Callable[[Task], Plan]
    components: tuple[str, ...]
    """What `Settings.without` can leave out."""
    roles: tuple[Role, ...] = ()
    """The priors that it uses, beside multi-view depth."""
    surface: Callable[[Gaussians, list[DepthMap]], list[DepthMap]] | None = None
    """The depth maps to mesh, if they come from the fitted splats."""
    bounded: bool = True
    """Whether its splats keep to the `SizeLimit`."""
