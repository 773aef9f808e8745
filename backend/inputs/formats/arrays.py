"""Reads cameras that were saved with NumPy: LLFF's poses_bounds.npy, and IDR's cameras.npz."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from backend.images.files import checked_size, stored_size
from backend.inputs.shots import Shot, images_in, mask_of, numbered_images
from backend.limits import MAX_CAMERA_FILE_BYTES
from protocol.arrays import Doubles
from protocol.camera import Camera
from protocol.errors import FewviewError


def read_llff(path: Path) -> list[Shot]:
    with _explained(path, "LLFF's table of 17 numbers for each image"):
        table = np.array(np.lib.format.open_memmap(path, "r"), np.float64)
        if table.shape[1:] != (17,) or not np.isfinite(table[:, :15]).all():
            raise ValueError
    shots = []
    for row, image in zip(table, numbered_images(path, len(table)), strict=True):
        down, right, back, centre, (height, width, focal) = row[:15].reshape(3, 5).T.tolist()
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([right, down, np.negative(back), centre])
        camera = Camera(round(width), round(height), focal, focal, width / 2, height / 2, matrix)
        shots.append(Shot(image.relative_to(path.parent).as_posix(), image, camera, mask_of(image)))
    return shots


def read_idr(path: Path) -> list[Shot]:
    """In the frame of `world_mat`. `scale_mat` only says where IDR's unit sphere is."""
    with _explained(path, "IDR's archive of the matrices world_mat_0, world_mat_1 and so on"):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_CAMERA_FILE_BYTES:
                raise ValueError
        with np.load(path) as arrays:
            count = sum(name.removeprefix("world_mat_").isdigit() for name in arrays)
            parts = [_factored(arrays[f"world_mat_{n}"][:3].reshape(3, 4).astype(float)) for n in range(max(count, 1))]
    images, masks = numbered_images(path, count), images_in(path.parent / "mask")
    shots = []
    for number, (image, (intrinsics, matrix)) in enumerate(zip(images, parts, strict=True)):
        (fx, _, cx), (_, fy, cy), _ = intrinsics.tolist()
        width, height = stored_size(image)
        # The file has no size. The principal point shows whether the images are halved copies.
        factor = 2 ** round(np.log2(max(2 * min(cx / width, cy / height), 1)))
        camera = Camera(width * factor, height * factor, fx, fy, cx + 0.5, cy + 0.5, matrix)
        mask = masks[number] if len(masks) == count else None
        shots.append(Shot(image.relative_to(path.parent).as_posix(), image, camera, mask))
    return shots


def _factored(projection: Doubles) -> tuple[Doubles, Doubles]:
    """pixel_from_camera and world_from_camera."""
    if not np.isfinite(projection).all():
        raise ValueError
    world_from_pixel = np.linalg.inv(projection[:, :3])
    rotation, camera_from_pixel = np.linalg.qr(world_from_pixel * np.sign(np.linalg.det(world_from_pixel)))
    signs, matrix = np.sign(np.diag(camera_from_pixel)), np.eye(4)
    matrix[:3] = np.column_stack([rotation * signs, -world_from_pixel @ projection[:, 3]])
    intrinsics = np.linalg.inv(camera_from_pixel * signs[:, None])
    return intrinsics / intrinsics[2, 2], matrix


@contextmanager
def _explained(path: Path, expected: str) -> Iterator[None]:
    checked_size(path, MAX_CAMERA_FILE_BYTES)
    try:
        yield
    except (ValueError, TypeError, LookupError, EOFError, zipfile.BadZipFile, zlib.error):
        raise FewviewError(f"{path} is not {expected}, or is damaged.") from None
