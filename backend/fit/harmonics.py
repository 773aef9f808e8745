"""Lets colour depend on direction one degree at a time."""

from dataclasses import dataclass, replace

from backend.fit.part import Part
from backend.splats.gaussians import Gaussians


@dataclass(frozen=True)
class RisingDegree(Part):
    steps: tuple[int, ...]
    """Those at which the SH degree rises by one."""

    def shape(self, gaussians: Gaussians, number: int) -> Gaussians:
        degree = sum(number >= step for step in self.steps)
        return replace(gaussians, sh_rest=gaussians.sh_rest[:, : (degree + 1) ** 2 - 1])
