"""The command line's meshes in Blender's own importers."""

import bpy
import numpy as np
import pytest


def imported(operator, path):
    """The corners of its triangles in the world, and its object."""
    bpy.ops.wm.read_homefile(use_empty=True)
    operator(filepath=str(path))
    bpy.context.view_layer.update()
    (shape,) = (each for each in bpy.context.scene.objects if each.type == "MESH")
    positions, corners = np.empty((len(shape.data.vertices), 3), "f"), np.empty(len(shape.data.loops), "i")
    shape.data.vertices.foreach_get("co", positions.ravel())
    shape.data.loops.foreach_get("vertex_index", corners)
    matrix = np.array(shape.matrix_world)
    return positions[corners] @ matrix[:3, :3].T + matrix[:3, 3], shape


@pytest.mark.parametrize("suffix", ["glb", "obj"])
def test_textured_meshes_lie_on_the_ply_and_have_its_colours(demo, suffix):
    expected, plain = imported(bpy.ops.wm.ply_import, demo / "mesh.ply")
    colours = np.array([each.color_srgb[:3] for each in plain.data.color_attributes[0].data])
    colours = colours[[loop.vertex_index for loop in plain.data.loops]]

    found, shape = imported(
        bpy.ops.import_scene.gltf if suffix == "glb" else bpy.ops.wm.obj_import, demo / f"mesh.{suffix}"
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)
    (image,) = (node.image for node in shape.active_material.node_tree.nodes if node.type == "TEX_IMAGE")
    texels, uvs = np.empty((image.size[1], image.size[0], 4), "f"), np.empty((len(found), 2), "f")
    image.pixels.foreach_get(texels.ravel())
    shape.data.uv_layers[0].uv.foreach_get("vector", uvs.ravel())
    columns, rows = (uvs * image.size[0]).astype(int).T
    assert np.median(np.abs(texels[rows, columns, :3] - colours)) < 0.02
