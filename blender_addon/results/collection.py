"""One collection for each job. Its objects are found by their tags, so undo, renaming and deleting do no harm.

They are children of one empty, the root, which moves, turns and scales the result as a whole.
"""

from enum import StrEnum
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from .. import viewports
from ..protocol.errors import FewviewError
from ..steps import by_id

FORMAT = 1
"""Of all that a result stores in a .blend file."""
JOB, ROLE, TEXTURED = "fewview_job", "fewview_role", "fewview_textured"

_FORMAT, _ROOT_FROM_FRAME = "fewview_format", "fewview_root_from_frame"


class Role(StrEnum):
    ROOT = "root"
    CAMERA = "camera"
    NEXT_PHOTO = "next photo"
    POINTS = "points"
    MESH = "mesh"
    PREVIEW = "preview"
    """Unfinished splats have their own role, so that they are never taken for the result."""
    SPLATS = "splats"
    BACKDROP = "backdrop"
    CROP_BOX = "crop box"


SPLAT_ROLES = Role.BACKDROP, Role.PREVIEW, Role.SPLATS
SHAPE_ROLES = Role.POINTS, Role.MESH, *SPLAT_ROLES


def scene_by_id(session_uid: int) -> Any:
    if not (scene := by_id(bpy.data.scenes, session_uid)):
        raise FewviewError("The job's scene was deleted.")
    return scene


def new_result(scene: Any, job: str, name: str) -> Any:
    result = bpy.data.collections.new(name)
    result[_FORMAT], result[JOB] = FORMAT, job
    scene.collection.children.link(result)
    scene.fewview.result = result
    return result


def is_result(collection: Any) -> bool:
    """One from a later release is left alone."""
    return bool(collection.get(_FORMAT) == FORMAT)


def results_in(scene: Any) -> list[Any]:
    return [each for each in scene.collection.children_recursive if is_result(each)]


def result_of_job(scene: Any, job: str) -> Any:
    return next((each for each in results_in(scene) if each[JOB] == job), None)


def active_result(scene: Any) -> Any:
    """The chosen one, or else the last, or None."""
    results = results_in(scene)
    return scene.fewview.result if scene.fewview.result in results else next(reversed(results), None)


def members(result: Any, *roles: Role) -> list[Any]:
    return [each for each in result.all_objects if each.get(ROLE) in roles]


def member(result: Any, *roles: Role) -> Any:
    return next(iter(members(result, *roles)), None)


def new_member(result: Any, role: Role, data: Any) -> Any:
    """Its own transform is in the frame of the job's cameras."""
    added = bpy.data.objects.new(role.title(), data)
    added[ROLE] = role.value
    result.objects.link(added)
    if role != Role.ROOT:
        added.parent = root(result)
        added.matrix_parent_inverse = Matrix(_root_from_frame(added.parent))
    return added


def root(result: Any) -> Any:
    """A deleted one is replaced."""
    if found := member(result, Role.ROOT):
        return found
    found = new_member(result, Role.ROOT, None)
    found.name, found[_ROOT_FROM_FRAME] = result.name, np.eye(4).ravel().tolist()
    for each in result.all_objects[:]:
        if each != found and ROLE in each and not each.parent:
            each.parent, each.matrix_parent_inverse = found, Matrix()
    return found


def world_from_frame(result: Any) -> np.ndarray:
    """Where the frame of the job's cameras is now."""
    parent = root(result)
    bpy.context.view_layer.update()
    return np.array(parent.matrix_world, np.float64) @ _root_from_frame(parent)


def move_root_alone(result: Any, world_from_root: np.ndarray) -> None:
    parent, frame = root(result), world_from_frame(result)
    new_from_old = np.linalg.inv(world_from_root) @ np.array(parent.matrix_world)
    parent[_ROOT_FROM_FRAME] = (np.linalg.inv(world_from_root) @ frame).ravel().tolist()
    parent.matrix_world = Matrix(world_from_root)
    for child in parent.children:
        child.matrix_parent_inverse = Matrix(new_from_old @ np.array(child.matrix_parent_inverse))


def is_shown(result: Any, *roles: Role) -> bool:
    return any(each.visible_get() for each in members(result, *roles))


def set_shown(result: Any, shown: bool, *roles: Role) -> None:
    for each in members(result, *roles):
        show(each, shown)
    if shown and Role.MESH in roles and (mesh := member(result, Role.MESH)):
        viewports.show_colours(textured=TEXTURED in mesh.data)
    elif shown and Role.POINTS in roles:
        viewports.show_colours(textured=False)


def show(target: Any, shown: bool) -> None:
    """With the eye in the outliner, and in renders."""
    target.hide_render = not shown
    for layer in (layer for scene in target.users_scene for layer in scene.view_layers):
        try:
            target.hide_set(not shown, view_layer=layer)
        except RuntimeError:  # its collection is excluded from that layer
            continue


def _root_from_frame(parent: Any) -> np.ndarray:
    return np.reshape(parent[_ROOT_FROM_FRAME][:], (4, 4))
