"""The buttons that start and stop jobs."""

import time
from functools import partial
from typing import Any

import bpy

from .. import tasks, viewports
from ..protocol.messages import Job, Remesh
from ..protocol.settings import Settings
from ..results import crop, evidence
from ..results.arrival import Arrival
from ..results.collection import active_result
from ..service import access, probe
from ..steps import Steps, offload
from ..views.gathering import Gathering
from .conversation import converse


class Reconstruct(tasks.TaskOperator, bpy.types.Operator):
    """Turn the views into cameras, points, splats and a textured mesh, in a new collection"""

    bl_idname = "fewview.reconstruct"
    bl_label = "Reconstruct"

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        if sum(view.use for view in context.scene.fewview.views) < 2:
            return "Add two or more views that see the subject from different places"
        return access.obstacle()

    def task(self, context: Any) -> tasks.Task:
        views = Gathering(context)
        # Photos alone have no place in the scene, so their result must be given one, and be pointed out.
        arrival = Arrival(context, aside=not views.posed, look=not views.posed)
        return partial(_reconstruct, views, context.scene.fewview.for_job(), arrival)


class MeshAgain(tasks.TaskOperator, bpy.types.Operator):
    """Make the mesh anew with these settings, inside the crop box if there is one. A mesh you have edited is kept"""

    bl_idname = "fewview.mesh_again"
    bl_label = "Mesh Again"

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        if not (result := active_result(context.scene)) or not evidence.is_kept(result):
            return "There is no finished result to mesh"
        return access.obstacle()

    def task(self, context: Any) -> tasks.Task:
        result = active_result(context.scene)
        settings = context.scene.fewview.for_job(crop.for_backend(result))
        return partial(_mesh_again, evidence.Kept(result), settings, Arrival(context, into=result))


class Cancel(bpy.types.Operator):
    """Stop, and keep what has arrived"""

    bl_idname = "fewview.cancel"
    bl_label = "Cancel"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return tasks.status.running

    def execute(self, context: Any) -> set[str]:
        tasks.cancel()
        viewports.redraw_panels()
        return {"FINISHED"}


def _reconstruct(views: Gathering, settings: Settings, arrival: Arrival, status: tasks.Status) -> Steps[str]:
    began, backend = time.monotonic(), (yield from _connect(status))
    photos = yield from views.photos(status)
    yield from converse(backend, Job(photos, settings), _job_name(), status, arrival.show)
    viewports.push_undo(Reconstruct.bl_label)
    return f"Done in {time.monotonic() - began:.0f} s."


def _mesh_again(kept: evidence.Kept, settings: Settings, arrival: Arrival, status: tasks.Status) -> Steps[str]:
    backend = yield from _connect(status)
    work = Remesh((yield from offload(kept.read)), settings)
    yield from converse(backend, work, _job_name(), status, arrival.show)
    viewports.push_undo(MeshAgain.bl_label)
    return "The new mesh is ready."


def _connect(status: tasks.Status) -> Steps[access.Access]:
    """A backend that cannot be reached shows before the renders, which may be long."""
    status.tell("Connecting")
    backend = yield from access.connect()
    yield from offload(probe.ask, backend)
    return backend


def _job_name() -> str:
    return str(bpy.path.basename(bpy.data.filepath) or "Blender")


CLASSES = Reconstruct, MeshAgain, Cancel
