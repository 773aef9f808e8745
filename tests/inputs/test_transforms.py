"""Camera files and images as people save them."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from backend.images import decoding, files
from backend.inputs.reading import read_inputs
from backend.views.checks import rigid
from backend.views.pictures import ideal_view
from backend.views.view import View
from protocol.camera import Camera, Lens
from protocol.errors import FewviewError

MATRIX = [[1, 0, 0, 1], [0, 0, -1, 2], [0, 1, 0, 3], [0, 0, 0, 1]]
"""Blender's camera at (1, 2, 3), looking along +Y with +Z up."""


@pytest.fixture
def read(tmp_path):
    """Reads a two-frame set after changing its first frame, or the whole document."""
    (tmp_path / "写真 Säule").mkdir()
    Image.new("RGB", (64, 48), (10, 128, 250)).save(tmp_path / "写真 Säule" / "a b.png")

    def read(first=None, top=None, encoding="utf-8", pixels=1e6):
        frame = {"file_path": "写真 Säule/a b.png", "transform_matrix": MATRIX}
        frames = [frame | (first or {}), frame | {"transform_matrix": np.eye(4).tolist()}]
        document = {"w": 64, "h": 48, "fl_x": 50, "fl_y": 60, "cx": 30, "cy": 20, "frames": frames} | (top or {})
        (tmp_path / "transforms.json").write_text(json.dumps(document, ensure_ascii=False), encoding)
        photo = read_inputs([tmp_path])[0]
        camera, image = rigid(photo.name, photo.camera), decoding.decode(photo, pixels)
        return View(photo.name, camera.resized(*image.size), image.rgba)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_axes_and_intrinsics(read, encoding):
    view = read(encoding=encoding)
    assert view.camera.project(np.array([2.0, 12, 5])) == pytest.approx((30 + 5, 20 - 12, 10))
    assert view.rgba[0, 0].tolist() == [10, 128, 250, 255]


@pytest.mark.parametrize(
    "first",
    [
        {"file_path": "写真 Säule\\a b.png"},
        {"file_path": "./写真 Säule/a b"},
        {"w": 64.0, "fl_x": "50"},
        {"w": 128, "h": 96, "fl_x": 100, "fl_y": 120, "cx": 60, "cy": 40},
        {"fl_x": None, "camera_angle_x": 2 * np.arctan(32 / 50)},
        {"transform_matrix": MATRIX[:3]},
        {"transform_matrix": (np.array(MATRIX) * [3, 3, 3, 1]).tolist()},
    ],
)
def test_other_spellings_give_the_same_camera(read, first):
    found, expected = read(first).camera, read().camera
    np.testing.assert_allclose(found.pixel_from_camera, expected.pixel_from_camera)
    np.testing.assert_allclose(found.world_from_camera, expected.world_from_camera, atol=1e-12)


def test_a_shrunk_image_keeps_its_full_size_camera(read):
    view = read(pixels=44 * 33)
    assert (view.rgba.shape, view.camera.width, view.camera.fx) == ((33, 44, 4), 64, 50)


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ({"file_path": "gone.png"}, "gone.png is missing"),
        ({"file_path": "transforms.json"}, "cannot be read"),
        ({"file_path": 5}, "file_path"),
        ({"transform_matrix": np.diag([1, 1, 0, 1]).tolist()}, "a b.png is singular"),
        ({"transform_matrix": np.zeros((4, 4)).tolist()}, "singular"),
        ({"transform_matrix": np.diag([1, 1, np.nan, 1]).tolist()}, "not finite"),
        ({"transform_matrix": np.diag([1, -1, 1, 1]).tolist()}, "mirrored"),
        ({"transform_matrix": np.diag([1, 2, 1, 1]).tolist()}, "stretched"),
        ({"transform_matrix": np.transpose(MATRIX).tolist()}, "transposed"),
        ({"transform_matrix": [[1, 2], [3]]}, "4 rows of 4"),
        ({"fl_x": 0}, "singular"),
        ({"fl_x": None}, "fl_x"),
        ({"cy": float("inf")}, "finite"),
        ({"cx": "1,5"}, "finite number"),
        ({"w": 48, "h": 64}, "the file is 64x48"),
        ({"camera_model": "EQUIRECTANGULAR"}, "EQUIRECTANGULAR"),
    ],
)
def test_bad_frames_are_named(read, first, message):
    with pytest.raises(FewviewError, match=message):
        read(first)


