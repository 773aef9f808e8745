"""The buttons."""

from typing import Any

import bpy

from . import runner
from .cameras import chosen_cameras
from .properties import preferences
from .protocol.connection import Connection
from .protocol.errors import FewviewError
from .protocol.settings import Quality, Settings


class Reconstruct(bpy.types.Operator):
    """Render the chosen cameras, and turn those views into splats, points and a mesh"""

    bl_idname = "fewview.reconstruct"
    bl_label = "Reconstruct"

    @classmethod
    def poll(cls, context: Any) -> bool:
        if runner.status.running:
            cls.poll_message_set("A reconstruction is running")
        elif len(chosen_cameras(context)) < 2:
            cls.poll_message_set("Select two or more cameras that see the subject from different places")
        else:
            return True
        return False

    def execute(self, context: Any) -> set[str]:
        try:
            if not preferences().connection:
                raise FewviewError('Run "fewview serve" in a terminal, and paste the line that it prints into Backend.')
            settings = Settings(quality=Quality(context.scene.fewview.quality))
            runner.start(context, chosen_cameras(context), Connection.parse(preferences().connection), settings)
        except FewviewError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


class Cancel(bpy.types.Operator):
    """Stop the reconstruction, and keep what has arrived"""

    bl_idname = "fewview.cancel"
    bl_label = "Cancel"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return runner.status.running

    def execute(self, context: Any) -> set[str]:
        runner.cancel()
        return {"FINISHED"}
