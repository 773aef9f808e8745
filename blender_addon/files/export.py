"""Splats from Blender's objects into one file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from plyfile import PlyData, PlyElement

from ..protocol import tables
from ..protocol.errors import FewviewError
from ..protocol.files import replacing
from ..protocol.scene import Splats
from ..splats.attributes import Stored
from ..splats.transform import transformed
from . import spz


@dataclass(frozen=True)
class Source:
    stored: Stored
    world_from_object: np.ndarray
    box_from_object: np.ndarray


def export(path: Path, sources: list[Source]) -> int:
    """Returns how many were written. The file appears whole, or an earlier one stays."""
    as_spz = path.suffix.lower() == ".spz"
    file_from_world = spz.Y_UP_FROM_Z_UP if as_spz else np.eye(4)
    parts = [
        transformed(source.stored.as_splats(source.box_from_object), file_from_world @ source.world_from_object)
        for source in sources
    ]
    splats = _joined(parts)
    if not len(splats.positions):
        raise FewviewError("There are no splats inside the crop box.")
    try:
        with replacing(path) as file:
            (spz.write_spz if as_spz else _write_ply)(file, splats)
    except OSError as error:
        raise FewviewError(f"{path} cannot be written: {error.strerror}.") from None
    return len(splats.positions)


def _write_ply(file: BinaryIO, splats: Splats) -> None:
    PlyData([PlyElement.describe(tables.of_splats(splats, mark_backdrop=False), "vertex")], byte_order="<").write(file)


def _joined(parts: list[Splats]) -> Splats:
    origin, bands = parts[0].origin, max(part.sh.shape[1] for part in parts)
    columns = [
        vars(part)
        | {
            "positions": part.positions + (part.origin - origin).astype(np.float32),
            "sh": np.pad(part.sh, ((0, 0), (0, bands - part.sh.shape[1]), (0, 0))),
        }
        for part in parts
    ]
    names = [name for name in columns[0] if name != "origin"]
    joined: dict[str, Any] = {name: np.concatenate([each[name] for each in columns]) for name in names}
    return replace(parts[0], **joined)
