"""The running job. A timer calls `pump`, which does one small step each time, so that Blender stays usable.

Blender data is held by name or id between steps, never by reference: undo may replace any of it.
"""

import ipaddress
import traceback
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import bpy

from .cameras import check_camera
from .capture import capture
from .protocol.client import Client, JobFailedError, Task
from .protocol.connection import Connection
from .protocol.errors import FewviewError
from .protocol.events import Event, Notice, Progress, Result
from .protocol.messages import Job, new_job_id
from .protocol.preview import SplatPreview
from .protocol.scene import Cloud, Mesh
from .protocol.settings import Settings
from .results import Results, Role

_POLL_SECONDS = 0.005


@dataclass
class Status:
    """What the panel shows."""

    running: bool = False
    stage: str = ""
    fraction: float = 0.0
    messages: list[tuple[str, str]] = field(default_factory=list)
    """Icon and text."""


status = Status()
_steps: Generator[None, None, None] | None = None


def start(context: Any, cameras: list[Any], connection: Connection, settings: Settings) -> None:
    global _steps
    if not (bpy.app.online_access or _is_local(connection.host)):
        raise FewviewError("The backend is on another machine. Allow online access in Preferences > System first.")
    for camera in cameras:
        check_camera(camera)
    ids = [camera.session_uid for camera in cameras]
    _steps = _run(context.scene.session_uid, context.view_layer.name, ids, connection, settings)
    status.running, status.stage, status.fraction, status.messages = True, "Connecting", 0.0, []
    bpy.app.timers.register(pump)


def pump() -> float | None:
    """Seconds until the next step, or None when the job is over. Scripts call it themselves."""
    if _steps is None:
        return None
    shown = status.stage, round(status.fraction, 2), len(status.messages)
    try:
        next(_steps)
    except StopIteration:
        _end("CHECKMARK", "Done.")
    except Exception as error:
        if not isinstance(error, FewviewError):
            traceback.print_exc()
        _end("ERROR", str(error))
    if shown != (status.stage, round(status.fraction, 2), len(status.messages)):
        for area in _viewports():
            area.tag_redraw()
    return _POLL_SECONDS if status.running else None


def cancel() -> None:
    if _steps is not None:
        _end("CANCEL", "Cancelled.")
    if bpy.app.timers.is_registered(pump):
        bpy.app.timers.unregister(pump)


@bpy.app.handlers.persistent
def on_load(*_: Any) -> None:
    cancel()
    status.messages = []


def _end(icon: str, text: str) -> None:
    global _steps
    assert _steps is not None
    _steps.close()
    _steps, status.running = None, False
    status.messages.append((icon, text))


def _run(
    scene_id: int, layer: str, camera_ids: list[int], connection: Connection, settings: Settings
) -> Generator[None, None, None]:
    job, results = new_job_id(), Results()

    def relay(task: Task[Any]) -> Generator[None, None, None]:
        for event in task:
            if event:
                _show(event, results, _by_id(bpy.data.scenes, scene_id))
            yield

    with Client(connection) as client:
        yield from relay(client.jobs())  # a wrong connection shows before the renders, which may be long
        views = []
        for done, camera_id in enumerate(camera_ids):
            status.stage, status.fraction = f"Rendering view {done + 1} of {len(camera_ids)}", done / len(camera_ids)
            yield
            scene, camera = _by_id(bpy.data.scenes, scene_id), _by_id(bpy.data.objects, camera_id)
            view_layer = scene.view_layers.get(layer) or scene.view_layers[0]
            views.append(capture(camera, scene, view_layer, settings.quality.pixels))
        status.stage, status.fraction = "Sending the views", 0.0
        try:
            yield from relay(
                client.submit(job, Job(views, settings), bpy.path.basename(bpy.data.filepath) or "Blender")
            )
            yield from relay(client.follow(job))
        except (GeneratorExit, JobFailedError):  # after any other trouble, the result can still be fetched
            client.forget_unconfirmed(job)
            raise
        client.forget_unconfirmed(job)
    if not bpy.app.background:
        bpy.ops.ed.undo_push(message="Fewview result")


def _show(event: Event, results: Results, scene: Any) -> None:
    if not isinstance(event, Progress | Notice) and not any(results.find(scene, role) for role in Role):
        _show_colours()
    match event:
        case Progress():
            status.stage, status.fraction = event.stage.label, event.fraction
        case Notice():
            status.messages.append(("ERROR" if event.warning else "INFO", event.text))
        case Cloud():
            results.show_cloud(scene, event)
        case Mesh():
            results.show_mesh(scene, event)
        case SplatPreview():
            results.show_preview(scene, event.unpack())
        case Result():
            if not results.find(scene, Role.POINTS):  # missed on a slow link, or deleted since
                results.show_cloud(scene, event.cloud)
            if event.mesh and not results.find(scene, Role.MESH):
                results.show_mesh(scene, event.mesh)
            results.show_splats(scene, event.splats)


def _show_colours() -> None:
    """Solid mode, as it comes, would draw everything grey."""
    for area in _viewports():
        shading = area.spaces.active.shading
        if shading.type == "SOLID" and shading.color_type == "MATERIAL":
            shading.color_type = "VERTEX"


def _viewports() -> list[Any]:
    windows = bpy.context.window_manager.windows
    return [area for window in windows for area in window.screen.areas if area.type == "VIEW_3D"]


def _by_id(blocks: Any, session_uid: int) -> Any:
    for block in blocks:
        if block.session_uid == session_uid:
            return block
    raise FewviewError("The job's scene, or one of its cameras, was deleted.")


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
