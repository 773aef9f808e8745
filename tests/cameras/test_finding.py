"""Cameras from photos alone, against the cameras that drew them."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from backend import pipeline
from backend.cameras import linking
from backend.demo.scene import STILL_LIFE, trace
from backend.images.features import Guesses
from protocol.camera import Lens
from protocol.errors import FewviewError
from protocol.scene import Photo
from tests.cameras.shoot import (
    ANGLES,
    BentCamera,
    camera_at,
    cameras_of,
    photos_of,
    prepared,
    projected,
    saved,
    triangulated,
    turned,
    usual_result,
    usual_shots,
    worst_angle,
)
from tests.scenes import DRAFT, ROOM, distance_to

LANDMARKS = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [-1.3, -0.8, 0.2], [1.2, -0.6, 0.9]])


def landmarks_in(found, true):
    return triangulated(found, [projected(camera, LANDMARKS) for camera in true])


def noise(seed):
    blotches = np.random.default_rng(seed).integers(256, size=(50, 66, 3), dtype=np.uint8)
    return np.asarray(Image.fromarray(blotches).resize((400, 300), Image.Resampling.BICUBIC))


def test_three_photos_stand_upright_centred_and_unmirrored():
    (result, warnings), true = usual_result(), usual_shots()[0]
    assert worst_angle(cameras_of(result), true) < 0.3
    assert result.placed[0].camera.fx == pytest.approx(440, rel=0.02)
    origin, *axes = landmarks_in(cameras_of(result), true)[:4]
    scale = np.linalg.norm(axes[0] - origin)
    np.testing.assert_allclose((axes - origin) / scale, np.eye(3), atol=0.03)
    assert 0.3 < scale < 2
    assert np.linalg.norm(origin[:2]) < scale
    assert abs(origin[2]) < 0.05 * scale
    assert not warnings


def test_the_seed_fixes_the_cameras_and_nothing_is_printed(capfd):
    again = prepared(photos_of(usual_shots()[1]))[0]
    for a, b in zip(cameras_of(again), cameras_of(usual_result()[0]), strict=True):
        np.testing.assert_array_equal(a.world_from_camera, b.world_from_camera)
    assert capfd.readouterr() == ("", "")


def test_two_given_cameras_put_a_whole_job_in_their_frame():
    true, images = usual_shots()
    shift, given = (
        np.array([5e5, -50, 20]),
        [replace(camera, world_from_camera=camera.world_from_camera.copy()) for camera in true],
    )
    for camera in given:
        camera.world_from_camera[:3, 3] = 100 * camera.centre + shift
    *_, result = pipeline.reconstruct(photos_of(images, given[:2]), DRAFT)
    for view, camera in zip(result.views[:2], given, strict=False):
        np.testing.assert_allclose(view.camera.world_from_camera, camera.world_from_camera, atol=1e-9)
    assert np.linalg.norm(result.views[2].camera.centre - given[2].centre) < 8
    assert np.median(distance_to(ROOM, (result.cloud.origin - shift + result.cloud.positions) / 100)) < 0.02


def test_given_cameras_that_share_nothing_are_bridged_by_photos():
    true, images = usual_shots(((-62, 30), (-32, 36), (0, 35), (31, 28), (62, 34)))
    result, warnings = prepared(photos_of(images, [true[0], None, None, None, true[4]]))
    np.testing.assert_allclose(
        [camera.centre for camera in cameras_of(result)], [camera.centre for camera in true], atol=0.08
    )
    assert not warnings


def test_a_posed_set_goes_on_without_a_photo_that_fits_nowhere():
    true, images = usual_shots()
    result, warnings = prepared(photos_of([*images[:2], noise(0)], true[:2]))
    assert (len(result.placed), "not 2.png" in warnings) == (2, True)


def test_one_given_camera_stays_and_the_scale_is_called_a_guess():
    true, images = usual_shots()
    result, warnings = prepared(photos_of(images, true[:1]))
    np.testing.assert_allclose(result.placed[0].camera.world_from_camera, true[0].world_from_camera, atol=1e-9)
    assert worst_angle(cameras_of(result), true) < 0.3
    assert "scale is a guess" in warnings


@pytest.mark.parametrize("orientations", [(2, 3, 4), (5, 6, 1), (7, 8, 6)])
def test_exif_orientations_give_the_same_cameras_and_pictures(orientations):
    stored = {1: lambda a: a, 2: np.fliplr, 3: lambda a: a[::-1, ::-1], 4: np.flipud, 5: lambda a: a.swapaxes(0, 1)}
    stored |= {6: np.rot90, 7: lambda a: a[::-1, ::-1].swapaxes(0, 1), 8: lambda a: np.rot90(a, -1)}
    photos = []
    for image, orientation in zip(usual_shots()[1], orientations, strict=True):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        photos.append(Photo("", saved(stored[orientation](image), exif=exif)))
    for found, expected in zip(prepared(photos)[0].pictures, usual_result()[0].pictures, strict=True):
        np.testing.assert_array_equal(found.camera.world_from_camera, expected.camera.world_from_camera)
        assert found.file == expected.file


@pytest.mark.parametrize(
    "sizes", [[(400, 300), (300, 400), (401, 299), (400, 300)], [(400, 300)] * 4], ids=["mixed", "zoomed"]
)
def test_different_lenses_work_together(sizes):
    true = [
        camera_at(*pair, size, focal)
        for pair, size, focal in zip([*ANGLES, (6, 17)], sizes, (440.0, 370.0, 600.0, 440.0), strict=True)
    ]
    found = cameras_of(prepared(photos_of(trace(camera, ROOM)[0] for camera in true))[0])
    assert worst_angle(found, true) < 0.7
    assert [camera.fx for camera in found] == pytest.approx([camera.fx for camera in true], rel=0.05)


def test_a_very_wide_lens_without_tags():
    true = [camera_at(*pair, (330, 330), 165.0) for pair in ((10, 26), (6, 21), (-31, 17))]
    found = cameras_of(prepared(photos_of(trace(camera, ROOM)[0] for camera in true))[0])
    assert worst_angle(found, true) < 0.5


def test_a_distorted_lens_is_found_and_cameras_reproject_at_full_size():
    small = [BentCamera(**vars(replace(camera, lens=Lens(k1=-0.12)))) for camera in usual_shots()[0]]
    images = [
        Image.fromarray(trace(camera, ROOM)[0]).resize((1400, 1050), Image.Resampling.BICUBIC) for camera in small
    ]
    result, true = (
        prepared([Photo("", saved(image, "JPEG", quality=92)) for image in images])[0],
        [c.resized(1400, 1050) for c in small],
    )
    points = landmarks_in(cameras_of(result), true)
    for found, camera, view, picture in zip(cameras_of(result), true, result.views, result.pictures, strict=True):
        assert (found.width, found.lens.k1) == (1400, pytest.approx(-0.12, abs=0.03))
        assert np.abs(projected(found, points) - projected(camera, LANDMARKS)).max() < 1
        shrunk = Image.open(io.BytesIO(picture.file)).resize(view.rgba.shape[1::-1], Image.Resampling.BICUBIC)
        assert np.abs(np.asarray(shrunk, int) - view.rgba[..., :3]).mean() < 1.5
        np.testing.assert_allclose(
            picture.camera.resized(*shrunk.size).pixel_from_camera, view.camera.pixel_from_camera
        )


def test_a_stray_photo_and_a_copy_are_named_and_the_rest_go_on():
    true, images = usual_shots()
    copy = Photo("copy.jpg", saved(Image.fromarray(images[1]).resize((360, 270)), "JPEG", quality=85))
    result, warnings = prepared([Photo("stray.png", saved(noise(0))), *photos_of(images), copy])
    assert [view.name for view in result.placed] == ["0.png", "1.png", "2.png"]
    assert worst_angle(cameras_of(result), true) < 0.3
    assert "stray.png could not be placed" in warnings
    assert "copy.jpg is the same picture as 1.png" in warnings


def panorama(k1=0.0):
    camera = BentCamera(**vars(replace(camera_at(0, 30, focal=440.0 + 800 * k1), lens=Lens(k1=k1))))
    return [trace(turned(camera, turn), ROOM)[0] for turn in ([0, 0, 0], [1, 9 - 70 * k1, 0], [-3, -8 + 70 * k1, 4])]


def on_turntable():
    return [np.where(image[..., 3:] > 0, image[..., :3], noise(1)) for image in usual_shots(shapes=STILL_LIFE)[1]]


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (lambda: usual_shots()[1][:1], "only one view"),
        (lambda: usual_shots()[1][:1] * 2, "same picture"),
        (lambda: [noise(seed) for seed in range(3)], "share nothing"),
        (lambda: [np.full((300, 400, 3), level, np.uint8) for level in (0, 255)], "share nothing"),
        (lambda: [np.zeros((32, 32, 4), np.uint8), noise(0)[:32, :250]], "share nothing"),
        (lambda: [usual_shots()[1][0], usual_shots()[1][0][40:250, 50:330]], "no depth"),
        (panorama, "Step sideways"),
        (lambda: panorama(k1=-0.1), "Step sideways"),
        (lambda: panorama(k1=-0.15), "Step sideways"),
        (on_turntable, "turntable"),
    ],
)
def test_photos_without_depth_are_refused_with_advice(images, message):
    with pytest.raises(FewviewError, match=message):
        prepared(photos_of(images()))


def test_a_panorama_gets_depth_from_one_more_photo():
    result, _ = prepared(photos_of([*panorama()[:2], usual_shots()[1][2]]))
    true = [camera_at(0, 30), turned(camera_at(0, 30), [1, 9, 0]), usual_shots()[0][2]]
    assert worst_angle(cameras_of(result), true) < 0.3


def test_masks_solve_a_turntable():
    true, cut_outs = usual_shots(shapes=STILL_LIFE)
    photos = [
        replace(photo, mask=saved(rgba[..., 3]))
        for photo, rgba in zip(photos_of(on_turntable()), cut_outs, strict=True)
    ]
    assert worst_angle(cameras_of(prepared(photos)[0]), true) < 1


def test_a_cut_out_that_matches_nothing_is_placed_by_its_outline():
    angles = [*((35 * (n - 3.5), 32 + 10 * (n % 2)) for n in range(8)), (175, 38)]
    true = [camera_at(*pair, focal=400.0) for pair in angles]
    images = [trace(camera)[0] for camera in true]
    images[-1][..., :3] = 90
    assert worst_angle(cameras_of(prepared(photos_of(images))[0]), true) < 1.5


def test_two_photos_that_leave_the_lens_open_say_so():
    images = usual_shots(((-10, 30), (10, 30)))[1]
    assert "uncertain" in prepared(photos_of(images))[1]


def test_a_learned_matcher_is_the_last_resort(monkeypatch, tmp_path):
    """It stands in for one: true matches, a pixel off, among wrong ones."""
    true, images = usual_shots()
    random, calls = np.random.default_rng(0), []

    def matcher(*pair):
        calls.append(pair)
        a, b = (true[np.argmin([abs(rgb.mean() - image[..., :3].mean()) for image in images])] for rgb in pair)
        points = trace(a.resized(60, 45), ROOM)[1].reshape(-1, 3)
        found = np.hstack([projected(a, points), projected(b, points)]) * pair[0].shape[1] / 400
        found[::7, 2:] = random.uniform(0, 400, found[::7, 2:].shape)
        return (found + random.normal(0, 0.7, found.shape)).astype(np.float32)

    matcher.name = "oracle"
    (tmp_path / "efficientloftr").mkdir()
    (tmp_path / "efficientloftr/model.safetensors").touch()
    monkeypatch.setenv("FEWVIEW_MODELS", str(tmp_path))
    monkeypatch.setattr("backend.priors.matcher.Matcher", lambda _: matcher)
    prepared(photos_of(images))
    assert not calls
    monkeypatch.setattr(linking, "match", lambda *_: Guesses(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros((0, 2, 2))))
    result, _ = prepared(photos_of(images))
    assert worst_angle(cameras_of(result), true) < 0.3
    assert result.priors == {"correspondence": "oracle"}


def from_drone(image, camera, metres):
    """The scene's +X is to the north-east, at 33.9 S and 70.6 W. The compass is 6 degrees off."""
    earth = Rotation.from_euler("z", 45, degrees=True)
    (east, north, up), sight = earth.apply(camera.centre) * metres, earth.apply(camera.rotation[:, 2])
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 38
    seconds = 30 - north / 110_921 * 3600, 30 - east / 92_485 * 3600  # metres in a degree there
    gps = {1: "S", 2: (33.0, 54.0, seconds[0]), 3: "W", 4: (70.0, 36.0, seconds[1]), 6: 600 + up}
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(gps)
    angles = {"Yaw": np.degrees(np.arctan2(*sight[:2])) + 6, "Pitch": np.degrees(np.arcsin(sight[2])), "Roll": 0}
    xmp = " ".join(f'drone-dji:Gimbal{axis}Degree="{angle:+.2f}"' for axis, angle in angles.items())
    return Photo("", saved(image, "JPEG", quality=95, exif=exif, xmp=f"<rdf:Description {xmp}/>".encode()))


def test_drone_photos_give_metres_east_north_and_up_but_no_place_on_earth():
    true, images = usual_shots()
    result, warnings = prepared([from_drone(*shot, metres=20) for shot in zip(images, true, strict=True)])
    origin, *axes = landmarks_in(cameras_of(result), true)[:4]
    np.testing.assert_allclose(
        axes - origin, 20 * np.array([[0.707, 0.707, 0], [-0.707, 0.707, 0], [0, 0, 1]]), atol=0.4
    )
    assert np.linalg.norm(origin) < 30
    assert not any(
        Image.open(io.BytesIO(picture.file)).getexif() or b"Gimbal" in picture.file for picture in result.pictures
    )
    assert not warnings


def test_gps_that_contradicts_the_photos_is_not_believed():
    true, images = usual_shots()
    result, warnings = prepared(
        [from_drone(*shot, metres=20) for shot in zip(images, [true[1], true[0], true[2]], strict=True)]
    )
    assert "not in metres" in warnings
    assert np.linalg.norm(result.placed[0].camera.centre) < 15
