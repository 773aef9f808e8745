"""Decodes and shrinks images."""

import io
import os
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, ImageChops, ImageCms, ImageFile

from backend.images.files import opened
from backend.images.tags import Tags, read_tags
from protocol.arrays import Bytes
from protocol.errors import FewviewError
from protocol.scene import Photo

DECODERS = min(os.cpu_count() or 1, 4)
"""How many photos to decode at once. Each may be whole in memory."""
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""What each EXIF orientation asks for. From 5 on, width and height change places."""


@dataclass(frozen=True, eq=False)
class Decoded:
    rgba: Bytes
    """sRGB, with the mask as alpha."""
    size: tuple[int, int]
    """Before shrinking."""
    tags: Tags
    plain: bool
    """Whether the file is a JPEG or PNG that any reader would show like this, and tells nobody where it was taken."""


def size_within(width: int, height: int, pixels: float) -> tuple[int, int]:
    """The largest size of that shape with at most about `pixels`, and never an enlargement."""
    factor = min((pixels / (width * height)) ** 0.5, 1)
    return max(round(width * factor), 1), max(round(height * factor), 1)


def resize(rgba: Bytes, size: tuple[int, int]) -> Bytes:
    return np.asarray(Image.fromarray(rgba).resize(size, Image.Resampling.BICUBIC))


def decode(photo: Photo, pixels: float) -> Decoded:
    with opened(photo.name, photo.file) as file:
        image, (width, height) = _shrunk(file, pixels)
        orientation, profile = _orientation(file), _foreign_profile(file)
        tags = read_tags(file, width, height)
        plain = file.mode in ("RGB", "RGBA") and file.format in ("JPEG", "PNG") and "transparency" not in file.info
        plain = plain and not (orientation > 1 or profile or photo.mask or tags.located)
        image = _in_srgb(image, profile)

    # Given cameras describe the pixels as stored, as in COLMAP, unless their stated size shows otherwise.
    if (camera := photo.camera) and (camera.width > camera.height) == (width > height):
        orientation = 1
    if orientation > 1:
        image = image.transpose(_TURNS[orientation])
        width, height = (height, width) if orientation >= 5 else (width, height)
    if camera and not _same_shape((width, height), (camera.width, camera.height)):
        raise FewviewError(
            f"The camera of {photo.name} describes a {camera.width}x{camera.height} image, but the file is "
            f"{width}x{height}. Use the image that the camera was found for, uncropped and unrotated."
        )
    if photo.mask:
        image.putalpha(ImageChops.multiply(image.getchannel("A"), _mask(photo.name, photo.mask, image, orientation)))
    return Decoded(np.asarray(image), (width, height), tags, plain)


def _same_shape(a: tuple[int, int], b: tuple[int, int]) -> bool:
    """To within the rounding of a shrunk copy's sides."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= max(sum(a), sum(b))


def _orientation(file: ImageFile.ImageFile) -> int:
    """After decoding, because the readers of TIFF and HEIC turn the image themselves."""
    orientation = file.getexif().get(ExifTags.Base.Orientation)
    return int(orientation) if orientation in _TURNS else 1


def _shrunk(file: ImageFile.ImageFile, pixels: float) -> tuple[Image.Image, tuple[int, int]]:
    """With 8 bits, and the size that it had."""
    full = file.size
    size = size_within(*full, pixels)
    file.draft(None, size)
    image: Image.Image = file
    if file.mode == "F":
        raise ValueError("it holds floating-point numbers. Save it with 8 or 16 bits")
    if file.mode.startswith("I"):  # 16-bit grey, which convert() would clip
        image = Image.fromarray((np.asarray(file) >> 8).astype(np.uint8))
    elif file.has_transparency_data and file.mode != "RGBA":
        image = file.convert("RGBA")
    elif file.mode not in ("RGB", "RGBA", "L", "CMYK"):
        image = file.convert("RGB")
    return image.resize(size, Image.Resampling.BICUBIC), full


def _foreign_profile(file: ImageFile.ImageFile) -> ImageCms.ImageCmsProfile | None:
    with suppress(OSError, TypeError, ImageCms.PyCMSError):  # as in any viewer, a broken profile means sRGB
        profile = ImageCms.ImageCmsProfile(io.BytesIO(file.info.get("icc_profile") or b""))
        if not ImageCms.getProfileDescription(profile).startswith(("sRGB IEC", "sRGB built-in")):
            return profile
    return None


def _in_srgb(image: Image.Image, profile: ImageCms.ImageCmsProfile | None) -> Image.Image:
    """As RGBA."""
    if profile:
        with suppress(ImageCms.PyCMSError):  # a profile for another kind of image
            mode = "RGBA" if image.mode == "RGBA" else "RGB"
            intent = ImageCms.Intent.RELATIVE_COLORIMETRIC
            image = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), intent, mode) or image
    return image.convert("RGBA")


def _mask(name: str, data: bytes, image: Image.Image, orientation: int) -> Image.Image:
    """It may be drawn on the photo as shown, or, if its shape says so, on the photo as stored."""
    with opened(f"{name}'s mask", data) as file:
        if file.mode.startswith("I") and not (labels := np.asarray(file)).max() >> 8:
            mask, size = Image.fromarray(labels.astype(np.uint8)), file.size
        else:
            mask, size = _shrunk(file, image.width * image.height)
        own = _orientation(file) if orientation > 1 else 1
    if own == 1 and orientation >= 5 and not _same_shape(size, image.size):
        own = orientation
    mask = mask.transpose(_TURNS[own]) if own > 1 else mask
    if not _same_shape(mask.size, image.size):
        raise FewviewError(f"The mask of {name} is {size[0]}x{size[1]}, which is not the photo's shape.")
    rgba = np.asarray(mask.convert("RGBA"))
    values = rgba[..., 3] if rgba[..., 3].min() < 255 else rgba[..., :3].max(2)
    return Image.fromarray(values * np.uint8(255) if values.max() == 1 else values).resize(image.size)
