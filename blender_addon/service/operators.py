"""The buttons that concern the backend."""

from functools import partial
from typing import Any

import bpy

from .. import tasks
from ..buttons import TaskButton
from ..preferences import preferences
from ..status import Status
from ..steps import Steps, awaited
from . import environment, local, probe


class SetUp(TaskButton, bpy.types.Operator):
    """Download what Fewview needs, and install it apart from Blender. It takes about 2 GB, or 7 with an NVIDIA GPU"""

    bl_idname = "fewview.set_up"
    bl_label = "Set Up Backend"
    lasting = True

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        return None if bpy.app.online_access else "Turn on Allow Online Access in Preferences > System first"

    def task(self, context: Any) -> tasks.Task:
        return partial(_set_up, preferences().torch_index.strip(), preferences().use_priors)


def _set_up(torch_index: str, priors: bool, status: Status) -> Steps[str]:
    probe.reset()
    if stopping := local.stop():
        yield from awaited(stopping)  # Windows cannot delete a program that runs
    return (yield from environment.set_up(torch_index, priors, status))


class Reconnect(bpy.types.Operator):
    """Try to reach the backend again"""

    bl_idname = "fewview.reconnect"
    bl_label = "Try Again"

    def execute(self, context: Any) -> set[str]:
        probe.reset()
        probe.look()
        return {"FINISHED"}


CLASSES = SetUp, Reconnect
