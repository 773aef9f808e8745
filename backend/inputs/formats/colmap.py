"""Reads the cameras of a COLMAP model, text or binary. Its points are not needed."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from backend.images.files import checked_size
from backend.inputs.shots import Shot, image_folders, mask_of, natural_order
from backend.limits import MAX_CAMERA_FILE_BYTES, MAX_PHOTO_BYTES
from protocol.camera import Camera, Lens
from protocol.errors import FewviewError

_MODELS = {
    0: ("SIMPLE_PINHOLE", "f cx cy"),
    1: ("PINHOLE", "fx fy cx cy"),
    2: ("SIMPLE_RADIAL", "f cx cy k1"),
    3: ("RADIAL", "f cx cy k1 k2"),
    4: ("OPENCV", "fx fy cx cy k1 k2 p1 p2"),
    5: ("OPENCV_FISHEYE", "fx fy cx cy k1 k2 k3 k4"),
    6: ("FULL_OPENCV", "fx fy cx cy k1 k2 p1 p2 k3 d1 d2 d3"),
    8: ("SIMPLE_RADIAL_FISHEYE", "f cx cy k1"),
    9: ("RADIAL_FISHEYE", "f cx cy k1 k2"),
    14: ("SIMPLE_FISHEYE", "f cx cy"),
    15: ("FISHEYE", "fx fy cx cy"),
}
_PARAMETERS = {name: keys.split() for name, keys in _MODELS.values()}


@dataclass(frozen=True)
class Entry:
    name: str
    camera: int
    pose: tuple[float, ...]
    """camera_from_world, as a wxyz quaternion and a translation."""


def read_colmap(path: Path) -> list[Shot]:
    """From the path of any of the model's files."""
    binary, lenses_file, images_file = path.suffix == ".bin", path.with_stem("cameras"), path.with_stem("images")
    checked_size(lenses_file, MAX_CAMERA_FILE_BYTES)
    checked_size(images_file, MAX_PHOTO_BYTES)
    lenses = dict(_binary_lenses(lenses_file) if binary else _text_lenses(lenses_file))
    entries = _binary_entries(images_file) if binary else text_entries(images_file)
    ordered = sorted(entries, key=lambda entry: (Path(entry.name).parent, natural_order(Path(entry.name))))
    folders = [folder for root in path.absolute().parents[:4] for folder in image_folders(root)]
    folder = next((each for each in folders if any((each / entry.name).is_file() for entry in ordered[:20])), None)
    if ordered and not folder:
        raise FewviewError(
            f"{ordered[0].name} of {images_file} is missing. Put the images folder beside the sparse one."
        )
    files = [Path(folder or "", entry.name) for entry in ordered]
    cameras = [_posed(entry, lenses, lenses_file) for entry in ordered]
    return list(map(Shot, (entry.name for entry in ordered), files, cameras, map(mask_of, files)))


def _posed(entry: Entry, lenses: dict[int, Camera], path: Path) -> Camera:
    if entry.camera not in lenses:
        raise FewviewError(f"{entry.name} uses camera {entry.camera}, which {path} does not have.")
    if not np.isfinite(entry.pose).all() or abs(np.linalg.norm(entry.pose[:4]) - 1) > 0.01:
        raise FewviewError(f"The pose of {entry.name} in {path.parent} is not a unit quaternion and a translation.")
    w, *axis = np.array(entry.pose[:4]) / np.linalg.norm(entry.pose[:4])
    cross, matrix = np.cross(np.eye(3), axis), np.eye(4)
    matrix[:3, :3] += 2 * (cross @ cross - w * cross)
    matrix[:3, 3] = -matrix[:3, :3] @ entry.pose[4:]
    return replace(lenses[entry.camera], world_from_camera=matrix)


