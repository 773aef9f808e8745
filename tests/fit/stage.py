"""Small settings for one part at a time, with exact geometry."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from backend.demo.scene import orbit_camera, trace
from backend.depth.maps import DepthMap
from backend.fit.adam import Optimiser
from backend.fit.part import Drawn, Step
from backend.fit.recipe import Task
from backend.priors.providers import Providers
from backend.splats.gaussians import Gaussians
from backend.splats.start import joined, on_surface
from backend.views.view import View
from protocol.camera import Camera
from tests.scenes import DRAFT, ROOM

CAMERA = Camera(100, 100, 100.0, 100.0, 50.0, 50.0, np.eye(4))
CPU = torch.device("cpu")
FLOOR = ROOM[-2:-1]


def splats(count):
    return Gaussians(
        positions=torch.tensor([0, 0, 2.0]).repeat(count, 1),
        quats_wxyz=torch.tensor([1.0, 0, 0, 0]).repeat(count, 1),
        log_scales=torch.full((count, 3), -5.0),
        opacity_logits=torch.zeros(count),
        rgb=torch.arange(count)[:, None].repeat(1, 3).float(),
        sh_rest=torch.zeros(count, 0, 3),
        backdrop=torch.zeros(count, dtype=torch.bool),
    )


def step_over(gaussians, camera=CAMERA, number=1):
    optimiser, random = Optimiser(gaussians), torch.Generator().manual_seed(0)
    return Step(number, 10, 0, camera, optimiser, optimiser.gaussians, gaussians.opacity_logits.sigmoid(), 0.02, random)


def drawn(picture, **maps):
    """Opaque, and against a black photo."""
    return Drawn(picture, torch.zeros_like(picture), torch.ones_like(picture[:1]), maps)


@cache
def true_maps(shapes=FLOOR, size=(160, 120)):
    """Three views from above whose depths are exact, and confirmed everywhere."""
    maps = []
    for index, angles in enumerate([(-12, 50), (0, 58), (12, 50)]):
        camera = orbit_camera(*angles, *size)
        rgba, points = trace(camera, shapes)
        inverse_depth = np.nan_to_num(1 / camera.project(points)[2], nan=0.01)
        planes = np.stack([inverse_depth, *np.gradient(inverse_depth)[::-1]]).astype(np.float32)
        others = tuple(other for other in range(3) if other != index)
        maps.append(DepthMap(View(str(index), camera, rgba), planes, np.ones(planes[0].shape, bool), others))
    return maps


def dense_start(maps, spacing):
    return joined(on_surface(own, maps, spacing) for own in maps)


def deepened(own, factor):
    return replace(own, planes=(own.planes / factor).astype(np.float32))


def task_for(maps, **providers):
    return Task(maps, DRAFT, Providers(**providers), CPU)


def drain(generator):
    """What a stage returns, and the events that it yields."""
    events = []
    try:
        while True:
            events.append(next(generator))
    except StopIteration as end:
        return end.value, events
