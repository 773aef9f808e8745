"""PLY files, in the caller's frame and units."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

from protocol.scene import Cloud, Mesh, Splats

_RGB = "red", "green", "blue"
_NORMAL = "nx", "ny", "nz"


def write_splats(path: Path, splats: Splats) -> None:
    count, bands, _ = splats.sh.shape
    vertices = _vertices(
        splats,
        (_NORMAL, np.zeros((count, 3), np.float32)),
        (_numbered("f_dc", 3), splats.sh[:, 0]),
        (_numbered("f_rest", 3 * (bands - 1)), splats.sh[:, 1:].transpose(0, 2, 1).reshape(count, 3 * (bands - 1))),
        (["opacity"], splats.opacity_logits[:, None]),
        (_numbered("scale", 3), splats.log_scales),
        (_numbered("rot", 4), splats.quats_wxyz),
        (["backdrop"], splats.backdrop[:, None].astype(np.float32)),
    )
    PlyData([vertices], byte_order="<").write(path)


def write_cloud(path: Path, cloud: Cloud) -> None:
    PlyData([_vertices(cloud, (_NORMAL, cloud.normals), (_RGB, cloud.rgb))], byte_order="<").write(path)


def write_mesh(path: Path, mesh: Mesh) -> None:
    vertices = _vertices(mesh, (_RGB, mesh.rgb), (["seen"], mesh.seen[:, None]))
    corners = "vertex_indices", "<i4", 3
    faces = np.empty(len(mesh.faces), [("count", "u1"), corners])
    faces["count"], faces["vertex_indices"] = 3, mesh.faces
    # plyfile writes lists one row at a time, which would take longer than making the mesh.
    header = PlyData([vertices, PlyElement.describe(np.empty(len(faces), [corners]), "face")], byte_order="<").header
    path.write_bytes(b"".join([header.encode(), b"\n", vertices.data.tobytes(), faces.tobytes()]))


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{number}" for number in range(count)]


def _vertices(shape: Splats | Cloud | Mesh, *groups: tuple[Iterable[str], np.ndarray]) -> PlyElement:
    """Positions are floats, as most readers expect, unless the scene is so far out that they would lose its detail."""
    positions = shape.origin + shape.positions
    if np.abs(shape.origin).max() < 1000 * np.median(np.abs(shape.positions).max(1)):
        positions = positions.astype(np.float32)
    columns = {
        name: column
        for names, array in (("xyz", positions), *groups)
        for name, column in zip(names, array.T, strict=True)
    }
    table = np.empty(len(positions), [(name, column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        table[name] = column
    return PlyElement.describe(table, "vertex")
