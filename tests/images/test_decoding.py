"""Image files as people save them."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from backend.images.decoding import decode
from protocol.errors import FewviewError
from protocol.scene import Photo
from tests.cameras.shoot import saved

CORNERS = np.array([[[200, 40, 30], [20, 180, 60]], [[30, 50, 210], [128, 128, 128]]], np.uint8)
CARD = CORNERS.repeat(24, 0).repeat(32, 1)


def corners_of(file, mask=None):
    return decode(Photo("a", file, mask=mask), 1e6).rgba[12::24, 16::32].astype(int)


def exif_of(orientation=1, **tags):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    return exif.tobytes()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_every_format_is_turned_upright_once(kind, orientation, turns):
    file = saved(np.rot90(CARD, turns), kind, exif=exif_of(orientation))
    assert decode(Photo("a", file), 500).size == (64, 48)
    np.testing.assert_allclose(corners_of(file)[..., :3], CORNERS, atol=6)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits(suffix):
    file = cv2.imencode(suffix, CARD[..., ::-1].astype(np.uint16) * 257)[1].tobytes()
    np.testing.assert_array_equal(corners_of(file)[..., :3], CORNERS)


def display_p3():
    """An sRGB profile with its primaries and name changed. Display P3 has sRGB's curve and white."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {b"rXYZ": (0.5151, 0.2412, -0.001), b"gXYZ": (0.292, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", data, data.index(tag) + 4)
        struct.pack_into(">3i", data, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(data).replace("sRGB".encode("utf-16-be"), "P3  ".encode("utf-16-be"))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "HEIF"])
def test_display_p3_becomes_srgb(kind):
    """sRGB's pure red is (234, 51, 35) in Display P3."""
    card = np.where(CARD[..., :1] == 200, np.uint8([234, 51, 35]), CARD)
    found = corners_of(saved(card, kind, icc_profile=display_p3(), quality=100))
    np.testing.assert_allclose(found[[0, 1], [0, 1], :3], [[255, 0, 0], [128, 128, 128]], atol=12)


@pytest.mark.parametrize(
    "options", [{"icc_profile": b"broken"}, {"exif": b"Exif\0\0II*\0\xff\xff\xff\x7f"}, {"exif": exif_of(0)}]
)
@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_broken_metadata_is_ignored(options):
    np.testing.assert_allclose(corners_of(saved(CARD, "JPEG", **options))[..., :3], CORNERS, atol=4)


@pytest.mark.parametrize(
    ("tags", "focal"),
    [
        ({"FocalLengthIn35mmFilm": 26}, 26 / 43.27 * 80),
        ({"FocalLength": 50.0, "FocalPlaneXResolution": 4064.0, "ExifImageWidth": 6400, "ExifImageHeight": 4800}, 80),
        ({"FocalLengthIn35mmFilm": 0, "FocalLength": 4.2}, 0),
    ],
)
def test_focal_lengths_from_exif(tags, focal):
    assert (decode(Photo("a", saved(CARD, "JPEG", exif=exif_of(**tags))), 1e6).tags.focal or 0) == pytest.approx(
        focal, rel=0.01
    )


KEPT = np.array([[1, 0], [1, 1]], np.uint8).repeat(24, 0).repeat(32, 1)


@pytest.mark.parametrize(
    "mask",
    [
        KEPT > 0,
        KEPT,
        KEPT * 255,
        KEPT.astype(np.uint16),
        KEPT * np.uint16(65535),
        np.dstack([0 * CARD, KEPT * 255]),
        KEPT[::2, ::2],
        np.rot90(KEPT),
    ],
)
def test_masks_in_every_form_follow_a_turned_photo(mask):
    found = corners_of(saved(np.rot90(CARD), exif=exif_of(6)), saved(mask))
    np.testing.assert_array_equal(found[..., 3], [[255, 0], [255, 255]])


def png_claiming(width, height):
    data = bytearray(saved(CARD))
    struct.pack_into(">II", data, 16, width, height)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.mark.parametrize(
    ("photo", "message"),
    [
        *(
            (Photo("a", saved(CARD, kind)[:-60]), "The image a cannot be read")
            for kind in ("JPEG", "PNG", "TIFF", "WEBP", "HEIF")
        ),
        (Photo("a", b""), "The image a cannot be read"),
        (Photo("a", png_claiming(20_000, 15_000)), "a is 20000x15000. The limit"),
        (Photo("a", saved(np.ones((48, 64), np.float32), "TIFF")), "floating-point"),
        (Photo("a", saved(CARD), mask=saved(KEPT[:20])), "mask of a is 64x20"),
    ],
)
def test_bad_files_are_refused_by_name(photo, message):
    with pytest.raises(FewviewError, match=message):
        decode(photo, 1e6)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.filterwarnings("ignore")
def test_damaged_files_give_an_image_or_a_message(kind):
    random, refused = np.random.default_rng(0), 0
    whole = np.frombuffer(saved(CARD, kind, exif=exif_of(6, FocalLength=4.0), icc_profile=display_p3()), np.uint8)
    for _ in range(150):
        data = whole.copy()
        data[random.integers(min(len(data), 400), size=3)] = random.integers(256, size=3)
        try:
            assert decode(Photo("a", data.tobytes()), 1e4).rgba.shape[2] == 4
        except FewviewError:
            refused += 1
    assert refused > 0
