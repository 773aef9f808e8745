"""The one task that the panel shows, such as a reconstruction or the set-up. A timer steps it."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import bpy
from bpy.props import BoolProperty

from . import viewports
from .protocol.errors import FewviewError
from .steps import WAIT, Steps, take_turn

_SILENCE_SECONDS = 15


@dataclass
class Status:
    """Each task has its own, and may write to it from any thread."""

    running: bool = False
    stage: str = ""
    fraction: float = 0.0
    detail: str = ""
    messages: list[tuple[str, str]] = field(default_factory=list)
    """Icon and text."""
    failure: str = ""
    _began: float = 0.0
    _moved: float = 0.0

    def tell(self, stage: str, fraction: float = 0.0, detail: str = "") -> None:
        self._moved = time.monotonic()
        if stage != self.stage:
            self._began = self._moved
        self.stage, self.fraction, self.detail = stage, fraction, detail

    def warn(self, text: str) -> None:
        self.messages.append(("ERROR", text))

    @property
    def outlook(self) -> str:
        """The line below the progress bar."""
        silence, spent = time.monotonic() - self._moved, self._moved - self._began
        if self.detail:
            return self.detail
        if silence > _SILENCE_SECONDS:
            return f"No progress for {_duration(silence)}"
        if spent < 1 or self.fraction < 0.03:
            return "Estimating the time left"
        return f"About {_duration(max(spent * (1 / self.fraction - 1) - silence, 1))} left in this step"


Task: TypeAlias = Callable[[Status], Steps[str]]
"""Returns what to tell the user at the end."""

status = Status()
_steps: Steps[str] | None = None
_lasting = False
_drawn: object = None


class TaskOperator:
    """Mixed into operators that start a task. They define `task`."""

    bl_label: str
    lasting = False
    """Whether the task goes on when another file is opened."""
    report: Callable[[set[str], str], None]

    wait: BoolProperty(  # type: ignore[valid-type]
        name="Wait",
        description="Return only when the work is done, as it does by default under blender -b",
        default=bpy.app.background,
        options={"HIDDEN", "SKIP_SAVE"},
    )

    def task(self, context: Any) -> Task:
        """Raises FewviewError if it cannot start. The task outlives the operator, and must not refer to it."""
        raise NotImplementedError

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        """Why the button is greyed out."""
        return None

    @classmethod
    def poll(cls, context: Any) -> bool:
        return allowed(cls, "Fewview is busy. Wait for it, or cancel" if status.running else cls.obstacle(context))

    def execute(self, context: Any) -> set[str]:
        try:
            start(self.task(context), self.bl_label, self.lasting)
            if self.wait:
                finish()
        except FewviewError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        for icon, text in status.messages:
            self.report({"WARNING" if icon == "ERROR" else "INFO"}, text)
        return {"FINISHED"}


def allowed(operator: Any, obstacle: str | None) -> bool:
    """For `poll`: the obstacle shows in the button's tooltip."""
    if obstacle:
        operator.poll_message_set(obstacle)
    return not obstacle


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
    if _steps is not None:
        _end("INFO", "Cancelled.")
    if bpy.app.timers.is_registered(pump):
        bpy.app.timers.unregister(pump)


def leave_file() -> None:
    if not (status.running and _lasting):
        cancel()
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


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
