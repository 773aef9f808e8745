"""What to show of a result, and the tools that work on it."""

from typing import Any

import bpy

from ..results import crop
from ..results.collection import Role, active_result, member, results_in
from ..results.toggles import ROLES
from .parts import InSidebar, form

_ICONS = {
    "show_mesh": "MESH_DATA",
    "show_splats": "OUTLINER_OB_POINTCLOUD",
    "show_points": "OUTLINER_DATA_POINTCLOUD",
    "show_backdrop": "WORLD",
    "show_cameras": "CAMERA_DATA",
    "show_next_photo": "VIEW_CAMERA",
}


class Result(InSidebar, bpy.types.Panel):
    bl_idname = "FEWVIEW_PT_result"
    bl_label = "Result"
    bl_order = 1

    @classmethod
    def poll(cls, context: Any) -> bool:
        return active_result(context.scene) is not None

    def draw(self, context: Any) -> None:
        layout, result = self.layout, active_result(context.scene)
        if len(results_in(context.scene)) > 1:
            layout.prop(context.scene.fewview, "result", text="")
        switches = layout.column(align=True)
        grid = switches.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for name, icon in _ICONS.items():
            cell = grid.row(align=True)
            cell.enabled = member(result, *ROLES[name]) is not None
            cell.prop(result.fewview, name, icon=icon)
        cell = switches.row(align=True)
        cell.enabled = member(result, Role.MESH) is not None
        cell.prop(result.fewview, "show_coverage", icon="HIDE_OFF")

        tools = layout.column(align=True)
        row = tools.row(align=True)
        row.operator("fewview.level", text="Level", icon="AXIS_TOP")
        row.operator("fewview.pick_length", text="Scale", icon="DRIVER_DISTANCE")
        tools.operator("fewview.remove_crop_box" if crop.box_in(result) else "fewview.add_crop_box", icon="CUBE")
        layout.operator("fewview.export_splats", text="Export Splats...", icon="EXPORT")


class Remesh(InSidebar, bpy.types.Panel):
    bl_idname = "FEWVIEW_PT_remesh"
    bl_parent_id = Result.bl_idname
    bl_label = "Mesh"
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    def draw(self, context: Any) -> None:
        fields = form(self.layout)
        fields.prop(context.scene.fewview, "faces")
        fields.prop(context.scene.fewview, "closed")
        self.layout.operator("fewview.mesh_again", icon="MOD_REMESH")


CLASSES = Result, Remesh
