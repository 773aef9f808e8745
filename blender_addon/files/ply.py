"""PLY files: splats in the usual 3DGS layout, and the points and mesh of a result folder."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured
from plyfile import PlyData, PlyElement

from ..protocol.scene import Cloud, Mesh, Splats

_RGB, _NORMAL = ("red", "green", "blue"), ("nx", "ny", "nz")


def write_splats(file: BinaryIO, splats: Splats) -> None:
    count, bands, _ = splats.sh.shape
    names = [*"xyz", *_NORMAL, *_numbered("f_dc", 3), *_numbered("f_rest", 3 * bands - 3), "opacity"]
    names += [*_numbered("scale", 3), *_numbered("rot", 4)]
    rest = splats.sh[:, 1:].transpose(0, 2, 1).reshape(count, -1)
    columns = splats.origin + splats.positions, np.zeros((count, 3)), splats.sh[:, 0], rest
    columns += splats.opacity_logits[:, None], splats.log_scales, splats.quats_wxyz  # type: ignore[assignment]
    table = unstructured_to_structured(np.concatenate(columns, axis=1, dtype=np.float32), names=names)
    PlyData([PlyElement.describe(table, "vertex")], byte_order="<").write(file)


def read_splats(path: Path) -> Splats:
    table = PlyData.read(path)["vertex"].data
    rest = _columns(table, _numbered("f_rest", sum(name.startswith("f_rest_") for name in table.dtype.names)))
    bands = rest.reshape(len(table), 3, -1).transpose(0, 2, 1)
    return Splats(
        *_positions(table),
        _columns(table, _numbered("scale", 3)),
        _columns(table, _numbered("rot", 4)),
        np.array(table["opacity"]),
        np.concatenate([_columns(table, _numbered("f_dc", 3))[:, None], bands], axis=1),
        table["backdrop"] > 0,
    )


def read_cloud(path: Path) -> Cloud:
    table = PlyData.read(path)["vertex"].data
    return Cloud(*_positions(table), _columns(table, _NORMAL), _columns(table, _RGB))


def read_mesh(path: Path) -> Mesh:
    file = PlyData.read(path, known_list_len={"face": {"vertex_indices": 3}})
    table, faces = file["vertex"].data, np.array(file["face"]["vertex_indices"], np.int32)
    return Mesh(*_positions(table), _columns(table, _RGB), faces, np.array(table["seen"]))


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{number}" for number in range(count)]


def _columns(table: np.ndarray, names: Iterable[str]) -> np.ndarray:
    names = list(names)
    return np.array(structured_to_unstructured(table[names])) if names else np.empty((len(table), 0), np.float32)


def _positions(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An origin in their middle, and offsets from it."""
    positions = _columns(table, "xyz").astype(np.float64)
    origin = np.median(positions[::64], axis=0)
    return origin, (positions - origin).astype(np.float32)
