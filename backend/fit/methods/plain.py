"""3D Gaussian Splatting (Kerbl et al., 2023), for comparison: few points, no regularisers, and densification."""

from dataclasses import replace

from backend.fit.adam import Rates
from backend.fit.densify import Densify
from backend.fit.recipe import Plan, Recipe, Task
from backend.splats.start import sparse_start

_RATES = Rates(positions=0.5, quats_wxyz=4e-3, log_scales=0.015, opacity_logits=0.05, rgb=2.5e-3, sh_rest=4e-4)


def _plan(task: Task) -> Plan:
    start, pace = sparse_start(task.maps, task.spacing), task.pace(30_000, 4)
    densify = replace(pace.densify(start), until=0.5) if pace.whole else Densify(every=max(pace.steps // 12, 1))
    return Plan(start, 3, pace.schedule({"reset": pace.reset(3000, 0.5), "densification": densify}, _RATES, 0.01))


# Without a backdrop it needs huge splats for what no view saw. A limit would make it a weaker rival than it is.
RECIPE = Recipe(_plan, ("densification",), bounded=False)
