"""Image files and folders as people save them."""

import io
import os
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from backend.batch.captures import find_captures
from backend.views import inputs
from backend.views.images import decode
from backend.views.inputs import read_inputs
from protocol.errors import FewviewError
from protocol.scene import Photo
from tests.cameras.shoot import photos_of, prepared, saved, usual_shots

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


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(saved(CARD) + os.fsencode(name))
    return [folder / name for name in names]


def test_a_folder_as_a_phone_and_two_systems_left_it(tmp_path):
    clutter = ".DS_Store", "._a b.JPG", "Thumbs.db", "a b.AAE", "a b.MOV", "a b.DNG", "notes.txt", "out/preview.png"
    fill(tmp_path / "写真 Säule", "a b.JPG", "10.heic", "9.tiff", *clutter)
    assert [photo.name for photo in read_inputs([tmp_path / "写真 Säule"])] == ["9.tiff", "10.heic", "a b.JPG"]


def test_files_with_one_name_are_told_apart_and_one_given_twice_counts_once(tmp_path):
    first, second, junk = fill(tmp_path, "x/a.jpg", "y/a.jpg", "y/Thumbs.db")
    photos = read_inputs([first, second, junk, tmp_path / "y/../x/a.jpg"])
    assert [(photo.name, photo.file[-7:]) for photo in photos] == [("x/a.jpg", b"x/a.jpg"), ("y/a.jpg", b"y/a.jpg")]


@pytest.mark.parametrize(
    "mask", ["images/a_mask.png", "images/a.jpg.mask.png", "images/masks/a.png", "masks/a.jpg.png", "mask/a.jpg"]
)
def test_masks_are_found_and_are_not_photos(tmp_path, mask):
    fill(tmp_path, "images/a.jpg", "images/b.jpg", mask)
    first, second = read_inputs([tmp_path])
    assert (first.mask.endswith(mask.encode()), second.mask) == (True, None)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.jpg"], "only one view"),
        (["a.txt"], "holds no photos"),
        (["a.CR2", "b.CR2"], "a.CR2 is a raw"),
        (["a.mp4"], "video .* cannot be read"),
    ],
)
def test_folders_without_enough_are_explained(tmp_path, names, message):
    for name in names:
        (tmp_path / name).write_bytes(saved(CARD) if name == "a.jpg" else b"something else")
    with pytest.raises(FewviewError, match=message):
        read_inputs([tmp_path])


def test_a_huge_folder_is_thinned_evenly_and_limits_come_before_reading(tmp_path, monkeypatch):
    size = fill(tmp_path, *(f"{n:03}.png" for n in range(599)))[0].stat().st_size
    assert [photo.name for photo in read_inputs([tmp_path])] == [f"{n:03}.png" for n in range(0, 599, 2)]
    monkeypatch.setattr(inputs, "MAX_JOB_BYTES", 200 * size)
    assert 100 < len(read_inputs([tmp_path])) < 200
    (tmp_path / "000.png").write_bytes(png_claiming(20_000, 15_000))
    with pytest.raises(FewviewError, match="260 megapixels"):
        read_inputs([tmp_path])
    monkeypatch.setattr(inputs, "MAX_PHOTO_BYTES", 10)
    with pytest.raises(FewviewError, match=r"000\.png is larger than"):
        read_inputs([tmp_path])


@pytest.mark.parametrize(("count", "views", "message"), [(301, None, "limit is 300"), (150, 101, "up to 100 views")])
def test_too_many_views_are_refused_before_decoding(count, views, message):
    with pytest.raises(FewviewError, match=message):
        prepared([Photo("a", b"")] * count, views=views)


def test_batches_take_folders_of_photos_and_videos(tmp_path):
    fill(
        tmp_path / "in",
        "vase/a.jpg",
        "vase/b.jpg",
        "vase/masks/a.png",
        "shoe/images/a.jpg",
        "shoe/images/b.jpg",
        "x.mp4",
        "y.mov",
    )
    names = [capture.out.name for capture in find_captures([tmp_path / "in"], tmp_path / "out")]
    assert names == ["shoe", "vase", "x", "y"]
    assert [capture.source.name for capture in find_captures([tmp_path / "in/vase"], tmp_path / "out")] == ["vase"]


def test_pictures_reuse_a_file_only_if_it_is_plain():
    cameras, images = usual_shots()
    files = saved(images[0], "JPEG"), saved(images[1], "WEBP"), saved(images[2], "JPEG", exif=exif_of(3))
    pictures = prepared([Photo("", file, camera) for file, camera in zip(files, cameras, strict=True)])[0].pictures
    assert [picture.file in files for picture in pictures] == [True, False, False]
    for picture, image in zip(pictures, images, strict=True):
        assert np.abs(np.asarray(Image.open(io.BytesIO(picture.file)), int) - image[..., :3]).mean() < 4


def test_one_picture_with_two_cameras_is_a_duplicate():
    cameras, images = usual_shots()
    result, warnings = prepared(photos_of([images[0], images[1], images[0]], cameras))
    assert (len(result.views), warnings) == (2, "2.png is the same picture as 0.png, and was left out.")
