"""Follows a job on another thread, and shows its events on this one."""

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent import futures
from typing import TypeAlias

from ..protocol.client import Client, JobFailedError, Task
from ..protocol.events import Event, Notice, Progress
from ..service.access import Access
from ..status import Status
from ..steps import Steps, in_thread, offload

_PARTING_SECONDS = 0.5

Send: TypeAlias = Callable[[Client], Task[None]]
Show: TypeAlias = Callable[[Event], Steps[None]]


def converse(backend: Access, job: str, status: Status, send: Send | None, show: Show | None) -> Steps[None]:
    """Without `send` the backend has the job already, and without `show` the job is left to it.

    The next event is fetched only when the last has been shown, so previews never pile up.
    """
    events, turn, stopped = _events(backend, job, status, send, bool(show)), threading.Lock(), threading.Event()

    def fetch() -> Event | None:
        with turn:
            return next((event for event in events if event or stopped.is_set()), None)

    def close() -> None:
        with turn:
            events.close()

    try:
        while (event := (yield from offload(fetch))) and show:
            yield from show(event)
    finally:
        stopped.set()
        futures.wait([in_thread(close)], _PARTING_SECONDS)  # so that a cancel gets out, even if Blender quits next


def _events(
    backend: Access, job: str, status: Status, send: Send | None, follow: bool
) -> Generator[Event | None, None, None]:
    """The backend keeps an accepted job until it is cancelled, or its result or its failure has been shown."""
    with backend.client() as client:
        wanted = False
        try:
            if send:
                status.tell("Sending the views")
                yield from _told(send(client), backend, status)
            wanted, status.on_closing = True, backend.on_closing
            if follow:
                yield from _told(client.follow(job), backend, status)
                wanted = False
        except JobFailedError:
            wanted = False
            raise
        finally:
            if status.cancelled or not wanted:
                client.forget_quietly(job)


def _told(events: Task[None], backend: Access, status: Status) -> Iterator[Event | None]:
    """Progress and notices go to the status, and the rest goes on."""
    for event in events:
        backend.check()
        if isinstance(event, Progress):
            status.tell(event.stage.label, event.fraction)
        elif isinstance(event, Notice):
            status.messages.append(("ERROR" if event.warning else "INFO", event.text))
        yield None if isinstance(event, Progress | Notice) else event
