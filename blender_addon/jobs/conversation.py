"""Follows a job on another thread, and shows its events on this one."""

import threading
from collections.abc import Callable, Generator
from itertools import chain

from ..protocol.events import Event, Notice, Progress
from ..protocol.messages import Work
from ..service.access import Access
from ..steps import Steps, in_thread, offload
from ..tasks import Status


def converse(
    backend: Access, work: Work, name: str, status: Status, show: Callable[[Event], Steps[None]]
) -> Steps[None]:
    """The next event is fetched only when the last has been shown, so previews never pile up."""
    events, turn, stopped = _events(backend, work, name, status), threading.Lock(), threading.Event()

    def fetch() -> Event | None:
        with turn:
            return next((event for event in events if event or stopped.is_set()), None)

    def close() -> None:
        with turn:
            events.close()

    status.tell("Sending the views")
    try:
        while event := (yield from offload(fetch)):
            yield from show(event)
    finally:
        stopped.set()
        in_thread(close)


def _events(backend: Access, work: Work, name: str, status: Status) -> Generator[Event | None, None, None]:
    with backend.client() as client, client.new_job() as job:
        for event in chain(client.submit(job, work, name), client.follow(job)):
            backend.check()
            if isinstance(event, Progress):
                status.tell(event.stage.label, event.fraction)
            elif isinstance(event, Notice):
                status.messages.append(("ERROR" if event.warning else "INFO", event.text))
            yield None if isinstance(event, Progress | Notice) else event
