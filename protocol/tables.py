"""The vertices of our PLY files, as the structured arrays that plyfile writes and reads."""

from collections.abc import Iterable

import numpy as np

from .arrays import Ints
from .scene import Cloud, Mesh, Splats

_RGB, _NORMAL = ("red", "green", "blue"), ("nx", "ny", "nz")


def of_splats(splats: Splats, mark_backdrop: bool = True) -> np.ndarray:
    """The usual 3DGS layout. The mark is one more column, of our own."""
    count, bands, _ = splats.sh.shape
    return _table(
        splats,
        (_NORMAL, np.zeros((count, 3), np.float32)),
        (_numbered("f_dc", 3), splats.sh[:, 0]),
        (_numbered("f_rest", 3 * (bands - 1)), splats.sh[:, 1:].transpose(0, 2, 1).reshape(count, 3 * (bands - 1))),
        (["opacity"], splats.opacity_logits[:, None]),
        (_numbered("scale", 3), splats.log_scales),
        (_numbered("rot", 4), splats.quats_wxyz),
        *[(["backdrop"], splats.backdrop[:, None].astype(np.float32))] * mark_backdrop,
    )


def as_splats(table: np.ndarray) -> Splats:
    rest = [name for name in table.dtype.names or () if name.startswith("f_rest_")]
    bands = _columns(table, rest).reshape(len(table), 3, -1).transpose(0, 2, 1)
    return Splats(
        *_positions(table),
        _columns(table, _numbered("scale", 3)),
        _columns(table, _numbered("rot", 4)),
        np.array(table["opacity"]),
        np.concatenate([_columns(table, _numbered("f_dc", 3))[:, None], bands], axis=1),
        table["backdrop"] > 0,
    )


def of_cloud(cloud: Cloud) -> np.ndarray:
    return _table(cloud, (_NORMAL, cloud.normals), (_RGB, cloud.rgb))


def as_cloud(table: np.ndarray) -> Cloud:
    return Cloud(*_positions(table), _columns(table, _NORMAL), _columns(table, _RGB))


def of_mesh(mesh: Mesh) -> np.ndarray:
    return _table(mesh, (_RGB, mesh.rgb), (["seen"], mesh.seen[:, None]))


def as_mesh(table: np.ndarray, faces: Ints) -> Mesh:
    return Mesh(*_positions(table), _columns(table, _RGB), faces, np.array(table["seen"]))


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{number}" for number in range(count)]


def _table(shape: Splats | Cloud | Mesh, *groups: tuple[Iterable[str], np.ndarray]) -> np.ndarray:
    """Positions are floats, as most readers expect, unless the scene is so far out that they would lose its detail."""
    positions = shape.origin + shape.positions
    if np.abs(shape.origin).max() <= 1000 * np.median(np.abs(shape.positions).max(1)):
        positions = positions.astype(np.float32)
    columns = {
        name: column
        for names, array in (("xyz", positions), *groups)
        for name, column in zip(names, array.T, strict=True)
    }
    table = np.empty(len(positions), [(name, column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        table[name] = column
    return table


def _columns(table: np.ndarray, names: Iterable[str]) -> np.ndarray:
    columns = [table[name] for name in names]
    return np.column_stack(columns) if columns else np.empty((len(table), 0), np.float32)


def _positions(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An origin in their middle, and offsets from it."""
    positions = _columns(table, "xyz").astype(np.float64)
    origin = np.median(positions[::64], axis=0)
    return origin, (positions - origin).astype(np.float32)
