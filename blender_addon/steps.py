"""Long work as generators of short steps, so that Blender stays usable.

Only the main thread touches Blender's data, and between steps it is held by id, never by reference: undo may replace
any of it. Work on plain arrays and bytes goes to other threads.
"""

import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Steps: TypeAlias = Generator[float | None, None, T]
"""Yields None if it could go on at once, or else the seconds that it wants to wait."""

WAIT = 0.01
_TURN_SECONDS = 0.004


def take_turn(steps: Steps[Any]) -> float:
    """Does the steps that fit in a few milliseconds. Returns how long to wait, or raises StopIteration."""
    end = time.perf_counter() + _TURN_SECONDS
    while (pause := next(steps)) is None and time.perf_counter() < end:
        pass
    return pause or 0.0


def in_thread(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """A daemon thread, unlike an executor's, cannot keep Blender from quitting."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="fewview", daemon=True).start()
    return future


def awaited(future: Future[T]) -> Steps[T]:
    while not future.done():
        yield WAIT
    return future.result()


def offload(function: Callable[..., T], *arguments: Any) -> Steps[T]:
    return awaited(in_thread(function, *arguments))


def by_id(blocks: Iterable[Any], session_uid: int | None) -> Any:
    """None if it is gone."""
    return next((block for block in blocks if block.session_uid == session_uid), None)
