"""The one client.

Its methods are tasks: generators that wait a hundredth of a second at most before they yield, so that Blender can
step them from a timer. They yield events, or None when there is nothing to tell. `wait` runs one to its end.
"""

import hashlib
import io
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Self, TypeAlias, TypeVar

from .codec import decode, encode
from .connection import Connection
from .errors import FewviewError
from .events import Event, MeshResult, Notice, Progress, Result, Stage
from .link import STEP_SECONDS, Link
from .messages import (
    CHUNK_BYTES,
    MAX_NAME_LENGTH,
    About,
    Chunk,
    Describe,
    Forget,
    Job,
    Kind,
    Label,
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
    Work,
    new_job_id,
)

T = TypeVar("T")
Task: TypeAlias = Generator[Event | None, None, T]

_IDLE_STEPS, _PARTING_SECONDS = 5, 3


class JobFailedError(FewviewError):
    """The job ended on the server without a result."""


def wait(task: Generator[object, None, T]) -> T:
    """What a task returns. Its events are dropped."""
    while True:
        try:
            next(task)
        except StopIteration as end:
            return end.value


class Client:
    """Closing it leaves its jobs on the server. `patience` is how many seconds it waits for a lost server."""

    def __init__(self, connection: Connection, patience: float = 60.0) -> None:
        self._connection, self._link = connection, Link(connection, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._link.close()

    def describe(self) -> Task[About]:
        return (yield from self._link.ask(Describe(), About))

    def jobs(self) -> Task[list[Summary]]:
        """All that the server holds, oldest first."""
        return (yield from self._link.ask(ListJobs(), Listing)).jobs

    def submit(self, job: str, work: Work, name: str = "", mesh_for: str = "") -> Task[None]:
        """`job` comes from `new_job`, and the rest goes on its Label. When this ends, it is on the server's disk."""
        posed = not isinstance(work, Job) or any(photo.camera for photo in work.photos)
        data, label = encode(work), Label(name[:MAX_NAME_LENGTH], posed, mesh_for)
        request = Upload(job, label, len(data), 0, b"")  # a refusal then costs no upload
        while (offset := (yield from self._link.ask(request, Received)).size) < len(data):
            request = Upload(job, label, len(data), offset, data[offset : offset + CHUNK_BYTES])
            yield None

    def follow(self, job: str) -> Task[None]:
        """The job's events from now on, of which the last is its Result or MeshResult."""
        told: list[Notice] = []
        progress = None
        downloads: dict[Kind, _Download] = {}
        while True:
            status = yield from self._link.ask(Watch(job), Status)
            yield from (notice for notice in status.notices if notice not in told)
            if status.summary.state == State.FAILED:
                raise JobFailedError(status.summary.failure)
            if status.summary.state == State.UPLOADING:
                raise FewviewError(f"Job {job} has not been uploaded in full.")
            if status.progress != progress:
                yield status.progress
            if status.summary.state == State.DONE:
                return (yield from self._fetch_result(job, _Download(status.parts[0]), told))
            told, progress = status.notices, status.progress

            for part in status.parts:  # one that is under way is finished first, or a slow link would show nothing
                if part.kind not in downloads or (
                    downloads[part.kind].part != part and not downloads[part.kind].received
                ):
                    downloads[part.kind] = _Download(part)
            if unfinished := [download for download in downloads.values() if download.missing]:
                # The least to go comes first. On a slow link that is the previews, and the result brings the rest.
                download = min(unfinished, key=lambda each: each.missing)
                if not (yield from self._read(job, download)):
                    del downloads[download.part.kind]
                elif not download.missing:
                    yield download.take()
            else:
                yield from _idle()

    def _fetch_result(self, job: str, download: "_Download", told: list[Notice]) -> Task[None]:
        while download.missing and (yield from self._read(job, download)):
            yield Progress(Stage.DOWNLOAD, download.received / download.part.size)
        result = download.take()
        assert isinstance(result, Result | MeshResult)
        if isinstance(result, Result):  # the job may have ended before we asked
            warnings = (Notice(text, warning=True) for text in result.report.warnings)
            yield from (notice for notice in warnings if notice not in told)
        yield result

    def _read(self, job: str, download: "_Download") -> Task[bool]:
        """Adds the next chunk. False if the server no longer has the part."""
        chunk = yield from self._link.ask(Read(job, download.part.sha256, download.received), Chunk)
        download.data.write(chunk.data)
        download.missing = max(download.missing - len(chunk.data), 0)
        return bool(chunk.data)

    def forget(self, job: str) -> Task[None]:
        """Stops the job if it is unfinished, and deletes it from the server."""
        yield from self._link.ask(Forget(job), Listing)

    def forget_quietly(self, job: str) -> None:
        """For the last moment before closing: it gives up after a few seconds, and never fails."""
        deadline = time.monotonic() + _PARTING_SECONDS
        # On a socket of its own, since Ctrl-C may have cut this one off halfway through a message.
        with suppress(FewviewError), Client(self._connection) as fresh:
            for _ in fresh.forget(job):
                if time.monotonic() > deadline:
                    break

    @contextmanager
    def new_job(self) -> Iterator[str]:
        """An id for a job that is forgotten if the block ends well, is cancelled, or the job fails.

        After any other trouble, such as a lost connection or a full disk here, its result can still be fetched.
        """
        job = new_job_id()
        try:
            yield job
        except (KeyboardInterrupt, GeneratorExit, JobFailedError):
            self.forget_quietly(job)
            raise
        self.forget_quietly(job)


def _idle() -> Task[None]:
    for _ in range(_IDLE_STEPS):
        time.sleep(STEP_SECONDS)
        yield None


class _Download:
    def __init__(self, part: Part) -> None:
        self.part, self.missing, self.data = part, part.size, io.BytesIO()

    @property
    def received(self) -> int:
        return self.data.tell()

    def take(self) -> Event:
        data, self.data = self.data.getvalue(), io.BytesIO()
        if hashlib.sha256(data).hexdigest() != self.part.sha256:
            raise FewviewError(f"The job's {self.part.kind} does not match its checksum. Check the server's disk.")
        event: Event = decode(data, Event)
        return event
