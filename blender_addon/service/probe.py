"""Finds out the backend's device for the panel. On this computer, that also warms the backend up for the first job."""

import bpy

from .. import tasks, viewports
from ..preferences import preferences
from ..protocol.client import wait
from ..protocol.messages import About
from ..steps import Steps, offload, take_turn
from . import access, local

_ASK_SECONDS = 0.3

finding: About | str | None = None
"""The answer, or why there is none, or None while it is awaited."""
_asked: object = None
_steps: Steps[None] | None = None


def look() -> None:
    """Starts to find out, unless that has been done for these preferences. It may be called while drawing."""
    global _asked, _steps
    chosen = preferences().place, preferences().connection, local.python(), bpy.app.online_access
    if chosen != _asked and not (_asked and tasks.status.running):  # it might restart the running job's backend
        reset()
        _asked, _steps = chosen, _find()
        bpy.app.timers.register(pump, persistent=True)


def pump() -> float | None:
    try:
        return take_turn(_steps) if _steps else None
    except StopIteration:
        viewports.redraw_panels()
        return None


def reset() -> None:
    global _asked, _steps, finding
    _asked = _steps = finding = None
    if bpy.app.timers.is_registered(pump):
        bpy.app.timers.unregister(pump)


def ask(backend: access.Access) -> About:
    with backend.client() as client:
        return wait(client.describe())


def _find() -> Steps[None]:
    global finding
    try:
        backend = yield from access.connect()
        while not (about := (yield from offload(ask, backend))).device_reason:
            yield _ASK_SECONDS
        finding = about if about.device else about.device_reason
    except Exception as error:
        finding = tasks.explain(error)
