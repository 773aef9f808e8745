"""Decodes and shrinks images."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageOps

from protocol.arrays import Bytes
from protocol.errors import FewviewError

MAX_PHOTO_PIXELS = 260_000_000
Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below a 200 MP phone photo; ours is checked before decoding


def size_within(width: int, height: int, pixels: float) -> tuple[int, int]:
    """The largest size of that shape with at most about `pixels`, and never an enlargement."""
    factor = min((pixels / (width * height)) ** 0.5, 1)
    return max(round(width * factor), 1), max(round(height * factor), 1)


def resize(rgba: Bytes, size: tuple[int, int]) -> Bytes:
    return np.asarray(Image.fromarray(rgba).resize(size, Image.Resampling.BICUBIC))


def read_image(
    path: Path, mask: Path | None, expected: tuple[int, int] | None, pixels: float
) -> tuple[Bytes, tuple[int, int]]:
    """RGBA of at most `pixels`, and the file's full size. A mask's dark parts become transparent."""
    image, full_size = _decode(path, expected, pixels)
    if mask:
        kept = _decode(mask, expected, pixels)[0].convert("L").resize(image.size)
        if kept.getextrema()[1] == 1:  # saved as 0 and 1
            kept = kept.point(lambda value: 255 * value)
        image.putalpha(ImageChops.multiply(image.getchannel("A"), kept))
    return np.asarray(image), full_size


def _decode(path: Path, expected: tuple[int, int] | None, pixels: float) -> tuple[Image.Image, tuple[int, int]]:
    try:
        with Image.open(path) as file:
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
    except FileNotFoundError:
        raise FewviewError(f"The image {path} is missing. Restore it, or remove its frame.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise FewviewError(f"The image {path} cannot be read: {error}.") from None
