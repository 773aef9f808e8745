"""Views, settings and Reconstruct."""

from typing import Any

import bpy

from .. import tasks
from . import backend, job_list, view_list
from .parts import InSidebar, form


class Main(InSidebar, bpy.types.Panel):
    bl_idname = "FEWVIEW_PT_main"
    bl_label = "Reconstruct"

    def draw(self, context: Any) -> None:
        layout, settings = self.layout, context.scene.fewview
        backend.draw_state(layout, context)
        job_list.draw_jobs(layout, context)
        view_list.draw_views(layout.column(), settings)
        layout.row().prop(settings, "quality", expand=True)
        form(layout).prop(settings, "method")
        if not tasks.status.running:
            button = layout.row()
            button.scale_y = 1.5
            button.operator("fewview.reconstruct", icon="PLAY")
        backend.draw_task(layout, context)


class _Folded(InSidebar):
    bl_parent_id = Main.bl_idname
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012


class ActiveView(_Folded, bpy.types.Panel):
    bl_idname = "FEWVIEW_PT_view"
    bl_label = "Active View"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(0 <= context.scene.fewview.active_view < len(context.scene.fewview.views))

    def draw(self, context: Any) -> None:
        view_list.draw_view(self.layout, context.scene.fewview.views[context.scene.fewview.active_view])


class Advanced(_Folded, bpy.types.Panel):
    bl_idname = "FEWVIEW_PT_advanced"
    bl_label = "Advanced"

    def draw(self, context: Any) -> None:
        fields = form(self.layout)
        for name in ("device", "sh_degree", "most_views", "faces", "closed", "use_depth"):
            fields.prop(context.scene.fewview, name)


class Backend(_Folded, bpy.types.Panel):
    bl_idname = "FEWVIEW_PT_backend"
    bl_label = "Backend"

    def draw(self, context: Any) -> None:
        backend.draw_settings(self.layout, context)


CLASSES = Main, ActiveView, Advanced, Backend