def _lens(path: Path, model: str, width: int, height: int, numbers: list[float]) -> Camera:
    if model not in _PARAMETERS:
        raise FewviewError(
            f"{path} has the lens model {model:.40}. Run COLMAP's image_undistorter, and use its output."
        )
    terms = dict(zip(_PARAMETERS[model], numbers, strict=True))
    fx, fy = [terms.pop("f")] * 2 if "f" in terms else (terms.pop("fx"), terms.pop("fy"))
    cx, cy, divisor = terms.pop("cx"), terms.pop("cy"), [terms.pop(key, 0) for key in ("d3", "d2", "d1")]
    camera = Camera(width, height, fx, fy, cx, cy, np.eye(4), Lens(fisheye="FISHEYE" in model, **terms))
    return _without_divisor(camera, divisor, path) if any(divisor) else camera


def _without_divisor(camera: Camera, divisor: list[float], path: Path) -> Camera:
    """FULL_OPENCV's ratio of polynomials, as the one polynomial that matches it over the frame."""
    lens, radii = camera.lens, np.linspace(0, np.hypot(camera.width / camera.fx, camera.height / camera.fy) / 2, 50)
    bend = radii * (np.polyval([lens.k3, lens.k2, lens.k1, 1], radii**2) / np.polyval([*divisor, 1], radii**2) - 1)
    powers = radii[:, None] ** [3, 5, 7]
    k1, k2, k3 = np.linalg.lstsq(powers, bend)[0].tolist()
    if not np.abs(powers @ (k1, k2, k3) - bend).max() < 5e-4:
        raise FewviewError(f"The lens in {path} bends too much. Run COLMAP's image_undistorter, and use its output.")
    return replace(camera, lens=replace(lens, k1=k1, k2=k2, k3=k3))


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(file, 1):
            if (line := line.strip()) and not line.startswith("#"):
                yield number, line


def _text_lenses(path: Path) -> Iterator[tuple[int, Camera]]:
    for number, line in _lines(path):
        try:
            key, model, width, height, *numbers = line.split()
            yield int(key), _lens(path, model.upper(), int(width), int(height), list(map(float, numbers)))
        except (ValueError, ZeroDivisionError):
            raise _bad_line(path, number, "CAMERA_ID MODEL WIDTH HEIGHT and that model's parameters") from None


def text_entries(path: Path) -> Iterator[Entry]:
    """Each is followed by a line of points, which may be empty or missing, and whose tenth word is a number."""
    for number, line in _lines(path):
        words = line.split(maxsplit=9)
        try:
            numbers = [float(word) for word in words[:9]]
            if len(words) == 10 and not _is_number(words[9].rsplit(maxsplit=1)[-1]):
                yield Entry(words[9].replace("\\", "/"), int(words[8]), tuple(numbers[1:8]))
            elif len(words) < 10 and len(words) % 3:
                raise ValueError
        except ValueError:
            raise _bad_line(path, number, "IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME") from None


def _is_number(word: str) -> bool:
    return word.lstrip("-").replace(".", "", 1).isdigit()


def _bad_line(path: Path, number: int, expected: str) -> FewviewError:
    return FewviewError(f"Line {number} of {path} is not {expected}, in UTF-8 and separated by spaces.")


def _take(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    try:
        return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))
    except struct.error:
        raise FewviewError(f"{file.name} is cut short, or is not a COLMAP file.") from None


def _binary_lenses(path: Path) -> Iterator[tuple[int, Camera]]:
    with path.open("rb") as file:
        for _ in range(*_take(file, "Q")):
            key, code, width, height = _take(file, "IiQQ")
            model, keys = _MODELS.get(code, (f"number {code}", ""))
            yield key, _lens(path, model, width, height, list(_take(file, f"{len(keys.split())}d")))


def _binary_entries(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        for _ in range(*_take(file, "Q")):
            _, *pose, camera = _take(file, "I7dI")
            name = b"".join(iter(lambda: _take(file, "c")[0], b"\0")).decode(errors="surrogateescape")
            file.seek(min(24 * _take(file, "Q")[0], MAX_PHOTO_BYTES), 1)
            yield Entry(name.replace("\\", "/"), camera, tuple(pose))
