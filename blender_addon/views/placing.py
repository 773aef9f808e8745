"""New cameras in the scene."""

import math
from typing import Any

import bpy
import numpy as np
from mathutils import Euler, Matrix, Vector

from ..protocol.errors import FewviewError

_TAG = "fewview_cameras"
_SOLID = "MESH", "CURVE", "SURFACE", "META", "FONT", "CURVES", "POINTCLOUD", "VOLUME"
_GOLDEN = (5**0.5 - 1) / 2
_MARGIN = 1.05


def at_viewport(scene: Any, space: Any) -> Any:
    view = space.region_3d
    if view.view_perspective == "CAMERA" and space.camera:
        return space.camera
    if view.view_perspective != "PERSP":
        raise FewviewError("The viewport is orthographic. Switch it to perspective first (Numpad 5).")
    placement = Matrix.LocRotScale(view.view_location, view.view_rotation, None)
    camera = _new_camera(scene, "View", placement @ Matrix.Translation((0, 0, view.view_distance)), view.view_distance)
    camera.data.lens = space.lens / 2  # the viewport's sensor is twice as wide as a camera's
    return camera


def around(context: Any, count: int, arc: float, lowest: float, highest: float) -> list[Any]:
    """On a band of a sphere around the selection, which each camera frames whole. The arc is centred on the front."""
    corners = _selected_corners(context)
    centre = (corners.min(0) + corners.max(0)) / 2
    gap, turns = min(arc / (count - 1), math.tau / count), []
    for number in range(count):
        # Even steps around, with the heights of a Fibonacci lattice, spread any number of cameras evenly.
        turn, share = gap * (number - (count - 1) / 2), (0.5 + number * _GOLDEN) % 1
        rise = math.asin((1 - share) * math.sin(lowest) + share * math.sin(highest))
        turns.append(Euler((math.pi / 2 - rise, 0, turn)).to_matrix())
    render = context.scene.render
    sides = np.array([render.resolution_x * render.pixel_aspect_x, render.resolution_y * render.pixel_aspect_y])
    slopes = 18 / 50 * sides / sides.max()  # a new camera has a 50 mm lens, and 36 mm of sensor along the longer side
    seen = (corners - centre) @ np.array(turns)
    distance = float((_MARGIN * (np.abs(seen[..., :2]) / slopes).max(-1) + seen[..., 2]).max())
    placements = (Matrix.LocRotScale(Vector(centre) + distance * turn.col[2], turn, None) for turn in turns)
    return [_new_camera(context.scene, "Around", placement, distance) for placement in placements]


def _selected_corners(context: Any) -> np.ndarray:
    """Of the bounding boxes, with those of instances."""
    chosen, boxes = set(context.selected_objects), []
    for each in context.evaluated_depsgraph_get().object_instances:
        if each.object.type in _SOLID and (each.parent if each.is_instance else each.object).original in chosen:
            matrix = np.array(each.matrix_world)
            boxes.append(np.array(each.object.bound_box) @ matrix[:3, :3].T + matrix[:3, 3])
    if not boxes or not np.ptp(corners := np.concatenate(boxes), axis=0).any():
        raise FewviewError("Select the objects that the cameras should look at.")
    return corners


def _new_camera(scene: Any, name: str, world_from_camera: Any, distance: float) -> Any:
    collection = next((each for each in scene.collection.children_recursive if _TAG in each), None)
    if not collection:
        collection = bpy.data.collections.new("Fewview Cameras")
        collection[_TAG] = True
        scene.collection.children.link(collection)
    data = bpy.data.cameras.new(name)
    data.display_size, data.clip_start, data.clip_end = distance / 12, distance / 100, distance * 1000
    camera = bpy.data.objects.new(name, data)
    camera.matrix_world = world_from_camera
    collection.objects.link(camera)
    return camera
