"""Where a result stands in the scene."""

from typing import Any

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


def step_aside(result: Any, scene: Any) -> None:
    """Out of objects of its own size that would hide it. Found cameras have their origin under the subject.

    It goes by the cameras alone, which are the same whichever previews arrive.
    """
    spot = np.zeros(3)
    reach = 0.4 * float(np.median([each.location.length for each in members(result, Role.CAMERA)] or [1]))
    others = [each for each in scene.objects if each.type in _SOLID and result not in each.users_collection]
    for low, high in sorted((_bounds(each) for each in others if each.visible_get()), key=lambda box: box[0][0]):
        if (low - reach < spot).all() and (spot < high + reach).all() and (high - low).max() < 20 * reach:
            spot[0] = np.ceil(high[0] + 3 * reach)
    root(result).location = spot


def central_camera(result: Any) -> Any:
    cameras = members(result, Role.CAMERA)
    mean = sum((each.location for each in cameras), Vector()) / max(len(cameras), 1)
    return min(cameras, key=lambda each: (each.location - mean).length, default=None)


def look_at(result: Any, shape: Shape) -> None:
    """Turns the viewports to it, from its most central camera."""
    middle = Vector((world_from_frame(result) @ [*shape.middle, 1])[:3])
    if central := central_camera(result):
        viewports.look_at(middle, central.matrix_world)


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
    viewports.scale_about(parent.matrix_world.translation, factor)
    for camera in members(result, Role.CAMERA, Role.NEXT_PHOTO):
        camera.data.clip_start, camera.data.clip_end = camera.data.clip_start * factor, camera.data.clip_end * factor


def _bounds(target: Any) -> tuple[np.ndarray, np.ndarray]:
    corners = np.array([target.matrix_world @ Vector(corner) for corner in target.bound_box])
    return corners.min(0), corners.max(0)
