"""StereoGS (arXiv 2606.30545): a dense start, depth from a virtual stereo pair, and gradient-aware opacity decay."""

from dataclasses import dataclass, field

from torch import Tensor

from backend.fit.binocular import StereoDepth, stereo_depth
from backend.fit.opacity import Dropout, OpacityDecay
from backend.fit.part import Drawn, Part, Step
from backend.fit.recipe import Plan, Recipe, Task
from backend.priors.providers import Role
from backend.splats.start import consistent_start, sparse_start

_PUBLISHED_DEPTH = 30.0
"""A typical depth in the units of LLFF, for which the loss's published weight is 1."""
_TOLERANCE = 2.0


@dataclass
class StereoLoss(Part):
    """The mean of M |1/Z - 1/Z_s|, with Z the rendered depth and Z_s that of the photo and a render to its right."""

    task: Task
    since: int
    lifetime: int
    """For how many steps a view's stereo depth is kept."""
    _priors: dict[int, tuple[int, StereoDepth]] = field(default_factory=dict, init=False)

    def channels(self, step: Step) -> dict[str, Tensor]:
        return {"depth": step.depths()} if step.number >= self.since else {}

    def loss(self, drawn: Drawn, step: Step) -> Tensor | None:
        if step.number < self.since:
            return None
        if step.view not in self._priors or step.number >= self._priors[step.view][0]:
            found = stereo_depth(step.gaussians, self.task.maps[step.view], self.task.providers.stereo, _TOLERANCE)
            self._priors[step.view] = step.number + self.lifetime, found
        prior = self._priors[step.view][1]
        inverse_depth = drawn.alpha[0] / drawn.maps["depth"][0].clamp(min=1e-3 * self.task.depth)
        error = (inverse_depth - prior.inverse_depth).abs()
        return (error * prior.valid).mean() * self.task.depth / _PUBLISHED_DEPTH


def _plan(task: Task) -> Plan:
    pace = task.pace(30_000, 2)
    start = (consistent_start if task.uses("dense-start") else sparse_start)(task.maps, task.spacing)
    start = task.backed(start)
    parts = {
        "dropout": Dropout(0.3),
        "stereo": StereoLoss(task, pace.at(20_000), 1 if pace.whole else pace.at(2500)),
        "opacity-decay": OpacityDecay(0.99 if pace.whole else 0.975, pace.at(1000)),
        "densification": pace.densify(start, since=1000),
    }
    return Plan(start, 1, pace.schedule(parts))


RECIPE = Recipe(_plan, ("dense-start", "stereo", "opacity-decay", "dropout", "backdrop"), (Role.STEREO,))
