"""Blender's cameras as ours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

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

    def axes(self) -> np.ndarray:
        """Without scale, as Blender renders."""
        axes = self.world_from_camera[:3, :3].astype(np.float64)
        if np.linalg.det(axes) <= 0:
            raise FewviewError(f'"{self.name}" is mirrored or has no size. Clear its scale, or take it off the list.')
        axes /= np.linalg.norm(axes, axis=0)
        if np.abs(axes.T @ axes - np.eye(3)).max() > 1e-3:
            raise FewviewError(f'"{self.name}" is skewed by the uneven scale of its parent. Apply that scale.')
        return axes

    def camera(self, width: int, height: int, share_x: float = 1.0, share_y: float = 1.0) -> Camera:
        """Of an image in the middle of the frame, which covers those shares of its width and height."""
        clip, placement = self.clip_from_camera, np.eye(4)
        placement[:3, :3], placement[:3, 3] = self.axes(), self.world_from_camera[:3, 3]
        x, y = width / 2 / share_x, height / 2 / share_y
        fx, fy, cx, cy = clip[0, 0] * x, clip[1, 1] * y, width / 2 - clip[0, 2] * x, height / 2 + clip[1, 2] * y
        return Camera(width, height, float(fx), float(fy), float(cx), float(cy), placement @ FLIP_Y_AND_Z)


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
    """Of the background photo, as Blender lays it over the view."""
    frustum, background = Frustum.of(source, depsgraph), background_photo(source)
    image = background.image
    if background.rotation or any(background.offset) or background.use_flip_x or background.use_flip_y:
        raise FewviewError(f'The background of "{source.name}" is moved, turned or flipped. Move the camera instead.')
    if not all(image.size) or not background.scale:
        raise FewviewError(f'The background of "{source.name}", {image.name}, is missing or cannot be shown.')
    width, height = image.size
    wider = width * image.display_aspect[0] / (height * image.display_aspect[1]) / frustum.aspect
    share_x = {"STRETCH": 1, "FIT": min(wider, 1), "CROP": max(wider, 1)}[background.frame_method]
    share_y = 1 if background.frame_method == "STRETCH" else share_x / wider
    return frustum.camera(width, height, background.scale * share_x, background.scale * share_y)
