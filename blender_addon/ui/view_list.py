"""The list of views."""

from typing import Any

import bpy

from ..views import thumbnails
from ..views.items import Kind
from .parts import form

_ROW_HEIGHT = 1.7
_ICONS = {Kind.PHOTO: "IMAGE_DATA", Kind.POSED: "OUTLINER_OB_CAMERA", Kind.RENDER: "RESTRICT_RENDER_OFF"}


class ViewList(bpy.types.UIList):
    """The photos and cameras to reconstruct from"""

    bl_idname = "FEWVIEW_UL_views"

    def draw_item(self, context: Any, layout: Any, data: Any, view: Any, icon: int, active: Any, name: str) -> None:
        row = layout.row(align=True)
        row.active = view.use
        picture = row.row()
        picture.scale_y = 1 / _ROW_HEIGHT  # it has its own scale, and would get the list's too
        picture.template_icon(thumbnails.icon(view), scale=_ROW_HEIGHT)
        row.label(text=view.label, icon=_ICONS[view.kind], translate=False)
        row.prop(view, "use", text="", emboss=False, icon="CHECKBOX_HLT" if view.use else "CHECKBOX_DEHLT")

    def draw_filter(self, context: Any, layout: Any) -> None:
        """The list is too short to need one."""


class AddMenu(bpy.types.Menu):
    """Add photos or cameras to the list"""

    bl_idname = "FEWVIEW_MT_add"
    bl_label = "Add Views"

    def draw(self, context: Any) -> None:
        layout = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("fewview.add_photos", text="Photos...", icon="IMAGE_DATA")
        layout.separator()
        layout.operator("fewview.add_cameras", text="Selected Cameras", icon="OUTLINER_OB_CAMERA")
        layout.operator("fewview.add_viewport", text="Current View", icon="VIEW_CAMERA")
        layout.operator("fewview.add_frames", text="Animation Frames", icon="RENDER_ANIMATION")
        layout.operator("fewview.add_around", text="Around Selection", icon="SPHERE")


def draw_views(layout: Any, settings: Any) -> None:
    if not settings.views:
        box = layout.box().column()
        box.label(text="Drop photos here, or:")
        row = box.row(align=True)
        row.scale_y = 1.3
        row.operator("fewview.add_photos", icon="IMAGE_DATA")
        row.menu(AddMenu.bl_idname, text="", icon="DOWNARROW_HLT")
        return
    row, rows = layout.row(), min(max(len(settings.views), 3), 5)
    tall = row.column()
    tall.scale_y = _ROW_HEIGHT
    tall.template_list(ViewList.bl_idname, "", settings, "views", settings, "active_view", rows=rows, maxrows=rows)
    buttons = row.column(align=True)
    buttons.menu(AddMenu.bl_idname, text="", icon="ADD")
    buttons.operator("fewview.remove_view", text="", icon="REMOVE")
    buttons.separator()
    buttons.operator("fewview.clear_views", text="", icon="TRASH")


def draw_view(layout: Any, view: Any) -> None:
    layout.template_icon(thumbnails.icon(view), scale=7)
    fields = form(layout)
    fields.prop(view, "path" if view.kind == Kind.PHOTO else "camera")
    if view.kind != Kind.RENDER:
        fields.prop(view, "mask")
    elif view.use_frame:
        fields.prop(view, "frame")


CLASSES = ViewList, AddMenu
