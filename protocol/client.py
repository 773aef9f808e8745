"""The one client.

Its methods are tasks: generators that wait a hundredth of a second at most before they yield, so that Blender can
step them from a timer. They yield events, or None when there is nothing to tell. `wait` runs one to its end.
"""

import hashlib
import time
from collections.abc import Generator
from typing import Self, TypeAlias, TypeVar

from .codec import decode, encode
from .connection import Connection
from .errors import FewviewError
from .events import Event, Notice, Progress, Stage
from .link import STEP_SECONDS, Link
from .messages import (
    CHUNK_BYTES,
    MAX_NAME_LENGTH,
    Chunk,
    Forget,
    Job,
    Kind,
    Listing,
    ListJobs,
    Part,
    Read,
    Received,
    State,
    Status,
    Summary,
    Upload,
    Watch,
)
from .scene import View
from .settings import Settings

T = TypeVar("T")
Task: TypeAlias = Generator[Event | None, None, T]

_IDLE_STEPS = 5


class JobFailedError(FewviewError):
    """The job ended on the server without a result."""


def wait(task: Task[T]) -> T:
    """What a task returns. Its events are dropped."""
    while True:
        try:
            next(task)
        except StopIteration as end:
            return end.value


class Client:
    """Closing it leaves its jobs on the server. `patience` is how many seconds it waits for a lost server."""

    def __init__(self, connection: Connection, patience: float = 60.0) -> None:
        self._link = Link(connection, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._link.close()

    def jobs(self) -> Task[list[Summary]]:
        """All that the server holds, oldest first."""
        return (yield from self._link.ask(ListJobs(), Listing)).jobs

    def submit(self, job: str, views: list[View], settings: Settings, name: str = "") -> Task[None]:
        """`job` comes from `new_job_id`. When this ends, the job is safe on the server's disk."""
        data, name = encode(Job(views, settings)), name[:MAX_NAME_LENGTH]
        request = Upload(job, name, len(data), 0, b"")  # a refusal then costs no upload
        while (offset := (yield from self._link.ask(request, Received)).size) < len(data):
            request = Upload(job, name, len(data), offset, data[offset : offset + CHUNK_BYTES])
            yield None

    def follow(self, job: str) -> Task[None]:
        """The job's events from now on, of which the last is its Result."""
        told: list[Notice] = []
        had: dict[Kind, Part] = {}
        progress, reading, received = None, None, bytearray()
        while Kind.RESULT not in had:
            status = yield from self._link.ask(Watch(job), Status)
            yield from (notice for notice in status.notices if notice not in told)
            if status.summary.state == State.FAILED:
                raise JobFailedError(status.summary.failure)
            if status.summary.state == State.UPLOADING:
                raise FewviewError(f"Job {job} has not been uploaded in full.")
            if status.progress != progress:
                yield status.progress
            told, progress = status.notices, status.progress

            new = [part for part in status.parts if part != had.get(part.kind)]
            if not reading and new:
                # Kinds take turns, and the small go first, so a slow link still shows something of each.
                turns = list(had)
                reading = min(new, key=lambda part: (turns.index(part.kind) if part.kind in had else -1, part.size))
            if not reading:
                yield from _idle()
            elif not (yield from self._read(job, reading, received)):
                reading, received = None, bytearray()
            elif len(received) >= reading.size:
                yield _verified(reading, received)
                had = {kind: part for kind, part in had.items() if kind != reading.kind} | {reading.kind: reading}
                reading, received = None, bytearray()

    def _read(self, job: str, part: Part, received: bytearray) -> Task[bool]:
        """Adds the next chunk to `received`, or a result's every chunk. False if the part has been replaced."""
        while data := (yield from self._link.ask(Read(job, part.sha256, len(received)), Chunk)).data:
            received += data
            if part.kind != Kind.RESULT or len(received) >= part.size:
                return True
            yield Progress(Stage.DOWNLOAD, len(received) / part.size)
        if part.kind == Kind.RESULT:
            raise _damaged(part)
        return False

    def forget(self, job: str) -> Task[None]:
        """Stops the job if it is unfinished, and deletes it from the server."""
        yield from self._link.ask(Forget(job), Listing)

    def forget_unconfirmed(self, job: str) -> None:
        """For the last moment before closing: never waits, and never fails."""
        self._link.send(Forget(job))


def _idle() -> Task[None]:
    for _ in range(_IDLE_STEPS):
        time.sleep(STEP_SECONDS)
        yield None


def _verified(part: Part, data: bytearray) -> Event:
    if hashlib.sha256(data).hexdigest() != part.sha256:
        raise _damaged(part)
    event: Event = decode(data, Event)
    return event


def _damaged(part: Part) -> FewviewError:
    return FewviewError(f"The job's {part.kind} does not match its checksum. Check the server's disk.")
