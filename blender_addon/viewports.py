"""The 3D views of every window."""

from typing import Any

import bpy
from mathutils import Quaternion


def areas(*kinds: str) -> list[Any]:
    windows = bpy.context.window_manager.windows
    return [area for window in windows for area in window.screen.areas if area.type in (kinds or ("VIEW_3D",))]


def redraw() -> None:
    for area in areas():
        area.tag_redraw()


def redraw_panels() -> None:
    """Not the 3D view beside them, which may be slow to draw."""
    for area in areas("VIEW_3D", "PREFERENCES"):
        for region in area.regions:
            if region.type == ("UI" if area.type == "VIEW_3D" else "WINDOW"):
                region.tag_redraw()


def is_dragging() -> bool:
    windows = bpy.context.window_manager.windows
    return any(each.bl_idname.startswith("TRANSFORM_OT") for window in windows for each in window.modal_operators)


def show_colours(textured: bool) -> None:
    """Solid mode, as it comes, would draw everything grey. It shows textures or colour attributes, never both."""
    for area in areas():
        shading = area.spaces.active.shading
        if shading.type == "SOLID" and shading.color_type in ("MATERIAL", "VERTEX", "TEXTURE"):
            if shading.color_type == "MATERIAL" and shading.light == "STUDIO" and shading.studio_light == "Default":
                shading.studio_light = "paint.sl"  # the colours already hold the views' shadows, and this adds few
            shading.color_type = "TEXTURE" if textured else "VERTEX"


def look_at(target: Any, world_from_camera: Any) -> None:
    """From behind and above that camera, so that it is in the picture but not in the way."""
    for area in areas():
        view = area.spaces.active.region_3d
        view.view_perspective = "PERSP"
        view.view_rotation = world_from_camera.to_quaternion() @ Quaternion((1, 0, 0), -0.2)
        _stand_off(area.spaces.active, target, 1.4 * (world_from_camera.translation - target).length)


def scale_about(pivot: Any, factor: float) -> None:
    """So that what was scaled in the same way looks as it did."""
    for area in areas():
        view = area.spaces.active.region_3d
        _stand_off(area.spaces.active, pivot + (view.view_location - pivot) * factor, view.view_distance * factor)


def _stand_off(space: Any, target: Any, distance: float) -> None:
    """A landscape or a coin would be cut off by the usual clipping."""
    space.region_3d.view_location, space.region_3d.view_distance = target, distance
    space.clip_start, space.clip_end = min(space.clip_start, distance / 50), max(space.clip_end, distance * 20)


def push_undo(message: str) -> None:
    """Tasks change data from a timer, where Blender records no undo step by itself."""
    if not bpy.app.background:
        bpy.ops.ed.undo_push(message=message)
