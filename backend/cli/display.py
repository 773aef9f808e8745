"""Shows a job in the terminal."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, TaskID, TaskProgressColumn, TimeElapsedColumn
from rich.progress import Progress as Bars
from rich.table import Column, Table

from protocol.errors import FewviewError
from protocol.events import Event, Notice, Progress, Result, Stage

T = TypeVar("T")

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
"""Prints text as it is: file names are not markup."""


def watch(events: Iterable[Event | None], ending: type[T]) -> T:
    """Draws a bar for each stage, until the event of that type."""
    tasks: dict[Stage, TaskID] = {}
    columns = "{task.description:<22}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Bars(*columns, console=console, disable=not console.is_terminal, refresh_per_second=8) as bars:
        for event in events:
            if isinstance(event, ending):
                for task in tasks.values():
                    bars.update(task, completed=1)
                return event
            if isinstance(event, Notice):
                tell(event)
            elif isinstance(event, Progress):
                if event.stage not in tasks:
                    for earlier in tasks.values():
                        bars.update(earlier, completed=1)
                    tasks[event.stage] = bars.add_task(event.stage.label, total=1)
                    if not console.is_terminal:
                        console.print(event.stage.label)
                bars.update(tasks[event.stage], completed=event.fraction)
    raise FewviewError("That job only made a mesh, for Blender. It holds no result to write.")


def tell(notice: Notice) -> None:
    console.print("Warning: " * notice.warning + notice.text, style="yellow" if notice.warning else None)


def write_and_tell(out: Path, result: Result, began: float) -> None:
    from backend.files.folder import write_result

    write_result(out, result)
    faces = f"{len(result.mesh.faces):,} faces" if result.mesh else "no mesh"
    console.print(
        f"Wrote {len(result.splats.positions):,} splats, {len(result.cloud.positions):,} points and {faces} "
        f"to {out} in {time.perf_counter() - began:.1f} s."
    )


def print_table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> None:
    """On standard output. The first column is never cut, since commands take it as an argument."""
    table = Table(
        Column(headings[0], no_wrap=True), *(Column(text, overflow="fold") for text in headings[1:]), box=None
    )
    for row in rows:
        table.add_row(*("".join(c if c.isprintable() else "?" for c in cell) for cell in row))
    Console(markup=False, emoji=False, highlight=False).print(table)
