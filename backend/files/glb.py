"""The mesh as binary glTF."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from trimesh.exchange.gltf import export_glb

from protocol.colour import linear_from_srgb
from protocol.scene import Mesh

_Y_UP_FROM_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)


def write_glb(path: Path, mesh: Mesh) -> None:
    """Y-up, so that Blender's importer puts it on top of the PLY. The origin is the node's translation."""
    # glTF's vertex colours are linear, where trimesh's 8 bits would band, so they go in as a custom attribute.
    geometry = trimesh.Trimesh(
        mesh.positions @ _Y_UP_FROM_Z_UP.T,
        mesh.faces,
        vertex_attributes={"_RGB": linear_from_srgb(np.arange(256) / 255)[mesh.rgb]},
        process=False,
    )
    scene = trimesh.Scene()
    placement = trimesh.transformations.translation_matrix(_Y_UP_FROM_Z_UP @ mesh.origin)
    scene.add_geometry(geometry, node_name="mesh", geom_name="mesh", transform=placement)
    path.write_bytes(export_glb(scene, include_normals=False, tree_postprocessor=_show_colours))


def _show_colours(tree: dict[str, Any]) -> None:
    primitive = tree["meshes"][0]["primitives"][0]
    primitive["attributes"]["COLOR_0"] = primitive["attributes"].pop("_RGB")
    primitive["material"] = 0
    tree["materials"] = [{"name": "photo", "doubleSided": True, "pbrMetallicRoughness": {"metallicFactor": 0}}]
