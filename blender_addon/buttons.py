"""What the operators that work at once have in common."""

from collections.abc import Callable
from typing import Any, ClassVar

from .protocol.errors import FewviewError
from .tasks import allowed


class EditOperator:
    """Mixed into operators that change the file in one undo step. They define `edit`."""

    bl_options: ClassVar[set[str]] = {"REGISTER", "UNDO"}
    report: Callable[[set[str], str], None]

    def edit(self, context: Any) -> None:
        """Raises FewviewError before it changes anything."""
        raise NotImplementedError

    @classmethod
    def obstacle(cls, context: Any) -> str | None:
        """Why the button is greyed out."""
        return None

    @classmethod
    def poll(cls, context: Any) -> bool:
        return allowed(cls, cls.obstacle(context))

    def execute(self, context: Any) -> set[str]:
        try:
            self.edit(context)
        except FewviewError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        if context.area:
            context.area.tag_redraw()
        return {"FINISHED"}
