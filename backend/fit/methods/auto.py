"""The default: whatever measures best."""

from dataclasses import replace

from backend.depth.maps import DepthMap
from backend.fit.opacity import Dropout, OpacityDecay
from backend.fit.recipe import SHORT_RATES, Plan, Recipe, Task
from backend.priors.providers import Role
from backend.splats.start import consistent_start
from backend.views.pictures import is_cut_out
from protocol.settings import Quality, Settings

_MUCH_GUESSED = 0.3
_FOR_SCENES = 0.3, 0.97, SHORT_RATES
"""The share of dropout, the opacity decay, and the rates."""
_FOR_OBJECTS = 0.05, 0.985, replace(SHORT_RATES, log_scales=0.03, rgb=1e-3)
"""Outlines already rule out most floaters, and heavy dropout would only blur them."""


def roles(maps: list[DepthMap], settings: Settings) -> tuple[Role, ...]:
    """A depth network takes longer to load than a standard fit takes, and can only improve what stereo guessed."""
    guessed = sum((own.solid & ~own.confirmed).sum() for own in maps) / sum(own.solid.sum() for own in maps)
    return (Role.DEPTH,) if settings.quality == Quality.HIGH and guessed > _MUCH_GUESSED else ()


def _plan(task: Task) -> Plan:
    """The start is nearly right, so a short fit with large rates is enough, and nothing needs to be added."""
    task = replace(task, settings=replace(task.settings, published_schedule=False))  # it has none
    cut_out = all(is_cut_out(own.view) for own in task.maps)
    # In a whole scene most of what a new view gets wrong is a guess, so guesses must earn their opacity.
    start = consistent_start(task.maps, task.spacing, *(() if cut_out else (3.5, -2.5, True)))
    start = task.backed(start)
    dropout, decay, rates = _FOR_OBJECTS if cut_out else _FOR_SCENES
    if task.settings.quality == Quality.DRAFT:  # too short a fit to recover from more
        dropout = min(dropout, 0.15)
    parts = {"dropout": Dropout(dropout), "opacity-decay": OpacityDecay(decay)}
    return Plan(start, 0, task.pace(1, 1).schedule(parts, rates))


RECIPE = Recipe(_plan, ("dropout", "opacity-decay", "backdrop"))
