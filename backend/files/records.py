"""The JSON files: cameras, and the report."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from protocol.camera import FLIP_Y_AND_Z, Lens
from protocol.events import PlacedView, Result
from protocol.scene import Mesh
from protocol.settings import MeshSettings

FORMAT = 1
"""Of a result folder as a whole. Raise it when a file's meaning changes."""


def write_transforms(path: Path, views: list[PlacedView]) -> None:
    frames = [_frame(view) for view in views]
    _write(path, {"camera_model": frames[0]["camera_model"], "frames": frames})


def write_report(path: Path, result: Result, job: str | None) -> None:
    counts = {
        "views": len(result.views),
        "points": len(result.cloud.positions),
        "splats": len(result.splats.positions),
        "backdrop_splats": int(result.splats.backdrop.sum()),
        "faces": len(result.mesh.faces) if result.mesh else 0,
    }
    report = {"fewview_format": FORMAT, **asdict(result.report), "job": job, "counts": counts}
    _write(path, report | {"next_camera": _next_camera(result.mesh)})


def write_remeshed_report(path: Path, report: dict[str, Any], mesh: Mesh, settings: MeshSettings) -> None:
    report["settings"]["mesh"], report["counts"]["faces"] = asdict(settings), len(mesh.faces)
    _write(path, report | {"next_camera": _next_camera(mesh)})


def _next_camera(mesh: Mesh | None) -> dict[str, Any] | None:
    return _frame(PlacedView("next", mesh.next_camera)) if mesh and mesh.next_camera else None


def _frame(view: PlacedView) -> dict[str, Any]:
    camera, terms = view.camera, asdict(view.camera.lens)
    model = "OPENCV_FISHEYE" if terms.pop("fisheye") else "PINHOLE" if camera.lens == Lens() else "OPENCV"
    return {
        "file_path": view.name,
        "camera_model": model,
        "w": camera.width,
        "h": camera.height,
        "fl_x": camera.fx,
        "fl_y": camera.fy,
        "cx": camera.cx,
        "cy": camera.cy,
        **(terms if model != "PINHOLE" else {}),
        "transform_matrix": (camera.world_from_camera @ FLIP_Y_AND_Z).tolist(),
    }


def _write(path: Path, document: dict[str, Any]) -> None:
    path.write_text(json.dumps(document, indent=2) + "\n")
