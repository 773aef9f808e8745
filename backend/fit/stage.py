"""The way from depth maps to a fit, by the recipe of the chosen method."""

from collections.abc import Generator
from dataclasses import replace

import torch

from backend.depth.maps import DepthMap
from backend.fit.learned_depth import informed
from backend.fit.loop import Fit
from backend.fit.methods import auto, d2gs, plain, stereogs
from backend.fit.methods.coherentgs import recipe as coherentgs
from backend.fit.methods.sparsesurf import recipe as sparsesurf
from backend.fit.methods.stratosplat import recipe as stratosplat
from backend.fit.opacity import StandAlone
from backend.fit.part import Part
from backend.fit.recipe import Recipe, Task
from backend.fit.sizes import SizeLimit
from backend.priors.providers import Role, provide
from protocol.errors import FewviewError
from protocol.events import Notice
from protocol.settings import Method, Settings

RECIPES = {
    Method.AUTO: auto.RECIPE,
    Method.STEREOGS: stereogs.RECIPE,
    Method.SPARSESURF: sparsesurf.RECIPE,
    Method.D2GS: d2gs.RECIPE,
    Method.COHERENTGS: coherentgs.RECIPE,
    Method.STRATOSPLAT: stratosplat.RECIPE,
    Method.PLAIN: plain.RECIPE,
}
LEARNED = "learned-priors"
"""Every method can be asked to do without these."""


def recipe_for(settings: Settings) -> Recipe:
    recipe = RECIPES[settings.method]
    known = (*recipe.components, LEARNED)
    for name in settings.without:
        if name not in known:
            raise FewviewError(f"{settings.method} has no component {name!r:.40}. It has {', '.join(known)}.")
    return recipe


def prepare_fit(
    maps: list[DepthMap], settings: Settings, device: torch.device
) -> Generator[Notice, None, tuple[Fit, dict[str, str]]]:
    """The fit, and the provider of each role that it uses."""
    recipe = recipe_for(settings)
    roles = auto.roles(maps, settings) if settings.method == Method.AUTO else recipe.roles
    providers = yield from provide(roles, device, learned=LEARNED not in settings.without)
    if providers.depth:
        guesses = [providers.depth(own.view.rgba[..., :3]) for own in maps]
        maps = [informed(own, guess, maps) for own, guess in zip(maps, guesses, strict=True)]
    task = Task(maps, settings, providers, device)
    with torch.random.fork_rng(devices=[]):  # networks draw their first weights from the global generator
        torch.default_generator.manual_seed(settings.seed)
        plan = recipe.plan(task)
    degree = plan.sh_degree if settings.sh_degree is None else settings.sh_degree
    start = replace(plan.start, sh_rest=torch.zeros(len(plan.start), (degree + 1) ** 2 - 1, 3)).to(device)
    views = [own.view for own in maps]
    shared: list[Part] = [SizeLimit([view.camera for view in views])] if recipe.bounded else []
    if start.backdrop.any():
        shared.append(StandAlone([torch.tensor(own.solid, device=device) for own in maps]))
    schedule = replace(plan.schedule, parts=(*shared, *plan.schedule.parts))
    fit = Fit(start, views, schedule, task.pixel_size, settings.seed)
    return fit, {role.value: providers.names[role] for role in Role if role in roles}
