"""The result folder, replaced only by a whole new result."""

import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from PIL import Image

from backend.files import glb, ply, records
from protocol.codec import encode
from protocol.errors import FewviewError
from protocol.events import Result
from protocol.settings import Settings

FILES = (
    "splats.ply",
    "points.ply",
    "mesh.ply",
    "mesh.glb",
    "transforms.json",
    "preview.png",
    "evidence.bin",
    "report.json",
)


def check_destination(folder: Path) -> None:
    """Fails before the work, not after it, if the result could not be written or would replace someone's files."""
    with _explained(folder):
        ours = records.read_report(folder / "report.json") is not None
        if taken := [name for name in FILES if (folder / name).exists() and not ours]:
            raise FewviewError(f"{folder / taken[0]} is not from Fewview, and would be replaced. Choose another --out.")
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
                ply.write_mesh(staging / "mesh.ply", result.mesh)
                glb.write_glb(staging / "mesh.glb", result.mesh)
            records.write_transforms(staging / "transforms.json", result.views)
            Image.fromarray(result.preview_rgba).save(staging / "preview.png", compress_level=1)
            (staging / "evidence.bin").write_bytes(encode(result.evidence))
            records.write_report(staging / "report.json", result)
            with _uninterrupted():
                _swap(staging, folder)


def _swap(staging: Path, folder: Path) -> None:
    """Moves the old files out and the new ones in, or, if one is locked, puts everything back."""
    moves = [(folder / name, staging / f"old-{name}") for name in FILES if (folder / name).is_file()]
    moves += [(staging / name, folder / name) for name in reversed(FILES) if (staging / name).exists()]
    for done, (source, target) in enumerate(moves):
        try:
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
