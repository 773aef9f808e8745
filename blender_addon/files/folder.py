"""Reads a result folder that the command line has written."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from plyfile import PlyData, PlyParseError

from ..protocol import tables
from ..protocol.camera import FLIP_Y_AND_Z, Camera
from ..protocol.codec import MalformedError, decode
from ..protocol.errors import FewviewError
from ..protocol.evidence import Evidence
from ..protocol.scene import Cloud, Mesh, Splats
from ..protocol.settings import Quality
from . import glb

FORMAT = 1

T = TypeVar("T")


@dataclass(frozen=True)
class Folder:
    cloud: Cloud
    splats: Splats
    mesh: Mesh | None
    evidence: Evidence
    quality: Quality
    warnings: list[str]


def read_folder(folder: Path) -> Folder:
    if not (folder / "report.json").is_file():
        raise FewviewError(f"{folder} is not a Fewview result. Choose the folder that holds report.json.")
    quality, warnings, next_camera, has_mesh = _read(folder / "report.json", _report)
    mesh = None
    if has_mesh:
        texture = _read(folder / "mesh.glb", glb.read_texture)
        mesh = replace(_read(folder / "mesh.ply", _mesh), texture=texture, next_camera=next_camera)
    cloud = _read(folder / "points.ply", lambda path: tables.as_cloud(PlyData.read(path)["vertex"].data))
    splats = _read(folder / "splats.ply", lambda path: tables.as_splats(PlyData.read(path)["vertex"].data))
    evidence = _read(folder / "evidence.bin", lambda path: decode(path.read_bytes(), Evidence))
    return Folder(cloud, splats, mesh, evidence, quality, warnings)


def _read(path: Path, reader: Callable[[Path], T]) -> T:
    try:
        return reader(path)
    except (ValueError, LookupError, TypeError, PlyParseError, MalformedError):
        raise FewviewError(f"{path} is damaged, or is not the file that Fewview wrote.") from None


def _mesh(path: Path) -> Mesh:
    file = PlyData.read(path, known_list_len={"face": {"vertex_indices": 3}})
    return tables.as_mesh(file["vertex"].data, np.array(file["face"]["vertex_indices"], np.int32))


def _report(path: Path) -> tuple[Quality, list[str], Camera | None, bool]:
    report = json.loads(path.read_bytes())
    if report["fewview_format"] != FORMAT:
        raise FewviewError(f"{path.parent} is from another release of Fewview. Use that release's add-on.")
    warnings = [str(text) for text in report["warnings"]]
    next_camera = report["next_camera"] and _camera(report["next_camera"])
    return Quality(report["settings"]["quality"]), warnings, next_camera, report["counts"]["faces"] > 0


def _camera(frame: dict[str, Any]) -> Camera:
    fx, fy, cx, cy = (float(frame[key]) for key in ("fl_x", "fl_y", "cx", "cy"))
    return Camera(int(frame["w"]), int(frame["h"]), fx, fy, cx, cy, np.array(frame["transform_matrix"]) @ FLIP_Y_AND_Z)
