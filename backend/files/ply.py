"""PLY files, in the caller's frame and units."""

from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

from protocol import tables
from protocol.scene import Cloud, Mesh, Splats


def write_splats(path: Path, splats: Splats) -> None:
    PlyData([PlyElement.describe(tables.of_splats(splats), "vertex")], byte_order="<").write(path)


def write_cloud(path: Path, cloud: Cloud) -> None:
    PlyData([PlyElement.describe(tables.of_cloud(cloud), "vertex")], byte_order="<").write(path)


def write_mesh(path: Path, mesh: Mesh) -> None:
    vertices = PlyElement.describe(tables.of_mesh(mesh), "vertex")
    corners = "vertex_indices", "<i4", 3
    faces = np.empty(len(mesh.faces), [("count", "u1"), corners])
    faces["count"], faces["vertex_indices"] = 3, mesh.faces
    # plyfile writes lists one row at a time, which would take longer than making the mesh.
    header = PlyData([vertices, PlyElement.describe(np.empty(len(faces), [corners]), "face")], byte_order="<").header
    path.write_bytes(b"".join([header.encode(), b"\n", vertices.data.tobytes(), faces.tobytes()]))
