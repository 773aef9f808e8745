"""Blender's cameras as ours."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from mathutils import Matrix

from ..protocol.camera import FLIP_Y_AND_Z, Camera
from ..protocol.errors import FewviewError


@dataclass(frozen=True)
class Frustum:
    """What a camera frames. Blender's own projection accounts for sensor fit, lens shift and pixel aspect."""

    name: str
    clip_from_camera: np.ndarray
    world_from_camera: np.ndarray

    @classmethod
    def of(cls, source: Any, depsgraph: Any) -> "Frustum":
        evaluated, render = source.evaluated_get(depsgraph), depsgraph.scene.render
        x, y = render.resolution_x, render.resolution_y
        clip = evaluated.calc_matrix_camera(
            depsgraph, x=x, y=y, scale_x=render.pixel_aspect_x, scale_y=render.pixel_aspect_y
        )
        return cls(source.name, np.array(clip), np.array(evaluated.matrix_world))

    @property
    def aspect(self) -> float:
        return float(self.clip_from_camera[1, 1] / self.clip_from_camera[0, 0])

    def placement(self, roll: float = 0.0) -> np.ndarray:
        """As Camera.world_from_camera, without scale as Blender renders, and turned anticlockwise by `roll`."""
        axes, placement = self.world_from_camera[:3, :3].astype(np.float64), np.eye(4)
        if np.linalg.det(axes) <= 0:
            raise FewviewError(f'"{self.name}" is mirrored or has no size. Clear its scale, or take it off the list.')
        axes /= np.linalg.norm(axes, axis=0)
        if np.abs(axes.T @ axes - np.eye(3)).max() > 1e-3:
            raise FewviewError(f'"{self.name}" is skewed by the uneven scale of its parent. Apply that scale.')
        placement[:3, :3], placement[:3, 3] = axes @ Matrix.Rotation(roll, 3, "Z"), self.world_from_camera[:3, 3]
        return placement @ FLIP_Y_AND_Z

    def camera(self, width: int, height: int) -> Camera:
        """Of an image that fills the frame."""
        clip, x, y = self.clip_from_camera.tolist(), width / 2, height / 2
        fx, fy, cx, cy = clip[0][0] * x, clip[1][1] * y, (1 - clip[0][2]) * x, (1 + clip[1][2]) * y
        return Camera(width, height, fx, fy, cx, cy, self.placement())


def check_perspective(source: Any) -> None:
    if source.data.type != "PERSP":
        raise FewviewError(f'"{source.name}" is not a perspective camera. Change its type, or take it off the list.')


def background_photo(source: Any) -> Any:
    """The first still image that a camera shows behind its view, if any."""
    if not source.data.show_background_images:
        return None
    shown = (each for each in source.data.background_images if each.show_background_image and each.source == "IMAGE")
    return next((each for each in shown if each.image and each.image.source == "FILE"), None)


def posed_camera(source: Any, depsgraph: Any) -> Camera:
    """Of the background photo, as Blender lays it over the view. A turned photo is that of a turned camera."""
    background = background_photo(source)
    image = background.image
    if background.use_flip_x != background.use_flip_y:
        raise FewviewError(f'The background of "{source.name}" is mirrored, as no camera sees. Flip the file instead.')
    if not all(image.size) or not background.scale:
        raise FewviewError(f'The background of "{source.name}", {image.name}, is missing or cannot be shown.')
    width, height = image.size
    corners = np.array(source.evaluated_get(depsgraph).data.view_frame(scene=depsgraph.scene))
    frame, distance = np.ptp(corners[:, :2], axis=0), -corners[0, 2]
    aspect, frame_aspect = width * image.display_aspect[0] / (height * image.display_aspect[1]), frame[0] / frame[1]
    across = {"STRETCH": 1, "FIT": min(aspect / frame_aspect, 1), "CROP": max(aspect / frame_aspect, 1)}
    size = frame * background.scale * across[background.frame_method]
    size[1] *= 1 if background.frame_method == "STRETCH" else frame_aspect / aspect
    # Blender's units for the offset differ between the axes.
    offset = np.array(background.offset) * min(frame_aspect, 1) / (1, aspect)
    roll = math.pi * background.use_flip_x - background.rotation
    middle = (corners[:, :2].mean(0) + offset) @ Matrix.Rotation(roll, 2)
    fx, fy = ((width, height) / size * distance).tolist()
    cx, cy = ((width, height) * (0.5 + middle / size * (-1, 1))).tolist()
    return Camera(width, height, fx, fy, cx, cy, Frustum.of(source, depsgraph).placement(roll))
