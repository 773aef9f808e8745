"""Our cameras as Blender's, each with its photo behind the view."""

from typing import Any

import bpy
from mathutils import Matrix

from ..protocol.camera import FLIP_Y_AND_Z, Camera

_SENSOR = 36.0
_RENDER_SETTINGS = {"x": "resolution_x", "y": "resolution_y", "a": "pixel_aspect_x", "b": "pixel_aspect_y"}


def aim(target: Any, camera: Camera, spread: float) -> None:
    """`spread` is how far apart the job's cameras are, which gives the size of things."""
    data = target.data
    target.matrix_basis = Matrix(camera.world_from_camera @ FLIP_Y_AND_Z)
    data.sensor_fit, data.sensor_width, data.lens = "HORIZONTAL", _SENSOR, camera.fx * _SENSOR / camera.width
    data.shift_x = 0.5 - camera.cx / camera.width
    data.shift_y = (camera.cy - camera.height / 2) * camera.fx / camera.fy / camera.width
    data.display_size, data.clip_start, data.clip_end = spread / 9, spread / 50, spread * 2000


def show_photo(target: Any, camera: Camera, image: Any) -> None:
    """Aligned whatever shape the scene's frame has, now or later."""
    data = target.data
    image.display_aspect = 1, camera.fx / camera.fy
    data.show_background_images = True
    data.background_images.clear()
    background = data.background_images.new()
    background.image, background.frame_method, background.alpha = image, "FIT", 1
    # The lens is for the frame's width, which a fitted photo that is narrower than the frame would not fill.
    background.driver_remove("scale")
    driver = background.driver_add("scale").driver
    for name, setting in _RENDER_SETTINGS.items():
        variable = driver.variables.new()
        variable.name, variable.type = name, "CONTEXT_PROP"
        variable.targets[0].context_property, variable.targets[0].data_path = "ACTIVE_SCENE", f"render.{setting}"
    aspect = camera.width * camera.fy / (camera.height * camera.fx)
    driver.expression = f"max(1, x * a / (y * b) / {aspect:.7f})"  # simple enough to need no Python


def photo_size(target: Any) -> tuple[int, int]:
    """(0, 0) if it has none."""
    return next((each.image.size[:] for each in target.data.background_images if each.image), (0, 0))


def new_data() -> Any:
    return bpy.data.cameras.new("Fewview Camera")
