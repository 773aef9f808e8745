# mypy: disable-error-code="valid-type"
"""File > Import and File > Export."""

from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, StringProperty

from .. import tasks, viewports
from ..buttons import TaskButton
from ..protocol.messages import new_job_id
from ..results import crop
from ..results.arrival import Arrival
from ..results.collection import ROLE, Role, active_result, member
from ..splats import attributes
from ..status import Status
from ..steps import Steps, offload
from ..views.items import RELATIVE
from .export import Source, export
from .folder import read_folder

_SUFFIXES = ".ply", ".spz"


class ImportResult(TaskButton, bpy.types.Operator):
    """Open a folder that "fewview reconstruct" has written"""

    bl_idname = "fewview.import_result"
    bl_label = "Import Result"

    directory: StringProperty(name="Folder", description="It holds report.json", subtype="DIR_PATH", options=RELATIVE)

    def invoke(self, context: Any, event: Any) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def task(self, context: Any) -> tasks.Task:
        folder = Path(bpy.path.abspath(self.directory))
        return partial(_import, folder, Arrival(context.scene.session_uid, new_job_id(), folder.name, look=True))


class ExportSplats(TaskButton, bpy.types.Operator):
    """Save the active object's or the result's splats where they stand now, without those outside the crop box"""

    bl_idname = "fewview.export_splats"
    bl_label = "Export Splats"

    filepath: StringProperty(name="File", description="Ending in .ply or .spz", subtype="FILE_PATH", options=RELATIVE)
    filter_glob: StringProperty(default="*.ply;*.spz", options={"HIDDEN"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    file_format: EnumProperty(
        name="Format",
        description="The kind of file, unless its name says so",
        items=[
            (".ply", "PLY", "The usual 3DGS layout, exact and Z-up"),
            (".spz", "SPZ", "Several times smaller, rounded and Y-up"),
        ],
    )
    backdrop: BoolProperty(name="Backdrop", description="Include the splats that only guess at what no view saw")

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        return None if _splats(context) else "There are no finished splats"

    def invoke(self, context: Any, event: Any) -> set[str]:
        self.filepath = self.filepath or str(Path(bpy.data.filepath or "splats").with_suffix(self.file_format))
        self._listed_format = self.file_format
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: Any) -> bool:
        """Keeps the name and the format in step, so that Blender warns before the right file is replaced."""
        before, suffix = self.filepath, Path(self.filepath).suffix.lower()
        if self.file_format != self._listed_format and suffix in _SUFFIXES:
            self.filepath = before[: -len(suffix)]
        elif suffix in _SUFFIXES:
            self.file_format = suffix
        self.filepath, self._listed_format = self._named(), self.file_format
        return bool(self.filepath != before)

    def _named(self) -> str:
        return str(self.filepath + ("" if self.filepath.lower().endswith(_SUFFIXES) else self.file_format))

    def task(self, context: Any) -> tasks.Task:
        context.view_layer.update()
        targets = [splats := _splats(context)]
        if self.backdrop and splats.get(ROLE) == Role.SPLATS:
            targets += filter(None, (member(each, Role.BACKDROP) for each in splats.users_collection))
        sources = [Source(attributes.read(t), np.array(t.matrix_world), crop.box_from_object(t)) for t in targets]
        return partial(_export, Path(bpy.path.abspath(self._named())), sources)


def _splats(context: Any) -> Any:
    """Never a preview."""
    active, result = context.object, active_result(context.scene)
    if active and active.select_get() and attributes.holds_splats(active) and active.get(ROLE) != Role.PREVIEW:
        return active
    splats = result and member(result, Role.SPLATS)
    return splats if splats and attributes.holds_splats(splats) else None


def _import(path: Path, arrival: Arrival, status: Status) -> Steps[str]:
    status.tell("Importing", detail=path.name)
    folder = yield from offload(read_folder, path)
    yield from arrival.show_whole(folder.cloud, folder.splats, folder.mesh, folder.evidence, folder.quality)
    for text in folder.warnings:
        status.warn(text)
    viewports.push_undo(ImportResult.bl_label)
    return f"Imported {path.name}."


def _export(path: Path, sources: list[Source], status: Status) -> Steps[str]:
    status.tell("Exporting", detail=path.name)
    count = yield from offload(export, path, sources)
    return f"Wrote {count:,} splats to {path.name}."


def draw_import(menu: Any, context: Any) -> None:
    menu.layout.operator(ImportResult.bl_idname, text="Fewview Result (folder)")


def draw_export(menu: Any, context: Any) -> None:
    menu.layout.operator(ExportSplats.bl_idname, text="Gaussian Splats (.ply, .spz)")


CLASSES = ImportResult, ExportSplats
