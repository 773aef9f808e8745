"""The one task that the panel shows, such as a reconstruction or the set-up. A timer steps it."""

import time
import traceback
from collections.abc import Callable
from typing import TypeAlias

import bpy

from . import viewports
from .protocol.errors import FewviewError
from .status import Status
from .steps import WAIT, Steps, take_turn

Task: TypeAlias = Callable[[Status], Steps[str]]
"""Returns what to tell the user at the end."""

status = Status()
_steps: Steps[str] | None = None
_lasting = False
_drawn: object = None


def start(task: Task, stage: str, lasting: bool = False) -> None:
    global status, _steps, _lasting
    cancel()
    status = Status(running=True)
    status.tell(stage)
    _steps, _lasting = task(status), lasting
    bpy.app.timers.register(pump, persistent=True)


def pump() -> float | None:
    """Seconds until the next turn, or None when the task is over."""
    global _drawn
    if _steps is None:
        return None
    pause = WAIT
    try:
        if not viewports.is_dragging():  # Blender's transform tools hold on to the data that they move
            pause = take_turn(_steps)
    except StopIteration as end:
        _end("CHECKMARK", end.value)
    except Exception as error:
        status.failure = explain(error)
        _end("CANCEL", status.failure)
    if _drawn != (shown := (status.stage, round(status.fraction, 2), status.outlook, len(status.messages))):
        _drawn = shown
        viewports.redraw_panels()
    return pause if status.running else None


def finish() -> None:
    """Steps the task to its end, for scripts. Raises FewviewError if it fails."""
    try:
        while (pause := pump()) is not None:
            time.sleep(pause)
    finally:
        cancel()
    if status.failure:
        raise FewviewError(status.failure)


def cancel() -> None:
    status.cancelled = status.running
    let_go()


def let_go() -> None:
    """Ends the task, but not a job that the backend has accepted."""
    if _steps is not None:
        _end("INFO", "Cancelled.")
    if bpy.app.timers.is_registered(pump):
        bpy.app.timers.unregister(pump)


def leave_file() -> None:
    if not (status.running and _lasting):
        let_go()
        status.messages.clear()


def explain(error: Exception) -> str:
    if isinstance(error, FewviewError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'A file'} cannot be used: {error.strerror or error}."
    traceback.print_exception(error)
    return f"Fewview has a fault: {error!r}. Blender's console has the details."


def _end(icon: str, text: str) -> None:
    global _steps
    assert _steps is not None
    steps, _steps, status.running = _steps, None, False
    steps.close()
    status.messages.append((icon, text))
