"""The textured mesh as GLB and as OBJ. Both are Y-up, so that Blender's importers put them on top of the PLY."""

import json
import struct
from pathlib import Path

import numpy as np

from protocol.arrays import Floats, Ints
from protocol.scene import Mesh, Texture

_Y_UP_FROM_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)
_FLOAT, _UNSIGNED_INT, _VERTICES, _INDICES, _CLAMP = 5126, 5125, 34962, 34963, 33071  # glTF's codes


def write_textured(glb: Path, obj: Path, mesh: Mesh, texture: Texture) -> None:
    """The OBJ's material and image go beside it, as .mtl and .jpg."""
    # One UV for all the corners of a vertex in one chart.
    places = np.unique(np.ascontiguousarray(texture.uvs).view(np.int64).ravel(), return_inverse=True)[1]
    _, firsts, numbers = np.unique(places << 32 | mesh.faces.ravel(), return_index=True, return_inverse=True)
    uvs, uv_faces = texture.uvs.reshape(-1, 2)[firsts], numbers.reshape(-1, 3).astype(np.int32)
    _write_glb(glb, mesh, texture.jpeg, mesh.faces.ravel()[firsts], uvs, uv_faces)
    _write_obj(obj, mesh, texture.jpeg, uvs, uv_faces)


def _write_glb(path: Path, mesh: Mesh, jpeg: bytes, vertices: Ints, uvs: Floats, faces: Ints) -> None:
    """Written here because libraries encode the image again. The origin is the node's translation."""
    positions, normals = (array[vertices] @ _Y_UP_FROM_Z_UP.T for array in (mesh.positions, _normals(mesh)))
    arrays = positions, normals, np.column_stack([uvs[:, 0], 1 - uvs[:, 1]]), faces.ravel()
    blocks = [array.astype(array.dtype.newbyteorder("<")).tobytes() for array in arrays] + [jpeg]
    ends = np.cumsum([len(block) for block in blocks]).tolist()
    targets = [{"target": _VERTICES}] * 3 + [{"target": _INDICES}, {}]
    accessors: list[dict] = [
        {"bufferView": index, "componentType": _UNSIGNED_INT if kind == "SCALAR" else _FLOAT, "type": kind}
        | {"count": len(arrays[index])}
        for index, kind in enumerate(("VEC3", "VEC3", "VEC2", "SCALAR"))
    ]
    accessors[0] |= {"min": positions.min(0).tolist(), "max": positions.max(0).tolist()}
    primitive = {"attributes": {"POSITION": 0, "NORMAL": 1, "TEXCOORD_0": 2}, "indices": 3, "material": 0}
    surface = {"baseColorTexture": {"index": 0}, "metallicFactor": 0}
    document = {
        "asset": {"version": "2.0", "generator": "Fewview"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"name": "mesh", "mesh": 0, "translation": (_Y_UP_FROM_Z_UP @ mesh.origin).tolist()}],
        "meshes": [{"name": "mesh", "primitives": [primitive]}],
        "materials": [{"name": "photo", "doubleSided": True, "pbrMetallicRoughness": surface}],
        "textures": [{"source": 0, "sampler": 0}],
        "samplers": [{"wrapS": _CLAMP, "wrapT": _CLAMP}],
        "images": [{"name": "mesh", "bufferView": 4, "mimeType": "image/jpeg"}],
        "accessors": accessors,
        "bufferViews": [
            {"buffer": 0, "byteOffset": end - len(block), "byteLength": len(block), **target}
            for block, end, target in zip(blocks, ends, targets, strict=True)
        ],
        "buffers": [{"byteLength": ends[-1]}],
    }
    chunks = _chunk(b"JSON", json.dumps(document).encode(), b" ") + _chunk(b"BIN\0", b"".join(blocks), b"\0")
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)


def _chunk(kind: bytes, data: bytes, padding: bytes) -> bytes:
    data += padding * (-len(data) % 4)
    return struct.pack("<I", len(data)) + kind + data


def _normals(mesh: Mesh) -> Floats:
    a, b, c = mesh.positions[mesh.faces.T].astype(np.float64)
    areas = np.repeat(np.cross(b - a, c - a), 3, 0)
    sums = np.stack([np.bincount(mesh.faces.ravel(), axis) for axis in areas.T], 1)
    sums[~sums.any(1), 2] = 1
    return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype(np.float32)


def _write_obj(path: Path, mesh: Mesh, jpeg: bytes, uvs: Floats, uv_faces: Ints) -> None:
    image, material = path.with_suffix(".jpg"), path.with_suffix(".mtl")
    image.write_bytes(jpeg)
    material.write_text(f"newmtl photo\nKd 1 1 1\nKs 0 0 0\nNs 0\nmap_Kd {image.name}\n")
    digits = 8 + int(np.log10(1 + np.abs(mesh.origin).max() / np.abs(mesh.positions).max()))
    with path.open("w", newline="\n") as file:
        file.write(f"mtllib {material.name}\no mesh\n")
        file.write(_lines("v" + f" %.{digits}g" * 3, (mesh.origin + mesh.positions) @ _Y_UP_FROM_Z_UP.T))
        file.write(_lines("vt %.6f %.6f", uvs) + "usemtl photo\ns 1\n")
        file.write(_lines("f %d/%d %d/%d %d/%d", np.dstack([mesh.faces, uv_faces]) + 1))


def _lines(pattern: str, rows: np.ndarray) -> str:
    return (pattern + "\n") * len(rows) % tuple(rows.ravel().tolist())
