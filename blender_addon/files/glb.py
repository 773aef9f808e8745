"""The texture of a result folder's mesh. Blender's glTF importer would cut the mesh apart along the texture's seams."""

import json
from pathlib import Path

import numpy as np

from ..protocol.scene import Texture

_DTYPES = {5125: "<u4", 5126: "<f4"}


def read_texture(path: Path) -> Texture:
    """For the faces of mesh.ply, which come in the same order."""
    data = memoryview(path.read_bytes())
    end = 20 + int.from_bytes(data[12:16], "little")
    tree, binary = json.loads(bytes(data[20:end])), data[end + 8 :]

    def view(number: int) -> memoryview:
        part = tree["bufferViews"][number]
        return binary[part.get("byteOffset", 0) :][: part["byteLength"]]

    def array(number: int, width: int) -> np.ndarray:
        accessor = tree["accessors"][number]
        layout = _DTYPES[accessor["componentType"]], accessor["count"] * width, accessor.get("byteOffset", 0)
        return np.frombuffer(view(accessor["bufferView"]), *layout).reshape(-1, width)

    primitive = tree["meshes"][0]["primitives"][0]
    uvs = array(primitive["attributes"]["TEXCOORD_0"], 2)[array(primitive["indices"], 1).reshape(-1, 3)]
    uvs[..., 1] = 1 - uvs[..., 1]  # glTF counts from the top
    return Texture(uvs, bytes(view(tree["images"][0]["bufferView"])))
