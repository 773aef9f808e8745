"""Recognises a posed set by its camera file, and hands that to its reader."""

from collections.abc import Callable
from pathlib import Path

from backend.inputs.formats.arrays import read_idr, read_llff
from backend.inputs.formats.colmap import read_colmap
from backend.inputs.formats.report import read_report
from backend.inputs.formats.transforms import read_transforms
from backend.inputs.shots import Shot, images_in

_COLMAP_FILES = [
    f"{folder}/cameras.{kind}"
    for folder in ("sparse/0", "sparse", "colmap/sparse/0", "0", ".")
    for kind in ("bin", "txt")
]
_CAMERA_FILES = (
    "transforms_train.json",
    "transforms.json",
    *_COLMAP_FILES,
    "poses_bounds.npy",
    "cameras.npz",
    "cameras_sphere.npz",
)
_READERS: dict[str, Callable[[Path], list[Shot]]] = {
    ".json": read_transforms,
    ".bin": read_colmap,
    ".txt": read_colmap,
    ".npy": read_llff,
    ".npz": read_idr,
}


def camera_file(path: Path) -> Path | None:
    """The path itself if it is one, or else the one in that folder."""
    if not path.is_dir():
        is_model = path.suffix.lower() not in (".txt", ".bin") or path.stem in ("cameras", "images", "points3D")
        return path if path.suffix.lower() in _READERS and is_model else None
    is_result = read_report(path) is not None
    if is_result and len(images_in(path)) > 1:  # it was written among the user's photos, and those are what is meant
        return None
    # A result's transforms.json describes the user's photos, which are elsewhere. Its COLMAP model is whole.
    names = _COLMAP_FILES if is_result else _CAMERA_FILES
    return next((path / name for name in names if (path / name).is_file()), None)


def read_posed(file: Path) -> list[Shot]:
    """Every view of a `camera_file`."""
    return _READERS[file.suffix.lower()](file)
