"""The cameras, pictures and some points as a COLMAP text model, for other trainers."""

import re
from itertools import chain, count
from pathlib import Path, PurePosixPath

import numpy as np
from scipy.spatial.transform import Rotation

from backend.inputs.formats.colmap import text_entries
from protocol.camera import Camera, Lens
from protocol.errors import FewviewError
from protocol.events import Result

_MODEL = "sparse/0/cameras.txt", "sparse/0/images.txt", "sparse/0/points3D.txt"
_HEADER = "# Written by Fewview, format 1\n"
_POINTS = 20_000


def own_files(folder: Path) -> tuple[str, ...]:
    """Those of an earlier result. Refuses a folder whose images or model are someone else's."""
    listing = folder / _MODEL[1]
    if listing.is_file():
        with listing.open(encoding="utf-8", errors="replace") as file:
            if file.readline(len(_HEADER)) == _HEADER:
                return *sorted({f"images/{PurePosixPath(entry.name).name}" for entry in text_entries(listing)}), *_MODEL
    for path in (folder / "images", folder / "sparse"):
        if path.is_file() or any(each.is_file() and not each.name.startswith(".") for each in path.rglob("*")):
            raise FewviewError(f"{path} is not from Fewview, and the result needs that name. Choose another --out.")
    return ()


def write_model(staging: Path, result: Result, folder: Path, earlier: tuple[str, ...]) -> None:
    """No picture takes the name of a file in the folder's images, other than its `earlier` own ones."""
    taken = {file.name.casefold() for file in folder.glob("images/*") if f"images/{file.name}" not in earlier}
    pictures, names = result.evidence.pictures, _names(result, taken)
    (staging / "images").mkdir()
    (staging / "sparse/0").mkdir(parents=True)
    cameras, images = [], []
    for number, (picture, name) in enumerate(zip(pictures, names, strict=True), 1):
        (staging / "images" / name).write_bytes(picture.file)
        camera, matrix = picture.camera, picture.camera.camera_from_world
        cameras.append(
            _line(number, "PINHOLE", camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy)
        )
        turn = Rotation.from_matrix(matrix[:3, :3]).as_quat(canonical=True, scalar_first=True)
        images.append(_line(number, *turn, *matrix[:3, 3], number, name) + "\n")  # the empty line is its 2D points
    every = len(result.cloud.positions) // _POINTS + 1
    positions, colours = result.cloud.origin + result.cloud.positions[::every], result.cloud.rgb[::every]
    points = [_line(n, *xyz, *rgb, 0) for n, xyz, rgb in zip(count(1), positions.tolist(), colours.tolist())]
    for name, lines in zip(_MODEL, (cameras, images, points), strict=True):
        (staging / name).write_text(_HEADER + "".join(lines), "utf-8", newline="\n")


def _line(*values: object) -> str:
    return " ".join(map(str, values)) + "\n"


def _names(result: Result, taken: set[str]) -> list[str]:
    """Each photo's own stem where possible, but safe as a file's name on any system and as a word in the model."""
    names = []
    for view, picture in zip(result.views, result.evidence.pictures, strict=True):
        given = PurePosixPath(view.name.replace("\\", "/"))
        stem = re.sub(r"[^\w.+-]", "_", given.stem)[:50].strip(".") or "view"
        stem = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=$|\.)", r"\1_", stem)
        # transforms.json must not seem to describe a picture that differs from the photo.
        if given.as_posix() == f"images/{stem}{picture.suffix}" and not _same_pixels(view.camera, picture.camera):
            stem += "_ideal"
        options = (f"{stem}{ending}{picture.suffix}" for ending in chain([""], (f"_{n}" for n in count(2))))
        names.append(next(name for name in options if name.casefold() not in taken))
        taken.add(names[-1].casefold())
    return names


def _same_pixels(a: Camera, b: Camera) -> bool:
    return a.lens == Lens() and np.allclose(a.pixel_from_camera, b.pixel_from_camera)
