"""Views of the demo's still life, whose geometry is known exactly."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image

from backend.demo.scene import STILL_LIFE, Box, orbit_camera, trace
from backend.files.records import write_transforms
from backend.pipeline import reconstruct
from backend.views.view import View
from protocol.events import PlacedView
from protocol.scene import Photo
from protocol.settings import Device, Quality, Settings

DRAFT = Settings(quality=Quality.DRAFT, device=Device.CPU)
ROOM = (
    *STILL_LIFE[1:],
    Box((0, 0, -0.5), (30, 30, 0.5), (0.8, 0.7, 0.5)),
    Box((0, 3, 0), (30, 0.5, 30), (0.5, 0.6, 0.7)),
)
"""Fills every frame, where the still life by itself is a cut-out."""
PIXEL = 5.5 / (1.3 * 240)
"""The width of a pixel at the middle of the scene."""


@cache
def views_of(shapes=STILL_LIFE, angles=((-20, 28), (0, 36), (20, 27))):
    cameras = [orbit_camera(*pair, 240, 180) for pair in angles]
    return [View(f"view{n}.png", camera, trace(camera, shapes)[0]) for n, camera in enumerate(cameras)]


@cache
def result_of(shapes=STILL_LIFE):
    return finish(views_of(shapes))


def photos_of(views):
    files = [io.BytesIO() for _ in views]
    for view, file in zip(views, files, strict=True):
        Image.fromarray(view.rgba).save(file, "PNG", compress_level=1)
    return [Photo(v.name, file.getvalue(), v.camera, depth=v.depth) for v, file in zip(views, files, strict=True)]


def finish(views, settings=DRAFT):
    *_, result = reconstruct(photos_of(views), settings)
    return result


def moved(view, scale=1.0, shift=(0, 0, 0)):
    matrix = view.camera.world_from_camera.copy()
    matrix[:3, 3] = matrix[:3, 3] * scale + shift
    return replace(view, camera=replace(view.camera, world_from_camera=matrix))


def unrelated(view, seed):
    blotches = np.random.default_rng(seed).integers(256, size=(30, 40, 4), dtype=np.uint8) | np.uint8([0, 0, 0, 255])
    return replace(view, name=f"stray{seed}", rgba=blotches.repeat(6, 0).repeat(6, 1))


def distance_to(shapes, points):
    return np.abs(np.min([shape.distance(np.asarray(points, float)) for shape in shapes], 0))


def save(views, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for view in views:
        Image.fromarray(view.rgba).save(folder / view.name)
    write_transforms(folder / "transforms.json", [PlacedView(view.name, view.camera) for view in views])
    return folder
