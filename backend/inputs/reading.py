"""Decides what the paths on a command line are, and reads them."""

from pathlib import Path
from typing import TypeVar

import numpy as np

from backend.images.files import SUFFIXES, checked_size, stored_size
from backend.inputs.posed import camera_file, read_posed
from backend.inputs.shots import Shot, as_text, images_in, is_clutter, natural_order, without_masks
from backend.limits import MAX_PHOTO_BYTES, MAX_PHOTOS, MAX_TOTAL_BYTES, MAX_VIEWS, check_count
from protocol.errors import FewviewError
from protocol.messages import MAX_JOB_BYTES
from protocol.scene import Photo

T = TypeVar("T")
_VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".avi", ".webm"}
_RAW_SUFFIXES = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".exr"}


def is_capture(folder: Path) -> bool:
    """Whether the folder is one subject's photos or posed set, and not a folder of such folders."""
    return bool(camera_file(folder)) or len(_photos_in(folder)) > 1


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEO_SUFFIXES and path.is_file()


def read_inputs(paths: list[Path]) -> list[Photo]:
    """Photos, folders of them and videos, and at most one posed set."""
    try:
        return _read(paths)
    except OSError as error:
        raise FewviewError(f"{error.filename or paths[0]} cannot be read: {error.strerror or error}.") from None


def _read(paths: list[Path]) -> list[Photo]:
    for path in paths:
        if not path.exists():
            raise FewviewError(f"{path} does not exist.")
    sets = {path: file for path in paths if (file := camera_file(path))}
    if len(sets) > 1:
        raise FewviewError(
            f"{' and '.join(map(str, sets))} each have cameras, in frames of their own. Give one of them."
        )
    posed = [shot for file in sets.values() for shot in read_posed(file)]
    known = {shot.path.resolve() for shot in posed}
    loose = {file.resolve(): file.absolute() for path in paths if path not in sets for file in _files_of(path)}
    files = without_masks([file for resolved, file in loose.items() if resolved not in known])
    names = dict(zip(files, _names(files, {shot.name for shot in posed}), strict=True))
    videos = [file for file in files if is_video(file)]
    shots = _within_limits(posed, [Shot(names[file], file) for file in files if file not in videos])
    photos = [shot.read() for shot in shots]
    for file in videos:
        from backend.inputs.video import read_video  # OpenCV is slow to import

        photos += _spread(read_video(file, as_text(names[file])), max((MAX_PHOTOS - len(shots)) // len(videos), 1))
    check_count(len(photos))
    return photos


def _photos_in(folder: Path) -> list[Path]:
    return sorted(images_in(folder) or images_in(folder / "images"), key=natural_order)


def _files_of(path: Path) -> list[Path]:
    """A folder's videos count only if it has no photos to speak of: a phone saves a clip with each live photo."""
    if path.is_dir() and len(photos := _photos_in(path)) > 1:
        return photos
    files = [file for file in (sorted(path.iterdir()) if path.is_dir() else [path]) if not is_clutter(file)]
    usable = [file for file in files if file.suffix.lower() in SUFFIXES | _VIDEO_SUFFIXES and file.is_file()]
    if usable or not (files or path.is_dir()):
        return usable
    if raw := next((file for file in files if file.suffix.lower() in _RAW_SUFFIXES), None):
        raise FewviewError(f"{raw} is a raw or linear image. Export the photos as JPEG, PNG or TIFF first.")
    if inner := next((file for file in files if file.is_dir() and is_capture(file)), None):
        raise FewviewError(
            f'{path} holds only folders. Give one, such as {inner}, or do them all with "fewview batch".'
        )
    what = "holds no photos, video or cameras" if path.is_dir() else "is not a photo, a video or a camera file"
    raise FewviewError(f"{path} {what}. Photos may be JPEG, PNG, TIFF, WebP or HEIC.")


def _names(files: list[Path], taken: set[str]) -> list[str]:
    """With as many folders as it takes to tell them apart."""
    for depth in range(1, max((len(file.parts) for file in files), default=0) + 1):
        names = [Path(*file.parts[-depth:]).as_posix() for file in files]
        if len(set(names) - taken) == len(files):
            return names
    return [file.as_posix() for file in files]


def _spread(items: list[T], count: int) -> list[T]:
    return [items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def _within_limits(posed: list[Shot], loose: list[Shot]) -> list[Shot]:
    """Of a huge set, every so many: as many as a server takes, but no fewer than a job can use."""
    for count in range(MAX_PHOTOS, MAX_VIEWS - 1, -20):
        kept = _spread(posed, max(count - len(loose), count // 2))
        kept += _spread(loose, count - len(kept))
        files = [file for shot in kept for file in (shot.path, shot.mask) if file]
        if (total := sum(checked_size(file, MAX_PHOTO_BYTES) for file in files)) < 0.9 * MAX_JOB_BYTES:
            break
    if total > MAX_TOTAL_BYTES:
        raise FewviewError(
            f"The photos take {total >> 30} GB, and the limit is {MAX_TOTAL_BYTES >> 30} GB. Give fewer."
        )
    for shot in kept:
        stored_size(shot.path)  # refuses what is too large before anything is read
    return kept
