"""Decodes and shrinks images."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageOps

from backend.views.view import View
from protocol.arrays import Bytes
from protocol.errors import FewviewError
from protocol.scene import Photo

MAX_PHOTO_PIXELS = 260_000_000
Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below a 200 MP phone photo; ours is checked before decoding


def size_within(width: int, height: int, pixels: float) -> tuple[int, int]:
    """The largest size of that shape with at most about `pixels`, and never an enlargement."""
    factor = min((pixels / (width * height)) ** 0.5, 1)
    return max(round(width * factor), 1), max(round(height * factor), 1)


def resize(rgba: Bytes, size: tuple[int, int]) -> Bytes:
    return np.asarray(Image.fromarray(rgba).resize(size, Image.Resampling.BICUBIC))


def decode_photo(photo: Photo, pixels: float) -> View:
    """With an image of at most `pixels`, and a camera of the file's full size."""
    camera = photo.camera
    if not camera:
        raise FewviewError(f"{photo.name} has no camera.")
    rgba, size = _read(photo.name, photo.file, photo.mask, (camera.width, camera.height), pixels)
    # A shrunk copy is fine, to within the rounding of its sides.
    if abs(size[0] * camera.height - size[1] * camera.width) > camera.width + camera.height:
        raise FewviewError(
            f"The camera of {photo.name} describes a {camera.width}x{camera.height} image, but the file is "
            f"{size[0]}x{size[1]}. Use the image that the camera was found for, uncropped and unrotated."
        )
    return View(photo.name, camera.resized(*size), rgba, photo.depth)


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise FewviewError(f"The image {path} is missing. Restore it, or remove its frame.") from None


def stored_size(name: str, file: bytes) -> tuple[int, int]:
    return _decode(name, file, None, 1)[1]


def _read(
    name: str, file: bytes, mask: bytes | None, expected: tuple[int, int], pixels: float
) -> tuple[Bytes, tuple[int, int]]:
    """RGBA of at most `pixels`, and the file's full size. A mask's dark parts become transparent."""
    image, full_size = _decode(name, file, expected, pixels)
    if mask:
        kept = _decode(f"the mask of {name}", mask, expected, pixels)[0].convert("L").resize(image.size)
        if kept.getextrema()[1] == 1:  # saved as 0 and 1
            kept = kept.point(lambda value: 255 * value)
        image.putalpha(ImageChops.multiply(image.getchannel("A"), kept))
    return np.asarray(image), full_size


def _decode(
    path: str, data: bytes, expected: tuple[int, int] | None, pixels: float
) -> tuple[Image.Image, tuple[int, int]]:
    try:
        with Image.open(io.BytesIO(data)) as file:
            width, height = file.size
            if width * height > MAX_PHOTO_PIXELS:
                raise FewviewError(f"{path} is {width}x{height}. The limit is {MAX_PHOTO_PIXELS // 10**6} megapixels.")
            file.draft(None, size_within(width, height, pixels))
            image: Image.Image = file
            # Cameras describe the pixels as stored, as in COLMAP, unless their stated size shows otherwise.
            if expected and (expected[0] > expected[1]) != (width > height):
                image = ImageOps.exif_transpose(file)
                if image.size != file.size:
                    width, height = height, width
            if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            size = size_within(width, height, pixels)
            return image.convert("RGBA").resize(size, Image.Resampling.BICUBIC), (width, height)
    except (OSError, ValueError, SyntaxError) as error:
        raise FewviewError(f"The image {path} cannot be read: {error}.") from None
