"""Photos of the demo's still life as cameras would save them, and what is true of each."""

import io
from dataclasses import replace
from functools import cache
from itertools import combinations

import cv2
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from backend.cameras.stage import prepare
from backend.demo.scene import orbit_camera, trace
from protocol.camera import Camera
from protocol.events import Notice, Progress
from protocol.scene import Photo
from tests.scenes import DRAFT, ROOM

ANGLES = (-16, 26), (0, 35), (17, 28)


class BentCamera(Camera):
    """Its rays go through its lens, by OpenCV's model."""

    def unproject(self, x, y, depth):
        pixels, terms = np.stack([x, y], -1).reshape(-1, 1, 2), np.array([self.lens.k1, self.lens.k2, 0, 0])
        straight = cv2.undistortPoints(pixels, self.pixel_from_camera, terms, P=self.pixel_from_camera)
        return super().unproject(*np.moveaxis(straight.reshape(*x.shape, 2), -1, 0), depth)


def camera_at(azimuth, elevation, size=(400, 300), focal=440.0):
    return replace(orbit_camera(azimuth, elevation, *size), fx=focal, fy=focal)


def turned(camera, degrees):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    return replace(camera, world_from_camera=camera.world_from_camera @ turn)


@cache
def usual_shots(angles=ANGLES, shapes=ROOM):
    cameras = [camera_at(*pair) for pair in angles]
    return cameras, [trace(camera, shapes)[0] for camera in cameras]


def saved(image, kind="PNG", **options):
    image, file = Image.fromarray(image) if isinstance(image, np.ndarray) else image, io.BytesIO()
    (image.convert("RGB") if kind == "JPEG" and image.mode == "RGBA" else image).save(file, kind, **options)
    return file.getvalue()


def photos_of(images, cameras=()):
    return [Photo(f"{n}.png", saved(image), dict(enumerate(cameras)).get(n)) for n, image in enumerate(images)]


def prepared(photos, **settings):
    """The result, and the text of the warnings. Progress must rise to the end of each stage."""
    work, events = prepare(photos, replace(DRAFT, **settings)), []
    try:
        while True:
            events.append(next(work))
    except StopIteration as end:
        result = end.value
    for stage in {event.stage for event in events if isinstance(event, Progress)}:
        fractions = [event.fraction for event in events if isinstance(event, Progress) and event.stage == stage]
        assert fractions == sorted(fractions)
        assert fractions[-1] == 1
    return result, " ".join(event.text for event in events if isinstance(event, Notice) and event.warning)


@cache
def usual_result():
    return prepared(photos_of(usual_shots()[1]))


def cameras_of(result):
    return [view.camera for view in result.placed]


def worst_angle(found, true):
    """The largest error in the rotation between two views, in degrees."""
    turns = [Rotation.from_matrix(b.rotation @ a.rotation.T) for a, b in zip(found, true, strict=True)]
    return np.degrees(max((a * b.inv()).magnitude() for a, b in combinations(turns, 2)))


def triangulated(cameras, pixels):
    """The points (N, 3) nearest to the rays through each camera's pixels (N, 2)."""
    normal, target = 0, 0
    for camera, xy in zip(cameras, pixels, strict=True):
        rays = BentCamera(**vars(camera)).unproject(*xy.T, np.ones(len(xy))) - camera.centre
        across = np.eye(3) - rays[:, :, None] * rays[:, None] / (rays**2).sum(1)[:, None, None]
        normal, target = normal + across, target + across @ camera.centre
    return np.linalg.solve(normal, target[..., None])[..., 0]


def projected(camera, points):
    matrix, terms = camera.camera_from_world, np.array([camera.lens.k1, camera.lens.k2, 0, 0])
    turn = cv2.Rodrigues(matrix[:3, :3])[0]
    return cv2.projectPoints(points, turn, matrix[:3, 3], camera.pixel_from_camera, terms)[0].reshape(-1, 2)
