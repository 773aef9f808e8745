"""StratoSplat's start and its two kinds of splat."""

from dataclasses import replace

import numpy as np

from backend.fit.methods.stratosplat.adapt import adapted
from backend.fit.methods.stratosplat.memory import LayeredDepth, by_overlap
from backend.fit.methods.stratosplat.planes import NeuralPlanes, cast, layer_normal
from backend.fit.part import Part
from backend.fit.recipe import Pace, Plan, Recipe, Task
from backend.priors.providers import Role
from backend.splats.gaussians import Gaussians
from backend.splats.start import joined, on_surface


def layered_start(task: Task) -> Gaussians:
    """Visits the views in order of overlap, and fits each one's depth to what the earlier ones left in the memory."""
    memory, maps, parts = None, list(task.maps), []
    for index in by_overlap(maps):
        if task.uses("adaptation"):
            maps[index] = adapted(maps[index], memory, task)
        parts.append(on_surface(maps[index], maps, task.spacing))
        if memory:
            memory.add(parts[-1])
        elif task.uses("layered-memory"):
            memory = LayeredDepth(maps[index].view.camera, task.spacing, parts[-1])
    return memory.splats if memory else joined(parts)


def _neural_planes(task: Task, pace: Pace, cloud: Gaussians) -> Part:
    points = cloud.positions[:: len(cloud) // 20_000 + 1].numpy()
    if len(points) < 3:
        return Part()
    normal = layer_normal(points)
    count, stride, width, depth, rate = (16, 4, 128, 4, 1e-3) if pace.whole else (6, 6 * task.spacing, 48, 2, 5e-3)
    low, high = np.percentile(points @ normal, [1, 99])
    hits = cast(task.maps, normal, np.linspace(low, high, count), stride)
    if not task.uses("distance-bias"):
        hits = replace(hits, bias=0 * hits.bias)
    return NeuralPlanes(hits, cloud.rgb.mean(0), width, depth, rate, task.device) if len(hits.bias) else Part()


def _plan(task: Task) -> Plan:
    pace, cloud = task.pace(10_000, 2), layered_start(task)
    start = task.backed(cloud)
    parts = {"neural-planes": _neural_planes(task, pace, cloud), "densification": pace.densify(start)}
    return Plan(start, pace.sh_degree(3), pace.schedule(parts))


RECIPE = Recipe(
    _plan, ("layered-memory", "adaptation", "neural-planes", "distance-bias", "backdrop"), (Role.DEPTH, Role.DIFFUSION)
)
