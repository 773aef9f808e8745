"""Where a result stands in the scene."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from .. import viewports
from .collection import Role, members, move_root_alone, root, world_from_frame
from .ground import find_ground
from .shapes import Shape, sample

_SOLID = "MESH", "POINTCLOUD"


def centre_root(result: Any, shape: Shape) -> None:
    """So that the result turns and scales about its middle."""
    middle = (world_from_frame(result) @ [*shape.middle, 1])[:3]
    move_root_alone(result, np.array(Matrix.Translation(middle)))


def step_aside(result: Any, scene: Any, shape: Shape) -> None:
    """Out of objects of its own size, such as the default cube, that would hide it."""
    middle = np.array(root(result).location)
    reach = float(np.median(np.linalg.norm(shape.origin + sample(shape.positions) - shape.middle, axis=1)))
    others = [each for each in scene.objects if each.type in _SOLID and result not in each.users_collection]
    for low, high in sorted((_bounds(each) for each in others if each.visible_get()), key=lambda box: box[0][0]):
        if (low - reach < middle).all() and (middle < high + reach).all() and (high - low).max() < 20 * reach:
            middle[0] = high[0] + 3 * reach
    root(result).location = middle


def look_at(result: Any) -> None:
    """Turns the viewports to it, from its most central camera."""
    bpy.context.view_layer.update()
    if cameras := members(result, Role.CAMERA):
        mean = sum((each.matrix_world.translation for each in cameras), Vector()) / len(cameras)
        central = min(cameras, key=lambda each: (each.matrix_world.translation - mean).length)
        viewports.look_at(root(result).matrix_world.translation, central.matrix_world)


def level(result: Any, points: np.ndarray) -> None:
    """Lays the ground among those world points at height 0, and puts the root on it, upright."""
    parent, cameras = root(result), members(result, Role.CAMERA)
    centres = [each.matrix_world.translation for each in cameras] or [
        parent.matrix_world.translation + Vector((0, 0, 1))
    ]
    spot, normal = find_ground(sample(points), np.mean(centres, axis=0))
    pivot = np.array(parent.matrix_world.translation)
    foot, tilt = pivot - (pivot - spot) @ normal * normal, Vector((0, 0, 1)).rotation_difference(normal)
    scale = Vector((1, 1, 1)) * parent.matrix_world.median_scale
    move_root_alone(result, np.array(Matrix.LocRotScale(foot, tilt, scale)))
    parent.matrix_world = Matrix.LocRotScale((foot[0], foot[1], 0), None, scale)


def rescale(result: Any, factor: float) -> None:
    """About the root. The viewports follow, or the result might fill them or vanish."""
    parent = root(result)
    parent.scale *= factor
    for area in viewports.areas():
        view, pivot = area.spaces.active.region_3d, parent.matrix_world.translation
        view.view_location, view.view_distance = (
            pivot + (view.view_location - pivot) * factor,
            view.view_distance * factor,
        )
    for camera in members(result, Role.CAMERA, Role.NEXT_PHOTO):
        camera.data.clip_start, camera.data.clip_end = camera.data.clip_start * factor, camera.data.clip_end * factor


def _bounds(target: Any) -> tuple[np.ndarray, np.ndarray]:
    corners = np.array([target.matrix_world @ Vector(corner) for corner in target.bound_box])
    return corners.min(0), corners.max(0)
