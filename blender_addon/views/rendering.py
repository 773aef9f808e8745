"""Renders scene cameras in a second Blender, so that this one stays usable and none of its settings change."""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from .. import processes
from ..protocol.errors import FewviewError
from ..protocol.scene import Photo
from ..protocol.settings import Quality
from ..results.collection import ROLE
from ..status import Status
from ..steps import Steps, by_id, offload
from . import thumbnails
from .cameras import Frustum

_SCRIPT = Path(__file__).with_name("render_script.py")
_STAGE, _DONE = "Rendering the views", "Fewview has rendered "
_DENOISED_SAMPLES = {Quality.DRAFT: 16, Quality.STANDARD: 64, Quality.HIGH: 256}


@dataclass(frozen=True)
class Shot:
    name: str
    camera: str
    frame: int


class Renders:
    """Notes the scene's settings when it is made."""

    def __init__(self, context: Any, shots: list[Shot], quality: Quality, depth: bool) -> None:
        render = context.scene.render
        sides = [
            max(side * render.resolution_percentage // 100, 4) for side in (render.resolution_x, render.resolution_y)
        ]
        shrink = min((quality.pixels / (sides[0] * sides[1])) ** 0.5, 1)
        self._shots, self._size = shots, [max(round(side * shrink), 4) for side in sides]
        self._scene = context.scene.session_uid
        self._order = {
            "scene": context.scene.name_full,
            "layer": context.view_layer.name,
            "shots": [(shot.camera, shot.frame) for shot in shots],
            "size": self._size,
            "samples": _DENOISED_SAMPLES[quality],
            "depth": depth,
            "thumbnail_side": thumbnails.SIDE,
            "hidden_tag": ROLE,
            # The copy's scripts run only if the user lets this file's run.
            "trusted": bpy.context.preferences.filepaths.use_scripts_auto_execute and not bpy.app.autoexec_fail,
        }

    def run(self, status: Status) -> Steps[list[Photo]]:
        def hear(line: str) -> None:
            if line.startswith(_DONE):
                status.tell(_STAGE, (done := int(line.removeprefix(_DONE))) / len(self._shots))
                self._show(self._shots[done - 1], folder / f"{done - 1}.npz")

        if not self._shots:
            return []
        status.tell(_STAGE, detail="Starting the first render")
        yield 0.0
        with tempfile.TemporaryDirectory(prefix="fewview-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            (folder / "order.json").write_text(json.dumps(self._order | {"painted": _copy_paint(folder, status)}))
            try:
                bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"), copy=True, compress=False)
            except RuntimeError:  # Blender's own message gives a wrong cause for a full disk
                raise FewviewError(f"The scene cannot be copied to {folder.parent}. Make room there.") from None
            yield None
            if not (yield from processes.run([*_blender(), _SCRIPT, "--", folder], folder / "log", hear)):
                raise FewviewError(f"Rendering the views failed. {processes.last_words(folder / 'log')}.")
            return (yield from offload(self._read, folder))

    def _show(self, shot: Shot, path: Path) -> None:
        scene = by_id(bpy.data.scenes, self._scene)
        for view in scene.fewview.views if scene else ():
            if view.label == shot.name:
                with np.load(path) as found:
                    thumbnails.keep(view, found["thumbnail"])

    def _read(self, folder: Path) -> list[Photo]:
        photos = []
        for number, shot in enumerate(self._shots):
            with np.load(folder / f"{number}.npz") as found:
                camera = Frustum(shot.name, found["clip_from_camera"], found["world_from_camera"]).camera(*self._size)
                photos.append(
                    Photo(shot.name, (folder / f"{number}.png").read_bytes(), camera, None, found.get("depth"))
                )
        return photos


def _copy_paint(folder: Path, status: Status) -> list[str]:
    """A copy of the file lacks unsaved changes to images. Returns the names of those whose pixels go with it."""
    names: list[str] = []
    for image in (each for each in bpy.data.images if each.is_dirty and each.users):
        if image.source == "TILED":  # Blender gives scripts only the first tile
            status.warn(f'The UDIM image "{image.name}" has unsaved changes, which the renders do not show.')
            continue
        pixels = np.empty((image.size[1], image.size[0], image.channels), np.float32)
        image.pixels.foreach_get(pixels.ravel())
        np.save(folder / f"paint {len(names)}.npy", pixels)
        names.append(image.name_full)
    return names


def _blender() -> list[str]:
    """The command that runs a script. The bpy module has no program of its own."""
    if bpy.app.binary_path:
        return [bpy.app.binary_path, "--background", "--python-exit-code", "1", "--python"]
    return [sys.executable, "-P"]
