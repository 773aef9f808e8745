# mypy: disable-error-code="valid-type"
"""One row of the list of views."""

from enum import StrEnum
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, IntProperty, PointerProperty, StringProperty

from .cameras import background_photo

RELATIVE = {"PATH_SUPPORTS_BLEND_RELATIVE"}
_PATH = {"subtype": "FILE_PATH", "options": RELATIVE}


class Kind(StrEnum):
    PHOTO = "photo"
    POSED = "posed"
    """A camera with a background photo."""
    RENDER = "render"


class View(bpy.types.PropertyGroup):
    use: BoolProperty(name="Use", description="Include this view", default=True, options=set())
    path: StringProperty(name="Photo", description="The image file", **_PATH)
    mask: StringProperty(name="Mask", description="An optional image that is black where the subject is not", **_PATH)
    camera: PointerProperty(
        name="Camera",
        description="It is rendered, unless it shows a background image: then that is its photo",
        type=bpy.types.Object,
        poll=lambda self, candidate: candidate.type == "CAMERA",
    )
    use_frame: BoolProperty(name="Own Frame", description="Render this frame, not the current one", options=set())
    frame: IntProperty(name="Frame", description="The frame of the animation to render", options=set())

    @property
    def kind(self) -> Kind:
        if self.path:
            return Kind.PHOTO
        return Kind.POSED if self.camera and not self.use_frame and background_photo(self.camera) else Kind.RENDER

    @property
    def label(self) -> str:
        if self.path:
            return Path(absolute(self.path)).name
        name = self.camera.name if self.camera else "Deleted camera"
        return f"{name}, frame {self.frame}" if self.use_frame else name


def absolute(path: str) -> str:
    return str(bpy.path.abspath(path))


def add(scene: Any, **values: Any) -> Any:
    """The row with those values, which is added unless it is there."""
    views, values = scene.fewview.views, {"path": "", "camera": None, "use_frame": False} | values
    view = next((each for each in views if all(getattr(each, key) == values[key] for key in values)), None)
    if view is None:
        view = views.add()
        for key, value in values.items():
            setattr(view, key, value)
        scene.fewview.active_view = len(views) - 1
    return view


CLASSES = (View,)
