"""The Fewview tab of the 3D view's sidebar."""

import textwrap
from typing import Any

import bpy

from . import runner
from .cameras import chosen_cameras
from .properties import preferences


class Panel(bpy.types.Panel):
    bl_idname = "FEWVIEW_PT_main"
    bl_label = "Fewview"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Fewview"

    def draw(self, context: Any) -> None:
        layout, status, cameras = self.layout, runner.status, chosen_cameras(context)
        inputs = layout.column()
        inputs.enabled = not status.running
        inputs.prop(preferences(), "connection")
        if len(cameras) < 2:
            inputs.label(text="Select two or more cameras", icon="INFO")
        else:
            where = "selected" if cameras[0].select_get() else "in the scene"
            inputs.label(text=f"{len(cameras)} cameras {where}", icon="OUTLINER_OB_CAMERA")
        inputs.row().prop(context.scene.fewview, "quality", expand=True)

        action = layout.row(align=True)
        action.scale_y = 1.5
        if status.running:
            action.progress(factor=status.fraction, text=status.stage)
            action.operator("fewview.cancel", text="", icon="X")
        else:
            action.operator("fewview.reconstruct", icon="PLAY")
        layout.prop(context.scene.fewview, "show_backdrop")

        width = max(int(context.region.width / (7 * context.preferences.system.ui_scale)) - 12, 12)
        for icon, text in status.messages:
            block = layout.column(align=True)
            for number, line in enumerate(textwrap.wrap(text, width)):
                block.label(text=line, icon="BLANK1" if number else icon, translate=False)
