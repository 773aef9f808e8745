"""Asks the backend for its device and its jobs while the panel is on show. That also warms a local backend up."""

import bpy

from .. import tasks, viewports
from ..preferences import preferences
from ..protocol.messages import About, Summary
from ..steps import Steps, offload, take_turn
from . import access, local

_STARTING_SECONDS, _RESTING_SECONDS = 0.3, 2.0

finding: About | str | None = None
"""The answer, or why there is none, or None while the first is awaited."""
jobs: list[Summary] = []
"""Those that this Blender is not following, oldest first."""
_asked: object = None
_steps: Steps[None] | None = None


def look() -> None:
    """Called while drawing. Each round of asking ends in a redraw, so the rounds end when the panel is hidden."""
    global _asked, _steps
    if tasks.status.running:  # asking might restart its backend
        jobs.clear()
        return
    chosen = preferences().place, preferences().connection, local.python(), bpy.app.online_access
    if chosen != _asked:
        reset()
    # A server may come back by itself, but a backend that cannot start is not started over and over.
    if not _steps and (preferences().place == "REMOTE" or not isinstance(finding, str)):
        _asked, _steps = chosen, _find()
        bpy.app.timers.register(pump, persistent=True)


def pump() -> float | None:
    global _steps
    try:
        return take_turn(_steps) if _steps else None
    except StopIteration:
        _steps = None
        viewports.redraw_panels()
        return None


def reset() -> None:
    global _asked, _steps, finding
    _asked = _steps = finding = None
    jobs.clear()
    if bpy.app.timers.is_registered(pump):
        bpy.app.timers.unregister(pump)


def _find() -> Steps[None]:
    global finding
    try:
        backend = yield from access.connect()
        about, jobs[:] = yield from offload(backend.ask)
        finding = about if about.device else about.device_reason or None
    except Exception as error:
        finding, jobs[:] = tasks.explain(error), []
    viewports.redraw_panels()
    yield _RESTING_SECONDS if finding else _STARTING_SECONDS
