# mypy: disable-error-code="valid-type"
"""The buttons that fill and empty the list of views."""

from math import pi, radians, tau
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import CollectionProperty, FloatProperty, IntProperty, StringProperty

from .. import viewports
from ..buttons import EditButton
from ..protocol.errors import FewviewError
from ..results.collection import ROLE
from . import items, placing, thumbnails

_SUFFIXES = ".jpg", ".jpeg", ".png", ".heic", ".heif", ".avif", ".webp", ".tif", ".tiff", ".bmp"
_UNSAVED = {"HIDDEN", "SKIP_SAVE"}


def _add_camera(context: Any, camera: Any, **values: Any) -> None:
    thumbnails.sketch(items.add(context.scene, camera=camera, **values), context)


class AddPhotos(EditButton, bpy.types.Operator):
    """Add photos of one subject, taken from different places. You can also drop them on this panel"""

    bl_idname = "fewview.add_photos"
    bl_label = "Add Photos"
    bl_options = {"UNDO"}  # noqa: RUF012

    directory: StringProperty(
        name="Folder", description="Where the photos are", subtype="DIR_PATH", options=_UNSAVED | items.RELATIVE
    )
    files: CollectionProperty(
        name="Files",
        description="Their names. With none, every photo in the folder is added",
        type=bpy.types.OperatorFileListElement,
        options=_UNSAVED,
    )
    filter_glob: StringProperty(default=";".join(f"*{suffix}" for suffix in _SUFFIXES), options={"HIDDEN"})

    def invoke(self, context: Any, event: Any) -> set[str]:
        if self.directory:  # they were dropped
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def act(self, context: Any) -> None:
        folder = Path(items.absolute(self.directory)).absolute()
        paths = [folder / file.name for file in self.files if file.name] or [
            path for path in folder.glob("*") if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")
        ]
        if not paths:
            raise FewviewError(f"There are no photos in {folder}.")
        for path in sorted(paths):
            items.add(context.scene, path=str(path))
        viewports.redraw_panels()


class DropPhotos(bpy.types.FileHandler):
    bl_idname = "FEWVIEW_FH_photos"
    bl_label = "Add Photos to Fewview"
    bl_import_operator = AddPhotos.bl_idname
    bl_file_extensions = ";".join(_SUFFIXES)

    @classmethod
    def poll_drop(cls, context: Any) -> bool:
        """Only on our tab: in the 3D view itself, a dropped image goes on doing what it always did."""
        region = context.region
        return bool(region and region.type == "UI" and region.active_panel_category == "Fewview")


class AddCameras(EditButton, bpy.types.Operator):
    """Add the selected cameras, or all visible ones. One with a background image counts as that photo"""

    bl_idname = "fewview.add_cameras"
    bl_label = "Add Cameras"

    def act(self, context: Any) -> None:
        cameras = [each for each in context.visible_objects if each.type == "CAMERA"]
        chosen = [each for each in cameras if each.select_get()] or [each for each in cameras if ROLE not in each]
        if not chosen:
            raise FewviewError("There are no cameras in view. Add some, or use Around Selection.")
        for camera in sorted(chosen, key=lambda each: each.name):
            _add_camera(context, camera)


class AddViewport(EditButton, bpy.types.Operator):
    """Put a camera where you are looking from now, and add it"""

    bl_idname = "fewview.add_viewport"
    bl_label = "Add Current View"

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        return None if viewports.areas() else "There is no 3D view"

    def act(self, context: Any) -> None:
        area = context.area if context.area and context.area.type == "VIEW_3D" else viewports.areas()[0]
        _add_camera(context, placing.at_viewport(context.scene, area.spaces.active))


class AddFrames(EditButton, bpy.types.Operator):
    """Add evenly spaced frames of the scene's range, as the active or else the scene's camera sees them"""

    bl_idname = "fewview.add_frames"
    bl_label = "Add Animation Frames"

    count: IntProperty(name="Views", description="How many frames to add", default=6, min=2, max=200, soft_max=24)

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        return None if _active_camera(context) else "Select an animated camera first"

    def act(self, context: Any) -> None:
        scene, camera, now = context.scene, _active_camera(context), context.scene.frame_current
        try:
            for frame in np.linspace(scene.frame_start, scene.frame_end, self.count).round().astype(int).tolist():
                scene.frame_set(frame)
                _add_camera(context, camera, use_frame=True, frame=frame)
        finally:
            scene.frame_set(now)


def _active_camera(context: Any) -> Any:
    return context.object if context.object and context.object.type == "CAMERA" else context.scene.camera


def _angle(name: str, description: str, default: float, least: float, most: float) -> Any:
    return FloatProperty(name=name, description=description, default=default, min=least, max=most, subtype="ANGLE")


class AddAround(EditButton, bpy.types.Operator):
    """Put well-spread cameras around the selected objects, and add them"""

    bl_idname = "fewview.add_around"
    bl_label = "Add Cameras Around Selection"

    count: IntProperty(name="Views", description="How many cameras", default=12, min=2, max=200, soft_max=24)
    arc: _angle("Arc", "How far around they go, centred on the front", tau, radians(10), tau)
    lowest: _angle("Lowest", "The lowest camera's angle above the horizon", radians(5), -pi / 2, pi / 2)
    highest: _angle("Highest", "The highest camera's angle above the horizon", radians(45), -pi / 2, pi / 2)

    def act(self, context: Any) -> None:
        for camera in placing.around(context, self.count, self.arc, self.lowest, self.highest):
            _add_camera(context, camera)


class RemoveView(EditButton, bpy.types.Operator):
    """Take the active view off the list. Its file or camera stays"""

    bl_idname = "fewview.remove_view"
    bl_label = "Remove View"

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        return None if context.scene.fewview.views else "The list is empty"

    def act(self, context: Any) -> None:
        settings = context.scene.fewview
        settings.views.remove(settings.active_view)
        settings.active_view = max(min(settings.active_view, len(settings.views) - 1), 0)


class ClearViews(EditButton, bpy.types.Operator):
    """Empty the list. The files and cameras stay"""

    bl_idname = "fewview.clear_views"
    bl_label = "Clear Views"

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        return RemoveView.obstacle(context)

    def act(self, context: Any) -> None:
        context.scene.fewview.views.clear()


CLASSES = AddPhotos, DropPhotos, AddCameras, AddViewport, AddFrames, AddAround, RemoveView, ClearViews
