"""The objects that hold a result's points, splats and mesh. New data never costs the user's own work on one."""

from typing import Any

import numpy as np
from mathutils import Matrix, Vector

from .. import images
from . import blocks, crop, looks, shapes
from .collection import ROLE, TEXTURED, Role, member, new_member, show

_ORIGIN, _CHECKSUM = "fewview_origin", "fewview_checksum"


def dress_mesh(data: Any, shape: shapes.Shape) -> None:
    """Gives it its material, and notes its shape, by which later edits are known."""
    data[_CHECKSUM] = shapes.checksum(shape.positions, len(data.loops))
    if shape.jpeg:
        data[TEXTURED] = True
    image = shape.jpeg and images.packed("Fewview Texture", ".jpg", shape.jpeg)
    data.materials.append(looks.texture_material(image) if image else looks.colour_material())


def place(result: Any, role: Role, data: Any, origin: np.ndarray) -> Any:
    """Returns the role's object, which is made if need be. It only gets new data, so its modifiers and place stay."""
    target = member(result, role, Role.PREVIEW) if role == Role.SPLATS else member(result, role)
    if target and _is_edited(target):
        target[ROLE], target.name = "edited", f"{target.name} (edited)"
        if target.mode == "OBJECT":
            show(target, False)
        target = None
    if target:
        old, target.data = target.data, data
        blocks.discard(old)
        if target[ROLE] != role:
            target[ROLE], target.name = role.value, role.title()
    else:
        target = new_member(result, role, data)
        target[_ORIGIN] = 0.0, 0.0, 0.0
        if role != Role.MESH and target.type == "MESH":
            solids = looks.point_solids() if role == Role.POINTS else looks.splat_solids()
            target.modifiers.new(solids.name, "NODES").node_group = solids
        crop.share(result, target)
        if role == Role.BACKDROP:
            show(target, False)
    target.matrix_basis = target.matrix_basis @ Matrix.Translation(Vector(origin - target[_ORIGIN][:]))
    target[_ORIGIN], data.name = origin.tolist(), role.title()
    return target


def _is_edited(target: Any) -> bool:
    """Such an object is the user's now."""
    if target.mode != "OBJECT":
        return True
    if target[ROLE] != Role.MESH:
        return False
    data = target.data
    painted = any(image.is_dirty for image in _textures(data))
    return painted or data.get(_CHECKSUM) != shapes.checksum(blocks.read(data, "position"), len(data.loops))


def _textures(data: Any) -> list[Any]:
    trees = [material.node_tree for material in data.materials if material and material.node_tree]
    return [node.image for tree in trees for node in tree.nodes if node.type == "TEX_IMAGE" and node.image]
