"""Opens image files, within the limits, without decoding them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageFile, UnidentifiedImageError
from pillow_heif import register_heif_opener

from backend.limits import MAX_PHOTO_PIXELS
from protocol.errors import FewviewError

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif", ".hif", ".bmp"}
_FORMATS = "JPEG", "PNG", "TIFF", "WEBP", "HEIF", "BMP"

Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below a 200 MP phone photo; ours is checked before decoding
register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


@contextmanager
def opened(name: str, file: bytes | Path) -> Iterator[ImageFile.ImageFile]:
    """What goes wrong in decoding it becomes a message that names it."""
    try:
        with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PHOTO_PIXELS:
                size, limit = f"{image.width}x{image.height}", MAX_PHOTO_PIXELS // 10**6
                raise FewviewError(f"{name} is {size}. The limit is {limit} megapixels: shrink it.")
            yield image
    except FileNotFoundError:
        raise _missing(name) from None
    except UnidentifiedImageError:
        raise FewviewError(f"The image {name} cannot be read. Save it as JPEG, PNG, TIFF, WebP or HEIC.") from None
    except (OSError, ValueError, TypeError, SyntaxError, EOFError, RuntimeError) as error:
        raise FewviewError(f"The image {name} cannot be read: {str(error).strip().rstrip('.')}.") from None


def stored_size(path: Path) -> tuple[int, int]:
    with opened(str(path), path) as image:
        return image.size


def checked_size(path: Path, limit: int) -> int:
    """In bytes."""
    if not path.is_file():
        raise _missing(str(path))
    if (size := path.stat().st_size) > limit:
        raise FewviewError(f"{path} is larger than {limit >> 20} MB, the limit for such a file.")
    return size


def _missing(name: str) -> FewviewError:
    return FewviewError(f"{name} is missing. Restore it, or remove it from the camera file.")
