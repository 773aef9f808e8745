"""The buttons that concern the backend."""

from functools import partial
from typing import Any

import bpy

from .. import tasks
from ..buttons import TaskButton
from ..preferences import preferences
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
        local.stop()
        probe.reset()
        return partial(environment.set_up, preferences().torch_index.strip(), preferences().use_priors)


class Reconnect(bpy.types.Operator):
    """Try to reach the backend again"""

    bl_idname = "fewview.reconnect"
    bl_label = "Try Again"

    def execute(self, context: Any) -> set[str]:
        probe.reset()
        probe.look()
        return {"FINISHED"}


CLASSES = SetUp, Reconnect
