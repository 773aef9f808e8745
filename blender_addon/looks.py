"""The material and node group that make results visible. Both are plain Blender data, and outlive the add-on."""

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


def solids() -> Any:
    """A small solid on each vertex that has a size. Unlike Blender's points, these show colour in Solid mode."""
    if group := _existing(bpy.data.node_groups, "solids"):
        return group
    group = bpy.data.node_groups.new("Fewview Solids", "GeometryNodeTree")
    group[_KIND] = "solids"
    for direction in ("INPUT", "OUTPUT"):
        group.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    vertices = _node(group, "NodeGroupInput")
    scale = _node(group, "GeometryNodeInputNamedAttribute", {"Name": SCALE}, data_type="FLOAT_VECTOR")
    rotation = _node(group, "GeometryNodeInputNamedAttribute", {"Name": ROTATION}, data_type="QUATERNION")
    octahedron = _node(group, "GeometryNodeMeshUVSphere", {"Segments": 4, "Rings": 2, "Radius": 1.25})
    inputs = {"Points": vertices, "Selection": scale, "Instance": octahedron, "Scale": scale, "Rotation": rotation}
    instances = _node(group, "GeometryNodeInstanceOnPoints", inputs)
    # Realised together with the vertices, the solids inherit which attribute is their colour.
    both = _node(group, "GeometryNodeJoinGeometry", {"Geometry": instances})
    group.links.new(vertices, both.node.inputs["Geometry"])
    mesh = _node(group, "GeometryNodeRealizeInstances", {"Geometry": both})
    painted = _node(group, "GeometryNodeSetMaterial", {"Geometry": mesh, "Material": photo_material()})
    _node(group, "NodeGroupOutput", {"Geometry": painted})
    return group


def _existing(blocks: Any, kind: str) -> Any:
    return next((block for block in blocks if block.get(_KIND) == kind), None)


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
