"""From the list of views to the photos of a job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy

from .. import images
from ..protocol.camera import Camera
from ..protocol.errors import FewviewError
from ..protocol.messages import MAX_JOB_BYTES
from ..protocol.scene import Photo
from ..protocol.settings import Quality
from ..status import Status
from ..steps import Steps, offload
from .cameras import Frustum, background_photo, check_perspective, posed_camera
from .items import Kind, absolute
from .rendering import Renders, Shot


@dataclass(frozen=True)
class _Saved:
    name: str
    file: Path | bytes
    mask: Path | None
    camera: Camera | None = None

    @property
    def size(self) -> int:
        return self.file.stat().st_size if isinstance(self.file, Path) else len(self.file)

    def read(self) -> Photo:
        return Photo(self.name, images.read(self.file), self.camera, self.mask.read_bytes() if self.mask else None)


class Gathering:
    """Making one checks the list and notes it down, so that later changes to it do no harm."""

    def __init__(self, context: Any) -> None:
        settings = context.scene.fewview
        views = [view for view in settings.views if view.use]
        self.posed = any(view.kind != Kind.PHOTO for view in views)
        self.name = _name(views)
        self._sources = [_source(view, context) for view in views]
        if sum(each.size for each in self._sources if isinstance(each, _Saved)) > MAX_JOB_BYTES:
            raise FewviewError(f"The photos take over {MAX_JOB_BYTES >> 20} MB. Use fewer, or smaller files.")
        shots = [each for each in self._sources if isinstance(each, Shot)]
        self._renders = Renders(context, shots, Quality(settings.quality), settings.use_depth)

    def photos(self, status: Status) -> Steps[list[Photo]]:
        """In the list's order."""
        rendered = iter((yield from self._renders.run(status)))
        status.tell("Reading the photos")
        return (yield from offload(list, (next(rendered) if isinstance(s, Shot) else s.read() for s in self._sources)))


def _name(views: list[Any]) -> str:
    """For the job and its collection: that of the photos' folder, or else of the .blend file."""
    folders = {Path(absolute(view.path)).parent.name if view.kind == Kind.PHOTO else "" for view in views}
    return (len(folders) == 1 and folders.pop()) or Path(bpy.data.filepath).stem or "Fewview"


def _source(view: Any, context: Any) -> _Saved | Shot:
    mask = _existing(view.mask) if view.mask and view.kind != Kind.RENDER else None
    if view.kind == Kind.PHOTO:
        return _Saved(view.label, _existing(view.path), mask)
    if not view.camera or context.scene not in view.camera.users_scene:
        raise FewviewError(f'"{view.label}" is no longer in the scene. Take it off the list.')
    check_perspective(view.camera)
    depsgraph = context.evaluated_depsgraph_get()
    if view.kind == Kind.POSED:
        camera = posed_camera(view.camera, depsgraph)
        return _Saved(view.label, images.source_of(background_photo(view.camera).image), mask, camera)
    if not view.use_frame:
        Frustum.of(view.camera, depsgraph).placement()  # a fault shows before the renders, which may be long
    return Shot(view.label, view.camera.name_full, view.frame if view.use_frame else context.scene.frame_current)


def _existing(path: str) -> Path:
    if not (file := Path(absolute(path))).is_file():
        raise FewviewError(f"{file} is missing. Restore it, or take it off the list.")
    return file
