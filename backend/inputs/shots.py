"""Image files on disk, and the masks that go with them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from backend.images.files import SUFFIXES
from backend.inputs.formats.report import RESULT_IMAGES, read_report
from protocol.camera import Camera
from protocol.errors import FewviewError
from protocol.scene import Photo

_MASK_ENDINGS = "_mask", ".mask", "-mask"
_MASK_FOLDERS = "masks", "mask"


@dataclass(frozen=True, eq=False)
class Shot:
    """A photo that has not been read yet."""

    name: str
    path: Path
    camera: Camera | None = None
    mask: Path | None = None

    def read(self) -> Photo:
        """A posed set says which mask goes with it. A loose photo's is looked for."""
        mask = self.mask if self.camera else mask_of(self.path)
        return Photo(as_text(self.name), self.path.read_bytes(), self.camera, mask.read_bytes() if mask else None)


def as_text(name: str) -> str:
    """A file's name need not be valid Unicode, but a message must be."""
    return os.fsencode(name).decode(errors="replace")


def is_clutter(path: Path) -> bool:
    """What systems and photo tools leave beside photos."""
    return path.name.startswith(".") or path.suffix.lower() in (".db", ".ini", ".xmp", ".aae")


def images_in(folder: Path) -> list[Path]:
    """Without masks or a result's images, in the order of the characters of their names, as other tools number them."""
    files = sorted(folder.iterdir(), key=lambda path: path.name) if folder.is_dir() else []
    if read_report(folder):
        files = [path for path in files if path.name not in RESULT_IMAGES]
    return without_masks(
        [path for path in files if path.suffix.lower() in SUFFIXES and not is_clutter(path) and path.is_file()]
    )


def without_masks(paths: list[Path]) -> list[Path]:
    masks = {
        (path.parent, base + ending) for path in paths for base in (path.stem, path.name) for ending in _MASK_ENDINGS
    }
    return [path for path in paths if (path.parent, path.stem) not in masks]


def natural_order(path: Path) -> list[str]:
    """A sort key that puts 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part.casefold() for part in re.split(r"(\d+)", path.name)]


def mask_of(photo: Path) -> Path | None:
    folders = [photo.parent / name for name in _MASK_FOLDERS]
    if photo.parent.name.startswith("image"):
        folders += [photo.parent.parent / name for name in _MASK_FOLDERS]
    stems = [photo.parent / (base + ending) for base in (photo.stem, photo.name) for ending in _MASK_ENDINGS]
    stems += [folder / base for folder in folders if folder.is_dir() for base in (photo.stem, photo.name)]
    files = (stem.with_name(stem.name + suffix) for stem in stems for suffix in (".png", ".jpg", photo.suffix))
    return next((file for file in files if file.is_file()), None)


def image_folders(root: Path) -> list[Path]:
    """Where a posed set may keep its images, from the full size down."""
    return [root / "images", root / "image", *sorted(root.glob("images_*"), key=natural_order), root]


def numbered_images(cameras: Path, count: int) -> list[Path]:
    """For a camera file that names no images, and means them in order."""
    found = [images for folder in image_folders(cameras.parent) if (images := images_in(folder))]
    if fitting := [images for images in found if len(images) == count]:
        return fitting[0]
    has = f"{found[0][0].parent} has {len(found[0])} images" if found else "there is no images folder beside it"
    raise FewviewError(f"{cameras} holds {count} cameras, but {has}. It needs one image for each, in order.")
