"""Renders a scene camera into a view, and leaves the scene as it was."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import bpy

from .cameras import describe_camera
from .protocol.scene import Photo
from .results import ROLE


def capture(source: Any, scene: Any, view_layer: Any, pixels: int) -> Photo:
    """With the scene's engine and frame, at no more than `pixels`. The world becomes transparent."""
    render = scene.render
    width, height = (side * render.resolution_percentage // 100 for side in (render.resolution_x, render.resolution_y))
    shrink = min((pixels / (width * height)) ** 0.5, 1)
    width, height = round(width * shrink), round(height * shrink)
    changes: list[tuple[Any, dict[str, Any]]] = [
        (scene, {"camera": source}),
        (render, {"resolution_x": width, "resolution_y": height, "resolution_percentage": 100}),
        # Each of these would make the picture differ from what a pinhole at the camera sees.
        (render, dict.fromkeys(_EFFECTS, False) | {"film_transparent": True, "dither_intensity": 0}),
        (source.data.dof, {"use_dof": False}),
        (scene.display_settings, {"display_device": "sRGB"}),
        # Results are shown through the scene's view transform, so they must not have it baked in too.
        (scene.view_settings, {"view_transform": "Standard", "look": "None", "exposure": 0, "gamma": 1}),
        (scene.view_settings, {"use_curve_mapping": False, "use_white_balance": False}),
        (render.image_settings, _FILE_FORMAT),
        *((marker, {"camera": None}) for marker in scene.timeline_markers),
        *((each, {"hide_render": True}) for each in scene.objects if ROLE in each),
    ]
    with _changed(changes), tempfile.TemporaryDirectory() as folder:
        bpy.ops.render.render(scene=scene.name, layer=view_layer.name)
        path = str(Path(folder) / "view.png")
        next(image for image in bpy.data.images if image.type == "RENDER_RESULT").save_render(path, scene=scene)
        view_layer.update()
        return Photo(
            source.name, Path(path).read_bytes(), describe_camera(source, scene, view_layer.depsgraph, width, height)
        )


_EFFECTS = "use_border", "use_compositing", "use_sequencer", "use_motion_blur", "use_multiview", "use_stamp"
_FILE_FORMAT = {
    "media_type": "IMAGE",
    "file_format": "PNG",
    "color_mode": "RGBA",
    "color_depth": "8",
    "compression": 0,
    "color_management": "FOLLOW_SCENE",
}


@contextmanager
def _changed(changes: list[tuple[Any, dict[str, Any]]]) -> Iterator[None]:
    """Values are all read first, and put back in the same order, since one setting may limit or reset the next."""
    wanted = [(owner, name, value) for owner, group in changes for name, value in group.items() if hasattr(owner, name)]
    with ExitStack() as undo:
        for owner, name, _ in reversed(wanted):
            undo.callback(_assign, owner, name, getattr(owner, name))
        for owner, name, value in wanted:
            _assign(owner, name, value)
        yield


def _assign(owner: Any, name: str, value: Any) -> None:
    if getattr(owner, name) != value:  # a setting that does not apply reads as "", which cannot be assigned
        setattr(owner, name, value)
