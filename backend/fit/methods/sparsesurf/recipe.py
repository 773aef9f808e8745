"""SparseSurf's losses with their weights and their schedule."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from backend.fit.binocular import StereoDepth, stereo_depth
from backend.fit.geometry import lattice, pixel_centres, sample
from backend.fit.methods.sparsesurf.features import HIDDEN, Input, alignment, distillation
from backend.fit.methods.sparsesurf.planes import Planes, plane_channels, rendered_maps
from backend.fit.methods.sparsesurf.pseudo import pseudo_cameras, pseudo_losses
from backend.fit.methods.sparsesurf.stereo import normal_consistency, stereo_loss
from backend.fit.part import Drawn, Part, Step
from backend.fit.recipe import SHORT_RATES, Pace, Plan, Recipe, Task
from backend.priors.providers import Role
from backend.splats.gaussians import Gaussians
from backend.splats.start import consistent_start

_PUBLISHED_DEPTH = 2.5
"""A typical depth in the normalised DTU scenes, whose units the published weights assume."""
_FEATURES = 8
_TOLERANCE = 3.0
_SHORT_RATES = replace(SHORT_RATES, positions=0.1, quats_wxyz=0.007, log_scales=0.03)
"""Larger ones would leave the surface rough."""
_SHORT_PIXELS = 16_000
"""How many pixels the losses look at in one step of a short schedule. Others have their turn in later steps."""
_PATCHES, _SHORT_PATCHES = 25_600, 1_500


class SurfaceLosses(Part):
    def __init__(self, task: Task, pace: Pace) -> None:
        self._task, self._pace, self._unit = task, pace, task.depth / _PUBLISHED_DEPTH
        features = task.providers.features([own.view for own in task.maps])
        self._inputs = [
            Input(
                own.view.camera,
                [scale.to(task.device) for scale in scales],
                1 / torch.tensor(own.planes[:1], device=task.device),
            )
            for own, scales in zip(task.maps, features, strict=True)
        ]
        self._lift = (torch.randn(len(features[0][0]), _FEATURES) / _FEATURES**0.5).to(task.device)
        self._pseudo = pseudo_cameras(task.maps, task.depth, task.settings.seed)
        self._priors: dict[int, StereoDepth] = {}

    def first_features(self, start: Gaussians) -> Tensor:
        """From the views that see each splat. Random ones would push the splats about until they were learnt."""
        total = torch.zeros(len(self._lift), len(start), device=self._task.device)
        for own, each in zip(self._task.maps, self._inputs, strict=True):
            seen = own.look_up(start.positions.numpy())
            visible = seen.framed & (seen.depth * own.planes[0, seen.rows, seen.columns] < HIDDEN)
            pixels = total.new_tensor(np.stack([seen.columns, seen.rows]) + 0.5)
            total += sample(each.features[0], each.camera, pixels) * total.new_tensor(visible)
        return normalize(torch.linalg.pinv(self._lift) @ total, dim=0).T.contiguous().cpu()

    def channels(self, step: Step) -> dict[str, Tensor]:
        return {"planes": plane_channels(step.gaussians, step.camera)}

    def loss(self, drawn: Drawn, step: Step) -> Tensor:
        uses, pace, own = self._task.uses, self._pace, self._inputs[step.view]
        stride = 1 if pace.whole else _thinning(drawn.alpha.numel(), _SHORT_PIXELS)
        camera, (rows, columns) = lattice(step.camera, stride, step.visit)
        planes = Planes(camera, drawn.maps["planes"][:, rows, columns].contiguous())
        pixels = pixel_centres(step.camera, self._task.device)[:, rows, columns]
        own.depth = torch.where(planes.shown, planes.depth.detach(), 1e9)[None]

        losses = [drawn.alpha.new_zeros(())]
        if uses("flattening"):
            thickness = step.gaussians.log_scales.amin(1).exp() * ~step.gaussians.backdrop
            losses.append(100 * thickness.mean() / self._unit)
        if uses("distillation"):
            mismatch = distillation(planes.features, self._lift, sample(own.features[0], own.camera, pixels))
            losses.append(1.5 * (mismatch * planes.shown).mean())
        if uses("alignment"):
            others = [self._inputs[index] for index in self._task.maps[step.view].neighbours]
            losses.append(1.5 * alignment(own, others, pixels, planes.depth, planes.shown))
        if uses("stereo") and step.number >= pace.at(500):
            prior = self._prior(step)
            part = StereoDepth(prior.inverse_depth[rows, columns], prior.valid[rows, columns])
            losses.append(0.05 * stereo_loss(planes, part, self._unit))
        if uses("normal-consistency") and step.number >= pace.at(3000):
            losses.append(0.05 * normal_consistency(planes))
        if uses("pseudo-views") and step.number >= pace.at(3000):
            choices = self._pseudo[step.view]
            elsewhere = choices[step.visit % len(choices)]
            elsewhere = elsewhere if pace.whole else elsewhere.resized(elsewhere.width // 2, elsewhere.height // 2)
            thinning = _thinning(planes.depth.numel(), _PATCHES if pace.whole else _SHORT_PATCHES)
            pseudo = Planes.render(step.gaussians, elsewhere)
            geometry, patches = pseudo_losses(own, planes, pixels, pseudo, self._lift, thinning)
            losses.append(0.03 * geometry + 0.15 * patches)
        return torch.stack(losses).sum()

    def after_update(self, step: Step) -> None:
        if step.number % (300 if self._pace.whole else self._pace.at(1400)) == 0:
            self._priors.clear()

    def _prior(self, step: Step) -> StereoDepth:
        """From a camera beside this one, on the side of its best neighbour."""
        if step.view not in self._priors:
            maps, matcher = self._task.maps, self._task.providers.stereo
            towards = maps[maps[step.view].neighbours[0]].view.camera.centre - step.camera.centre
            rightwards = bool(towards @ step.camera.rotation[:, 0] >= 0)
            self._priors[step.view] = stereo_depth(step.gaussians, maps[step.view], matcher, _TOLERANCE, rightwards)
        return self._priors[step.view]


def _thinning(count: int, wanted: int) -> int:
    return max(round((count / wanted) ** 0.5), 1)


def _plan(task: Task) -> Plan:
    pace, start = task.pace(7000, 1), consistent_start(task.maps, task.spacing)
    start = task.backed(start)
    losses = SurfaceLosses(task, pace)
    start = replace(start, features=losses.first_features(start))
    parts = {"losses": losses, "reset": pace.reset(1000), "densification": pace.densify(start)}
    schedule = pace.schedule(parts, _SHORT_RATES)
    if pace.whole:  # its rate decays as if for 30,000 steps
        schedule = replace(schedule, position_decay=schedule.position_decay ** (7 / 30))
    return Plan(start, pace.sh_degree(3), schedule)


RECIPE = Recipe(
    _plan,
    ("flattening", "stereo", "distillation", "alignment", "normal-consistency", "pseudo-views", "backdrop"),
    (Role.STEREO, Role.FEATURES),
    rendered_maps,
)
