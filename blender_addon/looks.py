"""The material and node groups that make results visible. All are plain Blender data, and outlive the add-on."""

from typing import Any

import bpy

from .geometry import COLOUR, ROTATION, SCALE

_KIND = "fewview_look"


def photo_material() -> Any:
    """Emits the vertex colours, which already hold the light of the views."""
    if material := _existing(bpy.data.materials, "photo"):
        return material
    material = bpy.data.materials.new("Fewview Photo")
    material[_KIND] = "photo"
    if not material.node_tree:
        material.use_nodes = True
    material.cycles.emission_sampling = "NONE"  # or each face would be a lamp
    tree = material.node_tree
    tree.nodes.clear()
    colour = _node(tree, "ShaderNodeAttribute", attribute_name=COLOUR)
    emission = _node(tree, "ShaderNodeEmission", {"Color": colour})
    _node(tree, "ShaderNodeOutputMaterial", {"Surface": emission})
    return material


def dots() -> Any:
    """Turns vertices into points that render, each about as wide as the gap to its neighbour."""
    if group := _existing(bpy.data.node_groups, "dots"):
        return group
    group, vertices = _new_group("Fewview Points", "dots")
    position = _node(group, "GeometryNodeInputPosition")
    nearest = _node(group, "GeometryNodeIndexOfNearest")
    beside = _node(group, "GeometryNodeFieldAtIndex", {"Index": nearest, "Value": position}, data_type="FLOAT_VECTOR")
    gap = _node(group, "ShaderNodeVectorMath", {0: position, 1: beside}, operation="DISTANCE").node.outputs["Value"]
    typical = _node(group, "GeometryNodeAttributeStatistic", {"Geometry": vertices, "Attribute": gap})
    radius = typical.node.outputs["Median"]
    return _finish(group, _node(group, "GeometryNodeMeshToPoints", {"Mesh": vertices, "Radius": radius}))


def ellipsoids() -> Any:
    """Stands in for splats before Blender 5.3: a small solid on each vertex, with its size and turn."""
    if group := _existing(bpy.data.node_groups, "ellipsoids"):
        return group
    group, vertices = _new_group("Fewview Splats", "ellipsoids")
    inputs = {
        "Points": vertices,
        "Instance": _node(group, "GeometryNodeMeshUVSphere", {"Segments": 4, "Rings": 2, "Radius": 1.25}),
        "Scale": _node(group, "GeometryNodeInputNamedAttribute", {"Name": SCALE}, data_type="FLOAT_VECTOR"),
        "Rotation": _node(group, "GeometryNodeInputNamedAttribute", {"Name": ROTATION}, data_type="QUATERNION"),
    }
    # As one mesh: the viewport draws each instance by itself, and shows no colours on them.
    instances = _node(group, "GeometryNodeInstanceOnPoints", inputs)
    return _finish(group, _node(group, "GeometryNodeRealizeInstances", {"Geometry": instances}))


def _existing(blocks: Any, kind: str) -> Any:
    return next((block for block in blocks if block.get(_KIND) == kind), None)


def _new_group(name: str, kind: str) -> tuple[Any, Any]:
    group = bpy.data.node_groups.new(name, "GeometryNodeTree")
    group[_KIND] = kind
    for direction in ("INPUT", "OUTPUT"):
        group.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    return group, _node(group, "NodeGroupInput")


def _finish(group: Any, geometry: Any) -> Any:
    painted = _node(group, "GeometryNodeSetMaterial", {"Geometry": geometry, "Material": photo_material()})
    _node(group, "NodeGroupOutput", {"Geometry": painted})
    return group


def _node(tree: Any, kind: str, inputs: dict[Any, Any] | None = None, **settings: Any) -> Any:
    """Adds a node, links or sets its inputs, and returns its first output."""
    node = tree.nodes.new(kind)
    node.location = 220 * len(tree.nodes), 0
    for name, value in settings.items():
        setattr(node, name, value)
    for name, value in (inputs or {}).items():
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, node.inputs[name])
        else:
            node.inputs[name].default_value = value
    return node.outputs[0] if node.outputs else None
