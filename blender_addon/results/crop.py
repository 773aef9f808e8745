"""The crop box: an empty whose modifier hides, while it is moved, all of a result that lies outside it."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from . import blocks
from .collection import SHAPE_ROLES, Role, member, members, new_member, world_from_frame
from .nodes import geometry_group, node
from .shapes import sample

_NAME = "Fewview Crop"
_SLACK = 0.005
"""A mesh that was made for the box has vertices on its walls, which rounding must not put outside."""


def add(result: Any, around: Any) -> Any:
    """Returns the box, which starts around most of that object, and at its full height."""
    frame_from_world = np.linalg.inv(world_from_frame(result))
    points = sample(blocks.world_positions(around))
    low, high = np.percentile(points, (5, 95), axis=0)
    # Most points are on the ground, and the few above them are the subject.
    heights = points[((low <= points) & (points <= high))[:, :2].all(1), 2]
    low[2], high[2] = np.percentile(heights if len(heights) else points[:, 2], (0.5, 100))
    world_from_box = np.diag([*np.maximum(0.6 * (high - low), 0.05 * (high - low).max()), 1])
    world_from_box[:3, 3] = (low + high) / 2
    box = new_member(result, Role.CROP_BOX, None)
    box.empty_display_type, box.show_in_front = "CUBE", True
    box.matrix_basis = Matrix(frame_from_world @ world_from_box)
    group = _group(box)
    for each in members(result, *SHAPE_ROLES):
        _attach(each, group)
    return box


def remove(result: Any) -> None:
    groups = {_modifier(each).node_group for each in result.all_objects if _modifier(each)}
    for each in result.all_objects[:]:
        if modifier := _modifier(each):
            each.modifiers.remove(modifier)
    boxes = {*members(result, Role.CROP_BOX), *(group.nodes[_NAME].inputs["Object"].default_value for group in groups)}
    bpy.data.batch_remove([each for each in (*groups, *boxes) if each])


def share(result: Any, target: Any) -> None:
    """Crops a new object as the others are."""
    if modifier := next(filter(None, map(_modifier, result.all_objects)), None):
        _attach(target, modifier.node_group)


def box_in(result: Any) -> Any:
    return next(filter(None, map(box_of, result.all_objects)), None) or member(result, Role.CROP_BOX)


def box_of(target: Any) -> Any:
    """The box that crops this object now, if any."""
    modifier = _modifier(target)
    return (
        modifier.node_group.nodes[_NAME].inputs["Object"].default_value if modifier and modifier.show_viewport else None
    )


def box_from_object(target: Any) -> np.ndarray:
    """Takes what is kept of the object into the cube from -1 to 1. Without a box, that is everything."""
    box = box_of(target)
    return np.array(box.matrix_world.inverted_safe() @ target.matrix_world) if box else np.zeros((4, 4))


def for_backend(result: Any) -> list[float] | None:
    """As MeshSettings.crop."""
    if not (box := box_in(result)):
        return None
    return (np.linalg.inv(world_from_frame(result)) @ np.array(box.matrix_world))[:3].ravel().tolist()


def _modifier(target: Any) -> Any:
    modifier = target.modifiers.get(_NAME)
    return modifier if modifier and modifier.node_group and _NAME in modifier.node_group.nodes else None


def _attach(target: Any, group: Any) -> None:
    target.modifiers.new(_NAME, "NODES").node_group = group
    target.modifiers.move(len(target.modifiers) - 1, 0)


def _group(box: Any) -> Any:
    group, geometry = geometry_group(_NAME)
    placement = node(group, "GeometryNodeObjectInfo", {"Object": box}, transform_space="RELATIVE", name=_NAME).node
    inverse = node(group, "FunctionNodeInvertMatrix", {"Matrix": placement.outputs["Transform"]})
    position = node(group, "GeometryNodeInputPosition")
    local = node(group, "FunctionNodeTransformPoint", {"Vector": position, "Transform": inverse})
    reach = node(group, "ShaderNodeVectorMath", {0: local}, operation="ABSOLUTE")
    beyond = node(group, "ShaderNodeVectorMath", {0: reach, 1: (1 + _SLACK,) * 3}, operation="SUBTRACT")
    excess = node(group, "ShaderNodeVectorMath", {0: beyond, 1: (0, 0, 0)}, operation="MAXIMUM")
    # A box that has been deleted has no scale, and then nothing is outside it.
    size = node(group, "ShaderNodeVectorMath", {0: placement.outputs["Scale"]}, operation="ABSOLUTE")
    outside = node(group, "ShaderNodeVectorMath", {0: excess, 1: size}, operation="DOT_PRODUCT").node.outputs["Value"]
    kept = node(group, "GeometryNodeDeleteGeometry", {"Geometry": geometry, "Selection": outside})
    node(group, "NodeGroupOutput", {"Geometry": kept})
    return group
