"""The materials and node groups that make results visible. All are plain Blender data, and outlive the add-on."""

from typing import Any

import bpy

from .nodes import geometry_group, node
from .shapes import BASE, COLOUR, RADIUS, ROTATION, SCALE

_KIND = "fewview_look"


def colour_material() -> Any:
    """Emits the vertex colours, which already hold the light of the views."""
    if material := _existing(bpy.data.materials, "colours"):
        return material
    material = _emitting("Fewview Colours", "ShaderNodeAttribute", attribute_name=COLOUR)
    material[_KIND] = "colours"
    return material


def texture_material(image: Any) -> Any:
    return _emitting("Fewview Texture", "ShaderNodeTexImage", image=image, extension="EXTEND")


def point_solids() -> Any:
    """A small solid on each vertex that has a radius. Unlike Blender's points, these show colour in Solid mode."""
    if group := _existing(bpy.data.node_groups, "points"):
        return group
    group, vertices = geometry_group("Fewview Points")
    radius, group[_KIND] = _attribute(group, RADIUS, "FLOAT"), "points"
    node(group, "NodeGroupOutput", {"Geometry": _solids(group, vertices, {"Selection": radius, "Scale": radius})})
    return group


def splat_solids() -> Any:
    """For renders before Blender 5.3, an opaque solid for each splat. The viewport is left to our shader."""
    if group := _existing(bpy.data.node_groups, "splats"):
        return group
    group, vertices = geometry_group("Fewview Splats")
    group[_KIND] = "splats"
    base = node(group, "FunctionNodeSeparateColor", {"Color": _attribute(group, BASE, "FLOAT_COLOR")}).node
    # An opaque ellipsoid of sqrt(2 opacity) sigmas stops as much light as the Gaussian does.
    doubled = node(group, "ShaderNodeMath", {0: base.outputs["Alpha"], 1: 2}, operation="MULTIPLY")
    sigmas = node(group, "ShaderNodeMath", {0: doubled}, operation="SQRT")
    size = node(
        group, "ShaderNodeVectorMath", {0: _attribute(group, SCALE, "FLOAT_VECTOR"), 1: sigmas}, operation="MULTIPLY"
    )
    solids = _solids(group, vertices, {"Scale": size, "Rotation": _attribute(group, ROTATION, "QUATERNION")})
    inputs = {"Switch": node(group, "GeometryNodeIsViewport"), "False": solids}
    node(group, "NodeGroupOutput", {"Geometry": node(group, "GeometryNodeSwitch", inputs, input_type="GEOMETRY")})
    return group


def has_splat_solids() -> bool:
    return _existing(bpy.data.node_groups, "splats") is not None


def _solids(group: Any, vertices: Any, inputs: dict[str, Any]) -> Any:
    octahedron = node(group, "GeometryNodeMeshUVSphere", {"Segments": 4, "Rings": 2, "Radius": 1.25})
    instances = node(group, "GeometryNodeInstanceOnPoints", {"Points": vertices, "Instance": octahedron} | inputs)
    # Realised together with one of the vertices, the solids inherit which attribute is their colour.
    others = node(group, "GeometryNodeInputIndex")
    first = node(group, "GeometryNodeDeleteGeometry", {"Geometry": vertices, "Selection": others})
    both = node(group, "GeometryNodeJoinGeometry", {"Geometry": instances})
    group.links.new(first, both.node.inputs["Geometry"])
    mesh = node(group, "GeometryNodeRealizeInstances", {"Geometry": both})
    return node(group, "GeometryNodeSetMaterial", {"Geometry": mesh, "Material": colour_material()})


def _attribute(group: Any, name: str, kind: str) -> Any:
    return node(group, "GeometryNodeInputNamedAttribute", {"Name": name}, data_type=kind)


def _emitting(name: str, source: str, **settings: Any) -> Any:
    material = bpy.data.materials.new(name)
    if not material.node_tree:
        material.use_nodes = True
    material.cycles.emission_sampling = "NONE"  # or each face would be a lamp
    tree = material.node_tree
    tree.nodes.clear()
    colour = node(tree, source, **settings)
    node(tree, "ShaderNodeOutputMaterial", {"Surface": node(tree, "ShaderNodeEmission", {"Color": colour})})
    tree.nodes.active = colour.node  # which Solid mode and texture painting use
    return material


def _existing(blocks: Any, kind: str) -> Any:
    return next((block for block in blocks if block.get(_KIND) == kind), None)
