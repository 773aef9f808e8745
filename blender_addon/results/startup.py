"""A scene that is still as Blender starts holds no work of the user's, so it is given over to its first result."""

from typing import Any

from mathutils import Vector

from .. import viewports
from .collection import show

_PLACES = {"MESH": (0, 0, 0), "LIGHT": (4.076, 1.005, 5.904), "CAMERA": (7.359, -6.926, 4.958)}
_FRAME = 1920, 1080


def is_untouched(scene: Any, result: Any) -> bool:
    """Whether all that it holds besides the result is the default cube, light and camera, or less."""
    return all(_is_default(each) for each in _others(scene, result))


def make_way(scene: Any, result: Any) -> None:
    for each in _others(scene, result):
        if each.type != "LIGHT":
            show(each, False)
    for area in viewports.areas():
        area.spaces.active.overlay.show_relationship_lines = False  # one from each camera would cross the subject


def match_photo(scene: Any, size: tuple[int, int]) -> None:
    """So that a render has the photo's shape, and its colours, which AgX would wash out and Workbench leave out."""
    render = scene.render
    if all(size) and (render.resolution_x, render.resolution_y) == _FRAME:
        render.resolution_x, render.resolution_y = (round(side * max(_FRAME) / max(size)) for side in size)
    if (scene.view_settings.view_transform, scene.view_settings.look) == ("AgX", "None"):
        scene.view_settings.view_transform = "Standard"
    if (workbench := scene.display.shading).color_type == "MATERIAL":
        workbench.color_type, workbench.light = "TEXTURE", "FLAT"


def _others(scene: Any, result: Any) -> list[Any]:
    return [each for each in scene.objects if result not in each.users_collection]


def _is_default(target: Any) -> bool:
    if target.type not in _PLACES or (target.location - Vector(_PLACES[target.type])).length > 0.01:
        return False
    return target.type != "MESH" or (len(target.data.vertices), target.dimensions[:]) == (8, (2, 2, 2))