@pytest.mark.parametrize(("frames", "message"), [([], "no views"), (3, "frames")])
def test_bad_frame_lists(read, frames, message):
    with pytest.raises(FewviewError, match=message):
        read(top={"frames": frames})


def test_training_frames_come_first(read, tmp_path):
    read()
    (tmp_path / "transforms.json").rename(tmp_path / "transforms_train.json")
    (tmp_path / "transforms.json").write_text("not this one")
    assert len(read_inputs([tmp_path])) == 2


@pytest.mark.parametrize(("mode", "name"), [("L", "a.png"), ("P", "a.png"), ("CMYK", "a.tif"), ("I;16", "a.png")])
def test_grey_stays_grey_in_every_mode(read, tmp_path, mode, name):
    image = Image.new(mode, (64, 48), 128 * 257) if mode == "I;16" else Image.new("L", (64, 48), 128).convert(mode)
    image.save(tmp_path / name)
    assert (read({"file_path": name}).rgba == [128, 128, 128, 255]).all()


@pytest.mark.parametrize("kept", [1, 255])
def test_a_mask_becomes_alpha(read, tmp_path, kept):
    mask = np.zeros((48, 64), np.uint8)
    mask[:, 32:] = kept
    Image.fromarray(mask).save(tmp_path / "mask.png")
    np.testing.assert_array_equal(read({"mask_path": "mask.png"}).rgba[..., 3], 255 * (mask > 0))


def test_exif_rotation_is_applied_only_where_the_camera_expects_it(read, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (64, 48)).save(tmp_path / "a.jpg", exif=exif)
    assert read({"file_path": "a.jpg"}).rgba.shape == (48, 64, 4)
    assert read({"file_path": "a.jpg", "w": 48, "h": 64}).rgba.shape == (64, 48, 4)


def test_truncated_and_oversized_images_are_refused_by_name(read, tmp_path, monkeypatch):
    Image.effect_noise((64, 48), 50).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:900])
    with pytest.raises(FewviewError, match=r"cut\.jpg cannot be read"):
        read({"file_path": "cut.jpg"})
    monkeypatch.setattr(files, "MAX_PHOTO_PIXELS", 1000)
    with pytest.raises(FewviewError, match=r"cut\.jpg is 64x48"):
        read({"file_path": "cut.jpg"})


@pytest.mark.parametrize("lens", [Lens(k1=-0.2, p1=0.01), Lens(k1=0.25, k2=0.05), Lens(fisheye=True, k1=0.1)])
def test_distortion_is_undone(lens):
    """A dot drawn where the lens formula puts a point ends up where a pinhole sees it."""
    camera, (x, y) = Camera(400, 300, 300.0, 300.0, 190.0, 160.0, np.eye(4)), (0.4, -0.3)
    r2, angle = x * x + y * y, np.arctan(np.hypot(x, y))
    factor = angle * (1 + lens.k1 * angle**2) / r2**0.5 if lens.fisheye else 1 + lens.k1 * r2 + lens.k2 * r2**2
    u, v = 300 * (x * factor + 2 * lens.p1 * x * y) + 190, 300 * (y * factor + lens.p1 * (r2 + 2 * y * y)) + 160
    columns, rows = camera.pixel_centres()
    dot = (255 * np.exp(-((columns - u) ** 2 + (rows - v) ** 2) / 8)).astype(np.uint8)
    view = ideal_view(View("", replace(camera, lens=lens), cv2.merge([dot] * 4)), 1e6)
    found = [np.average(axis, weights=view.rgba[..., 0]) for axis in (columns, rows)]
    assert found == pytest.approx(view.camera.project(np.array([x, y, 1]))[:2], abs=0.15)
