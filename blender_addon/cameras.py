"""Blender's cameras as ours."""

from typing import Any

import numpy as np

from .protocol.camera import FLIP_Y_AND_Z, Camera
from .protocol.errors import FewviewError


def chosen_cameras(context: Any) -> list[Any]:
    """The selected cameras, or all visible ones if none is selected."""
    cameras = [each for each in context.view_layer.objects if each and each.type == "CAMERA" and each.visible_get()]
    return sorted([each for each in cameras if each.select_get()] or cameras, key=lambda each: each.name)


def check_camera(source: Any) -> None:
    if source.data.type != "PERSP":
        raise FewviewError(f'"{source.name}" is not a perspective camera. Change its type, or leave it unselected.')
    if source.matrix_world.determinant() <= 0:
        raise FewviewError(f'"{source.name}" is mirrored or has no size. Clear its scale, or leave it unselected.')


def describe_camera(source: Any, scene: Any, depsgraph: Any, width: int, height: int) -> Camera:
    """For a render of that size. Blender's own projection accounts for sensor fit, lens shift and pixel aspect."""
    evaluated, render = source.evaluated_get(depsgraph), scene.render
    clip = evaluated.calc_matrix_camera(
        depsgraph, x=width, y=height, scale_x=render.pixel_aspect_x, scale_y=render.pixel_aspect_y
    )
    world_from_camera = np.array(evaluated.matrix_world.normalized(), np.float64) @ FLIP_Y_AND_Z
    fx, fy = clip[0][0] * width / 2, clip[1][1] * height / 2
    cx, cy = (1 - clip[0][2]) * width / 2, (1 + clip[1][2]) * height / 2
    return Camera(width, height, fx, fy, cx, cy, world_from_camera)
