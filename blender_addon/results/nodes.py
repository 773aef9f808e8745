"""Builds node trees."""

from typing import Any

import bpy


def node(tree: Any, kind: str, inputs: dict[Any, Any] | None = None, **settings: Any) -> Any:
    """Adds a node, links or sets its inputs, and returns its first output."""
    added = tree.nodes.new(kind)
    added.location = 220 * len(tree.nodes), 0
    for name, value in settings.items():
        setattr(added, name, value)
    for name, value in (inputs or {}).items():
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, added.inputs[name])
        else:
            added.inputs[name].default_value = value
    return added.outputs[0] if added.outputs else None


def geometry_group(name: str) -> tuple[Any, Any]:
    """A new group for a modifier, and the socket of its incoming geometry."""
    group = bpy.data.node_groups.new(name, "GeometryNodeTree")
    for direction in ("INPUT", "OUTPUT"):
        group.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    return group, node(group, "NodeGroupInput")
