"""Which views are used, and how bright they are."""

import io
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image

from backend.cameras.stage import prepare
from backend.demo.scene import trace
from backend.inputs.reading import read_inputs
from protocol.colour import linear_from_srgb
from protocol.errors import FewviewError
from protocol.events import Notice
from protocol.scene import Photo
from tests.cameras.shoot import camera_at, cameras_of, photos_of, prepared, saved, usual_shots, worst_angle
from tests.images.test_decoding import exif_of
from tests.scenes import DRAFT, ROOM

AZIMUTHS = [*np.linspace(-36, -30, 10), *np.linspace(-27, 36, 20)]
"""The walk lingers at its start."""


@cache
def walk():
    """Every third frame is shaken."""
    cameras = [camera_at(azimuth, 30 + 5 * np.sin(azimuth / 12), (320, 240), 350.0) for azimuth in AZIMUTHS]
    frames = [trace(camera, ROOM)[0][..., :3] for camera in cameras]
    return cameras, [frame if n % 3 != 2 else cv2.blur(frame, (5, 1)) for n, frame in enumerate(frames)]


def test_a_video_gives_sharp_well_spread_frames(tmp_path):
    cameras, frames = walk()
    video = cv2.VideoWriter(str(tmp_path / "my clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (320, 240))
    for frame in frames:
        video.write(frame[..., ::-1])
    video.release()
    photos = read_inputs([tmp_path])
    assert photos[7].name == "my clip_000007.jpg"
    assert np.abs(np.asarray(Image.open(io.BytesIO(photos[7].file)), int) - frames[7]).mean() < 4

    result, warnings = prepared(photos, views=6)
    numbers = [int(view.name[-10:-4]) for view in result.placed]
    assert (len(numbers), warnings) == (6, "")
    assert not [number for number in numbers if number % 3 == 2]
    assert np.diff([-36, *np.take(AZIMUTHS, numbers), 36]).max() < 24
    assert worst_angle(cameras_of(result), [cameras[number] for number in numbers]) < 1


def test_few_views_of_a_long_walk_stay_connected_and_skip_a_stray():
    stray = np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8)
    result, warnings = prepared(photos_of([*walk()[1], stray]), views=3)
    assert (len(result.placed), warnings) == (3, "")
    assert np.diff([AZIMUTHS[int(view.name[:-4])] for view in result.placed]).min() > 8


@pytest.mark.parametrize(("count", "widest"), [(3, 42), (14, 45)])
def test_a_posed_orbit_is_thinned_to_neighbours_that_overlap_and_they_are_named(count, widest):
    random = np.random.default_rng(0)
    images = random.integers(256, size=(120, 32, 32, 3), dtype=np.uint8)
    photos = [Photo(str(3 * n), saved(image), camera_at(3 * n, 30, (32, 32), 40.0)) for n, image in enumerate(images)]
    (notice,) = [event.text for event in prepare(photos, replace(DRAFT, views=count)) if isinstance(event, Notice)]
    assert notice.startswith(f"Using {count} of the 120 views: ")
    angles = [int(name) for name in notice.split(": ")[1].rstrip(".").split(", ")]
    gaps = np.sort(np.diff([*angles, angles[0] + 360]))
    assert gaps[0] >= 12
    assert gaps[-1 if count > 3 else -2] <= widest


def lit(image, gains):
    linear = (linear_from_srgb(image[..., :3] / 255) * gains).clip(0.0032, 1)
    return (255 * (1.055 * linear ** (1 / 2.4) - 0.055)).round().astype(np.uint8)


@pytest.mark.parametrize("posed", [True, False])
def test_exposure_and_white_balance_are_evened_out(posed):
    cameras, images = usual_shots()
    uneven = [lit(images[0], (0.55, 0.5, 0.4)), images[1], lit(images[2], (1.1, 1.2, 1.35))]
    result, _ = prepared(photos_of(uneven, cameras if posed else ()))
    for view, picture, image in zip(result.views, result.pictures, images, strict=True):
        for found in (view.rgba, np.asarray(Image.open(io.BytesIO(picture.file)))):
            np.testing.assert_allclose(found[..., :3].mean((0, 1)), image[..., :3].mean((0, 1)), atol=2)


def test_an_even_set_is_left_exactly_as_it_is_with_its_depth():
    cameras, images = usual_shots()
    result, _ = prepared(photos := photos_of(images, cameras))
    assert [picture.file for picture in result.pictures] == [photo.file for photo in photos]
    np.testing.assert_array_equal([view.rgba for view in result.views], images)
    result, _ = prepared([replace(photo, depth=np.full((3, 4), 5, np.float32)) for photo in photos])
    np.testing.assert_allclose(result.views[0].depth * result.frame.unit, 5, rtol=1e-6)


@pytest.mark.parametrize(("count", "views", "message"), [(301, None, "limit is 300"), (150, 101, "up to 100 views")])
def test_too_many_views_are_refused_before_decoding(count, views, message):
    with pytest.raises(FewviewError, match=message):
        prepared([Photo("a", b"")] * count, views=views)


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
