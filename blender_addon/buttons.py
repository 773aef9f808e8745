"""The kinds of operator: those that edit at once, and those that start a task."""

from collections.abc import Callable
from typing import Any, ClassVar

import bpy
from bpy.props import BoolProperty

from . import tasks
from .protocol.errors import FewviewError


class Button:
    """Says why it is greyed out, and shows a FewviewError as a message."""

    bl_label: str
    report: Callable[[set[str], str], None]
    poll_message_set: ClassVar[Callable[[str], None]]

    def act(self, context: Any) -> None:
        """Raises FewviewError before it changes anything."""
        raise NotImplementedError

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        return None

    @classmethod
    def poll(cls, context: Any) -> bool:
        return cls._allowed(cls.obstacle(context))

    @classmethod
    def _allowed(cls, obstacle: str | None) -> bool:
        if obstacle:
            cls.poll_message_set(obstacle)
        return not obstacle

    def execute(self, context: Any) -> set[str]:
        try:
            self.act(context)
        except FewviewError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        if context.area:
            context.area.tag_redraw()
        return {"FINISHED"}


class EditButton(Button):
    """Changes the file in one undo step."""

    bl_options: ClassVar[set[str]] = {"REGISTER", "UNDO"}


class TaskButton(Button):
    lasting = False
    """Whether the task goes on when another file is opened."""

    wait: BoolProperty(  # type: ignore[valid-type]
        name="Wait",
        description="Return only when the work is done, as it does by default under blender -b",
        default=bpy.app.background,
        options={"HIDDEN", "SKIP_SAVE"},
    )

    def task(self, context: Any) -> tasks.Task:
        """Raises FewviewError if it cannot start. The task outlives the operator, and must not refer to it."""
        raise NotImplementedError

    @classmethod
    def poll(cls, context: Any) -> bool:
        busy = tasks.status.running
        return cls._allowed("Fewview is busy. Wait for it, or cancel" if busy else cls.obstacle(context))

    def act(self, context: Any) -> None:
        tasks.start(self.task(context), self.bl_label, self.lasting)
        if self.wait:
            tasks.finish()
        for icon, text in tasks.status.messages:
            self.report({"WARNING" if icon == "ERROR" else "INFO"}, text)
