"""Blender's meshes and point clouds from arrays and back, one array to a step."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from ..steps import Steps, by_id
from .shapes import COLOUR, Shape

NATIVE_SPLATS = "type" in bpy.types.PointCloud.bl_rna.properties

_STEP = "fewview_step"
_LAYOUTS = {
    "FLOAT": ("value", 1),
    "INT": ("value", 1),
    "INT32_2D": ("value", 2),
    "FLOAT2": ("vector", 2),
    "FLOAT_VECTOR": ("vector", 3),
    "FLOAT4": ("vector", 4),
    "FLOAT_COLOR": ("color", 4),
    "QUATERNION": ("value", 4),
}


def build(name: str, shape: Shape) -> Steps[Any]:
    """A data block that nothing uses yet. If undo takes it away or back meanwhile, it is begun again."""
    while True:
        if data := (yield from _attempt(name, shape)):
            return data


def read(data: Any, name: str) -> np.ndarray:
    """(N, width) float32."""
    attribute = data.attributes[name]
    key, width = _LAYOUTS[attribute.data_type]
    values = np.empty((len(attribute.data), width), np.float32)
    attribute.data.foreach_get(key, values.ravel())
    return values


def world_positions(target: Any) -> np.ndarray:
    matrix = np.array(target.matrix_world)
    return read(target.data, "position") @ matrix[:3, :3].T + matrix[:3, 3]


def discard(data: Any) -> None:
    """Unless something uses it."""
    if data and not data.users:
        _store(isinstance(data, bpy.types.PointCloud)).remove(data)


def _store(native_splats: bool) -> Any:
    return bpy.data.pointclouds if native_splats else bpy.data.meshes


def _attempt(name: str, shape: Shape) -> Steps[Any]:
    uid = _store(shape.native_splats).new(name).session_uid

    def block() -> Any:
        return by_id(_store(shape.native_splats), uid)

    finished = False
    try:
        for step, _ in enumerate(_fill(block, shape)):
            block()[_STEP] = step
            yield None
            if not block() or block().get(_STEP) != step:
                return None
        del block()[_STEP]
        finished = True
        return block()
    finally:
        if not finished:
            discard(block())


def _fill(block: Any, shape: Shape) -> Iterator[None]:
    """`block` finds the data block anew."""
    if shape.native_splats:
        block().type = "GAUSSIAN_SPLAT"
        block().resize(len(shape.positions))
    else:
        block().vertices.add(len(shape.positions))
    yield
    if faces := len(shape.face_starts):
        block().edges.add(len(shape.attributes[".edge_verts"].values))
        yield
        block().loops.add(3 * faces)
        yield
        block().polygons.add(faces)
        yield
        block().polygons.foreach_set("loop_start", shape.face_starts)
        yield
    for name, attribute in shape.attributes.items():
        if attribute.values.size:
            if name not in block().attributes:
                block().attributes.new(name, attribute.kind, attribute.domain)
                yield
            block().attributes[name].data.foreach_set(_LAYOUTS[attribute.kind][0], attribute.values.ravel())
            yield
    if COLOUR in block().attributes:
        colours = block().color_attributes
        colours.active_color_name = colours.default_color_name = COLOUR
