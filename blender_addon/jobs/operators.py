# mypy: disable-error-code="valid-type"
"""The buttons that start, stop and pick up jobs."""

from functools import partial
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from .. import tasks, viewports
from ..buttons import Button, TaskButton
from ..results import crop, evidence
from ..results.arrival import Arrival
from ..results.collection import JOB, active_result
from ..service import access
from ..views.gathering import Gathering
from . import flows

_UNSAVED = {"HIDDEN", "SKIP_SAVE"}


class Reconstruct(TaskButton, bpy.types.Operator):
    """Turn the views into cameras, points, splats and a textured mesh, in a new collection"""

    bl_idname = "fewview.reconstruct"
    bl_label = "Reconstruct"

    follow: BoolProperty(
        name="Follow", description="Turn off to only send the job, and pick it up later", default=True, options=_UNSAVED
    )

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        if sum(view.use for view in context.scene.fewview.views) < 2:
            return "Add two or more views that see the subject from different places"
        return access.obstacle()

    def task(self, context: Any) -> tasks.Task:
        scene = context.scene
        return partial(flows.reconstruct, scene.session_uid, Gathering(context), scene.fewview.for_job(), self.follow)


class MeshAgain(TaskButton, bpy.types.Operator):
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
        arrival = Arrival(context.scene.session_uid, result[JOB], result.name, result)
        settings = context.scene.fewview.for_job(crop.for_backend(result))
        return partial(flows.mesh_again, arrival, evidence.Kept(result), settings)


class _ForJob(TaskButton):
    job: StringProperty(name="Job", description="Its id, or its name for the oldest of that name", options=_UNSAVED)

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        return access.obstacle()


class PickUp(_ForJob, bpy.types.Operator):
    """Bring this job's result into the scene, and follow the job if it is still running"""

    bl_idname = "fewview.pick_up"
    bl_label = "Pick Up"

    def task(self, context: Any) -> tasks.Task:
        return partial(flows.pick_up, context.scene.session_uid, self.job)


class Discard(_ForJob, bpy.types.Operator):
    """Stop this job, and delete it and its result from the backend"""

    bl_idname = "fewview.discard"
    bl_label = "Discard"

    def invoke(self, context: Any, event: Any) -> Any:
        """There is no undo, and the job may be someone else's."""
        return context.window_manager.invoke_confirm(
            self, event, title="Delete this job and its result?", confirm_text="Discard", icon="WARNING"
        )

    def task(self, context: Any) -> tasks.Task:
        return partial(flows.discard, self.job)


class Cancel(Button, bpy.types.Operator):
    """Stop for good, and keep what has arrived"""

    bl_idname = "fewview.cancel"
    bl_label = "Cancel"

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        return None if tasks.status.running else "Nothing is running"

    def act(self, context: Any) -> None:
        tasks.cancel()
        viewports.redraw_panels()


CLASSES = Reconstruct, MeshAgain, PickUp, Discard, Cancel
