"""The add-on's page in Blender's preferences."""

from typing import Any

import bpy

from ..preferences import PACKAGE, Choices
from . import backend


class Preferences(Choices, bpy.types.AddonPreferences):
    bl_idname = PACKAGE

    def draw(self, context: Any) -> None:
        backend.draw_settings(self.layout, context)
        backend.draw_state(self.layout, context)
        backend.draw_task(self.layout, context)


CLASSES = (Preferences,)
