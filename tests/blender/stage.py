"""A Blender scene to reconstruct: a mottled monkey, far from the origin, and cameras around it."""

import math

import bpy
from mathutils import Vector

PLACE = Vector((100, -50, 20))


def add_camera(azimuth, elevation, distance=5.0):
    turn, rise = math.radians(azimuth), math.radians(elevation)
    back = Vector((math.sin(turn) * math.cos(rise), -math.cos(turn) * math.cos(rise), math.sin(rise)))
    bpy.ops.object.camera_add(location=PLACE + distance * back, rotation=back.to_track_quat("Z", "Y").to_euler())
    return bpy.context.object


def glow(target, colour=None):
    """Gives an object a material that needs no light: one linear colour, or else noise."""
    material = bpy.data.materials.new("glow")
    material.use_nodes = True
    nodes, links = material.node_tree.nodes, material.node_tree.links
    emission = nodes.new("ShaderNodeEmission")
    links.new(emission.outputs[0], nodes["Material Output"].inputs[0])
    if colour:
        emission.inputs[0].default_value = colour
    else:
        noise = nodes.new("ShaderNodeTexNoise")
        noise.inputs["Scale"].default_value, noise.inputs["Roughness"].default_value = 14, 0.7
        squared = nodes.new("ShaderNodeGamma")
        squared.inputs[1].default_value = 2
        links.new(noise.outputs["Color"], squared.inputs[0])
        links.new(squared.outputs[0], emission.inputs[0])
    target.data.materials.append(material)


def use_cycles(width=240, height=180):
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 8, False
    scene.render.resolution_x, scene.render.resolution_y = width, height
    return scene


def build(size=1.0, wall=False):
    """With its cameras on the list."""
    use_cycles().fewview.quality = "draft"
    bpy.ops.mesh.primitive_monkey_add(size=2 * size, location=PLACE, rotation=(0, 0.3, 0.2))
    glow(monkey := bpy.context.object)
    if wall:
        bpy.ops.mesh.primitive_plane_add(size=14, location=PLACE + Vector((0, 2, 0)), rotation=(math.pi / 2, 0, 0))
        glow(bpy.context.object)
    for angles in ((-25, 10), (0, 22), (25, 8)):
        lens = add_camera(*angles, 5 * size).data
        lens.clip_start, lens.clip_end = size / 10, size * 100
    bpy.ops.object.select_all(action="DESELECT")
    bpy.ops.fewview.add_cameras()
    return monkey
