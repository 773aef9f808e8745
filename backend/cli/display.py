"""Shows a job in the terminal."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import BarColumn, TaskID, TaskProgressColumn, TimeElapsedColumn
from rich.progress import Progress as Bars

from protocol.events import Event, Notice, Progress, Result, Stage

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
"""Prints text as it is: file names are not markup."""


def watch(events: Iterable[Event]) -> Result:
    """Draws a bar for each stage, until the result."""
    tasks: dict[Stage, TaskID] = {}
    columns = "{task.description:<22}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Bars(*columns, console=console, disable=not console.is_terminal, refresh_per_second=8) as bars:
        for event in events:
            if isinstance(event, Result):
                return event
            if isinstance(event, Notice):
                console.print("Warning: " * event.warning + event.text, style="yellow" if event.warning else None)
            elif isinstance(event, Progress):
                if event.stage not in tasks:
                    for earlier in tasks.values():
                        bars.update(earlier, completed=1)
                    tasks[event.stage] = bars.add_task(event.stage.label, total=1)
                    if not console.is_terminal:
                        console.print(event.stage.label)
                bars.update(tasks[event.stage], completed=event.fraction)
    raise AssertionError("A job ends in a result or an error")
