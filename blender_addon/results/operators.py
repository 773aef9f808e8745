# mypy: disable-error-code="valid-type"
"""The tools that work on a result."""

from typing import Any

import bpy
import numpy as np
from bpy.props import FloatProperty, FloatVectorProperty
from bpy_extras import view3d_utils  # type: ignore[import-not-found]
from mathutils import Vector

from ..buttons import Button, EditButton
from ..protocol.errors import FewviewError
from . import blocks, crop, placement
from .collection import Role, active_result, member, set_shown


def _surface(context: Any) -> Any:
    result = active_result(context.scene)
    return result and (member(result, Role.MESH) or member(result, Role.POINTS))


class _Tool(EditButton):
    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        if context.mode != "OBJECT":
            return "Go to Object Mode first"
        return None if _surface(context) else "There is no result with a mesh or points"


class Level(_Tool, bpy.types.Operator):
    """Lay the result's largest level surface on the floor. In Edit Mode, the selected vertices say which surface"""

    bl_idname = "fewview.level"
    bl_label = "Level Ground"

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        return None if context.mode == "EDIT_MESH" and _surface(context) else super().obstacle(context)

    def act(self, context: Any) -> None:
        picked = context.object if context.mode == "EDIT_MESH" else None
        if picked:  # the undo steps of edit mode would not hold a moved root
            bpy.ops.object.mode_set(mode="OBJECT")
        context.view_layer.update()
        points = blocks.world_positions(picked or _surface(context))
        if picked:
            picked.data.vertices.foreach_get("select", selected := np.empty(len(points), bool))
            points = points[selected]
        if len(points) < 3:
            raise FewviewError("Select three or more vertices on the ground.")
        placement.level(active_result(context.scene), points)


class SetScale(_Tool, bpy.types.Operator):
    """Scale the whole result, so that two of its points are a known length apart"""

    bl_idname = "fewview.set_scale"
    bl_label = "Set Scale"
    bl_options = {"UNDO"}  # noqa: RUF012
    bl_property = "length"

    start: FloatVectorProperty(name="Start", description="One end, in the world", options={"HIDDEN"})
    end: FloatVectorProperty(name="End", description="The other end, in the world", options={"HIDDEN"})
    length: FloatProperty(name="Real Length", description="How long it really is", default=1, min=1e-6, unit="LENGTH")

    def invoke(self, context: Any, event: Any) -> Any:
        return context.window_manager.invoke_props_dialog(self)

    def act(self, context: Any) -> None:
        if not (measured := (Vector(self.end) - Vector(self.start)).length):
            raise FewviewError("The two ends are at the same place.")
        placement.rescale(active_result(context.scene), self.length / measured)


class PickLength(Button, bpy.types.Operator):
    """Click both ends of something whose length you know, and type that length. The whole result is scaled"""

    bl_idname = "fewview.pick_length"
    bl_label = "Set Scale"
    bl_options = {"INTERNAL"}  # noqa: RUF012

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        return _Tool.obstacle(context)

    def invoke(self, context: Any, event: Any) -> set[str]:
        if not member(result := active_result(context.scene), Role.MESH) or context.area.type != "VIEW_3D":
            self.report({"ERROR"}, "Setting the scale needs a mesh to click on, in a 3D view.")
            return {"CANCELLED"}
        set_shown(result, True, Role.MESH)
        self._ends: list[Vector] = []
        self._prompt(context, "Click one end of a known length on the mesh")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[str]:
        if event.type in ("ESC", "RIGHTMOUSE") or not self.poll(context):
            self.cancel(context)
            return {"CANCELLED"}
        if event.type != "LEFTMOUSE" or event.alt:
            return {"PASS_THROUGH"}  # so that the view can be turned between the clicks
        if event.value == "PRESS" and (spot := _under_mouse(context, event)):
            self._ends.append(spot)
            self._prompt(context, "Click the other end")
        if len(self._ends) < 2 or event.value != "RELEASE":
            return {"RUNNING_MODAL"}
        self.cancel(context)
        start, end = self._ends[:2]
        bpy.ops.fewview.set_scale("INVOKE_DEFAULT", start=start, end=end, length=(end - start).length)
        return {"FINISHED"}

    def cancel(self, context: Any) -> None:
        context.area.header_text_set(None)
        context.window.cursor_modal_restore()

    def _prompt(self, context: Any, text: str) -> None:
        context.area.header_text_set(f"{text}. Esc cancels")
        context.window.cursor_modal_set("EYEDROPPER")


def _under_mouse(context: Any, event: Any) -> Vector | None:
    region = next(each for each in context.area.regions if each.type == "WINDOW")
    arguments = region, region.data, (event.mouse_x - region.x, event.mouse_y - region.y)
    origin, direction = view3d_utils.region_2d_to_origin_3d(*arguments), view3d_utils.region_2d_to_vector_3d(*arguments)
    mesh = _surface(context)
    local = mesh.matrix_world.inverted_safe()
    hit, spot, *_ = mesh.ray_cast(local @ origin, local.to_3x3() @ direction)
    return mesh.matrix_world @ spot if hit else None


class AddCropBox(_Tool, bpy.types.Operator):
    """Add a box to move, turn and scale. What lies outside it is hidden, and left out of exports and new meshes"""

    bl_idname = "fewview.add_crop_box"
    bl_label = "Add Crop Box"

    def act(self, context: Any) -> None:
        crop.remove(result := active_result(context.scene))
        box = crop.add(result, _surface(context))
        for each in context.selected_objects:
            each.select_set(False)
        context.view_layer.update()
        if box.visible_get():
            box.select_set(True)
            context.view_layer.objects.active = box


class RemoveCropBox(_Tool, bpy.types.Operator):
    """Remove the box, and show again what it hid"""

    bl_idname = "fewview.remove_crop_box"
    bl_label = "Remove Crop Box"

    def act(self, context: Any) -> None:
        crop.remove(active_result(context.scene))


CLASSES = Level, SetScale, PickLength, AddCropBox, RemoveCropBox
