"""The result folder, replaced only by a whole new result."""

import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from PIL import Image

from backend.files import colmap, ply, records, textured
from protocol.codec import MalformedError, decode, encode
from protocol.errors import FewviewError
from protocol.events import Result
from protocol.evidence import Evidence
from protocol.scene import Mesh
from protocol.settings import MeshSettings, Quality, Settings

_MESH_FILES = "mesh.ply", "mesh.glb", "mesh.obj", "mesh.mtl", "mesh.jpg"
FILES = "splats.ply", "points.ply", *_MESH_FILES, "transforms.json", "preview.png", "evidence.bin", "report.json"


def check_destination(folder: Path) -> None:
    """Fails before the work, not after it, if the result could not be written or would replace someone's files."""
    with _explained(folder):
        ours = records.read_report(folder / "report.json") is not None
        if taken := [name for name in FILES if (folder / name).exists() and not ours]:
            raise FewviewError(f"{folder / taken[0]} is not from Fewview, and would be replaced. Choose another --out.")
        colmap.own_files(folder)
        nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()


def finished_with(folder: Path, settings: Settings) -> bool:
    """Whether the folder holds a whole result of those settings, from any device."""
    report = records.read_report(folder / "report.json")
    if report is None or {**report["settings"], "device": settings.device} != asdict(settings):
        return False
    return all((folder / name).is_file() for name in FILES if report["counts"]["faces"] or "mesh" not in name)


def write_result(folder: Path, result: Result) -> None:
    """Writes every file beside the old ones first. Other files in the folder are left alone."""
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".fewview-", dir=folder) as name:
            staging = Path(name)
            ply.write_splats(staging / "splats.ply", result.splats)
            ply.write_cloud(staging / "points.ply", result.cloud)
            if result.mesh:
                _write_mesh(staging, result.mesh)
            records.write_transforms(staging / "transforms.json", result.views)
            Image.fromarray(result.preview_rgba).save(staging / "preview.png", compress_level=1)
            (staging / "evidence.bin").write_bytes(encode(result.evidence))
            records.write_report(staging / "report.json", result)
            model = colmap.write_model(staging, result, folder)
            with _uninterrupted():
                _swap(staging, folder, (*model, *FILES))


def read_evidence(folder: Path) -> tuple[Evidence, Quality]:
    """What the result in the folder measured, and at which quality."""
    quality = Quality(_report(folder)["settings"]["quality"])
    try:
        return decode((folder / "evidence.bin").read_bytes(), Evidence), quality
    except MalformedError:
        raise FewviewError(f"{folder / 'evidence.bin'} is damaged. Reconstruct again.") from None


def replace_mesh(folder: Path, mesh: Mesh, settings: MeshSettings) -> None:
    with _explained(folder), tempfile.TemporaryDirectory(prefix=".fewview-", dir=folder) as name:
        _write_mesh(staging := Path(name), mesh)
        records.write_remeshed_report(staging / "report.json", _report(folder), mesh, settings)
        with _uninterrupted():
            _swap(staging, folder, (*_MESH_FILES, "report.json"))


def _report(folder: Path) -> dict[str, Any]:
    if (report := records.read_report(folder / "report.json")) is None:
        raise FewviewError(f"{folder} holds no result of Fewview.")
    if report["fewview_format"] > records.FORMAT:
        raise FewviewError(f"{folder} is from a later release of Fewview. Upgrade to use it.")
    return report


def _write_mesh(folder: Path, mesh: Mesh) -> None:
    ply.write_mesh(folder / "mesh.ply", mesh)
    if mesh.texture:
        textured.write_textured(folder / "mesh.glb", folder / "mesh.obj", mesh, mesh.texture)


def _swap(staging: Path, folder: Path, names: tuple[str, ...]) -> None:
    """Moves the old files out and the new ones in, or, if one is locked, puts everything back."""
    moves = [(folder / name, staging / f"old-{n}") for n, name in enumerate(names) if (folder / name).is_file()]
    moves += [(staging / name, folder / name) for name in reversed(names) if (staging / name).exists()]
    for done, (source, target) in enumerate(moves):
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
        except OSError:
            for origin, moved in reversed(moves[:done]):
                moved.replace(origin)
            raise


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """It is too late to stop: the result is a few renames from done."""
    on_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM) if on_main}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FewviewError(f"The result cannot be written to {folder}: {error.strerror or error}.") from None
