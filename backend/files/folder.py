"""The result folder, replaced only by a whole new result."""

from pathlib import Path
from typing import Any

from PIL import Image

from backend.files import colmap, ply, records, textured
from backend.files.staging import check_writable, replacing
from backend.inputs.formats.report import read_report
from protocol.codec import MalformedError, decode, encode
from protocol.errors import FewviewError
from protocol.events import Result
from protocol.evidence import Evidence
from protocol.scene import Mesh
from protocol.settings import MeshSettings, Quality

_MESH_FILES = "mesh.ply", "mesh.glb", "mesh.obj", "mesh.mtl", "mesh.jpg"
FILES = "splats.ply", "points.ply", *_MESH_FILES, "transforms.json", "preview.png", "evidence.bin", "report.json"


def check_destination(folder: Path) -> None:
    """Fails before the work, not after it, if the result could not be written or would replace someone's files."""
    check_writable(folder)
    if not read_report(folder) and (taken := [name for name in FILES if (folder / name).exists()]):
        raise FewviewError(f"{folder / taken[0]} is not from Fewview, and would be replaced. Choose another --out.")
    colmap.own_files(folder)


def holds_result_of(folder: Path, job: str) -> bool:
    """Whether the folder holds a whole result that was written with that fingerprint."""
    if not (report := read_report(folder)) or report.get("job") != job:
        return False
    return all((folder / name).is_file() for name in FILES if report["counts"]["faces"] or "mesh" not in name)


def write_result(folder: Path, result: Result, job: str | None = None) -> None:
    """Other files in the folder are left alone. `job` is a fingerprint of what the result was made from."""
    earlier = colmap.own_files(folder)
    with replacing(folder, (*earlier, *FILES)) as staging:
        ply.write_splats(staging / "splats.ply", result.splats)
        ply.write_cloud(staging / "points.ply", result.cloud)
        if result.mesh:
            _write_mesh(staging, result.mesh)
        records.write_transforms(staging / "transforms.json", result.views)
        Image.fromarray(result.preview_rgba).save(staging / "preview.png", compress_level=1)
        (staging / "evidence.bin").write_bytes(encode(result.evidence))
        records.write_report(staging / "report.json", result, job)
        colmap.write_model(staging, result, folder, earlier)


def read_evidence(folder: Path) -> tuple[Evidence, Quality]:
    """What the result in the folder measured, and at which quality."""
    quality = Quality(_report(folder)["settings"]["quality"])
    try:
        return decode((folder / "evidence.bin").read_bytes(), Evidence), quality
    except MalformedError:
        raise FewviewError(f"{folder / 'evidence.bin'} is damaged. Reconstruct again.") from None


def replace_mesh(folder: Path, mesh: Mesh, settings: MeshSettings) -> None:
    with replacing(folder, (*_MESH_FILES, "report.json")) as staging:
        _write_mesh(staging, mesh)
        records.write_remeshed_report(staging / "report.json", _report(folder), mesh, settings)


def _report(folder: Path) -> dict[str, Any]:
    if (report := read_report(folder)) is None:
        raise FewviewError(f"{folder} holds no result of Fewview.")
    if report["fewview_format"] > records.FORMAT:
        raise FewviewError(f"{folder} is from a later release of Fewview. Upgrade to use it.")
    return report


def _write_mesh(folder: Path, mesh: Mesh) -> None:
    ply.write_mesh(folder / "mesh.ply", mesh)
    if mesh.texture:
        textured.write_textured(folder / "mesh.glb", folder / "mesh.obj", mesh, mesh.texture)
