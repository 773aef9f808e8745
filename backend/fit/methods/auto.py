"""The default: whatever measures best."""

from dataclasses import replace

from backend.depth.maps import DepthMap
from backend.fit.opacity import Dropout, OpacityDecay
from backend.fit.recipe import Plan, Recipe, Task
from backend.priors.providers import Role
from backend.splats.start import dense_start, with_backdrop
from protocol.settings import Quality, Settings

_MUCH_GUESSED = 0.3


def roles(maps: list[DepthMap], settings: Settings) -> tuple[Role, ...]:
    """A depth network takes longer to load than a standard fit takes, and can only improve what stereo guessed."""
    guessed = sum((own.solid & ~own.confirmed).sum() for own in maps) / sum(own.solid.sum() for own in maps)
    return (Role.DEPTH,) if settings.quality == Quality.HIGH and guessed > _MUCH_GUESSED else ()


def _plan(task: Task) -> Plan:
    """The start is nearly right, so a short fit with large rates is enough, and nothing needs to be added."""
    task = replace(task, settings=replace(task.settings, published_schedule=False))  # it has none
    start = dense_start(task.maps, task.spacing)
    start = with_backdrop(start, task.maps) if task.uses("backdrop") else start
    return Plan(start, 0, task.pace(1, 1).schedule({"dropout": Dropout(0.3), "opacity-decay": OpacityDecay(0.97)}))


RECIPE = Recipe(_plan, ("dropout", "opacity-decay", "backdrop"))
