"""Jobs on disk. A job's state is which files its folder holds, and each change is one rename.

about.json      the format's version, the job's label and size, and when it came
job.part        an upload under way
job             accepted, and to be run
result-SHA256   done
failure         why there is no result
"""

import hashlib
import json
import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from protocol.errors import FewviewError
from protocol.files import PRIVATE, replacing
from protocol.messages import CHUNK_BYTES, MAX_JOB_BYTES, Kind, Label, Part, State, Upload

FORMAT = 1
MAX_UNFINISHED, MAX_STORED = 64, 256
RESULT_ALLOWANCE = 2**29
"""Set aside for each unfinished job, so that accepted jobs cannot overrun the disk limit."""
STALE_UPLOAD_SECONDS = 300

_log = logging.getLogger(__name__)


@contextmanager
def _storing(what: str) -> Iterator[None]:
    """A client must hear that the disk at fault is not its own."""
    try:
        yield
    except OSError as error:
        raise FewviewError(f"The server cannot store {what}: {error.strerror}.") from None


def _write(path: Path, data: bytes) -> None:
    with replacing(path, PRIVATE) as file:
        file.write(data)


def read_job(folder: Path) -> bytes:
    return (folder / "job").read_bytes()


def write_result(folder: Path, data: bytes) -> None:
    with _storing("the result"):
        _write(folder / f"result-{hashlib.sha256(data).hexdigest()}", data)


class StoredJob:
    def __init__(self, folder: Path) -> None:
        about = json.loads((folder / "about.json").read_bytes())
        if about["format"] != FORMAT:
            raise ValueError("it is from a later release")
        self.folder, self.id = folder, folder.name
        self.label, self.submitted, self.total = Label(**about["label"]), float(about["submitted"]), int(about["total"])
        self.state, self.failure, self.received, self.touched = State.UPLOADING, "", 0, time.monotonic()
        self.result: Part | None = None
        self.refresh()

    def refresh(self) -> None:
        """Reads the state from the folder, and frees the views of a job that has ended."""
        if result := next(self.folder.glob("result-*"), None):
            self.state, self.result = (
                State.DONE,
                Part(Kind.RESULT, result.stat().st_size, result.name.partition("-")[2]),
            )
        elif (self.folder / "failure").exists():
            self.state, self.failure = State.FAILED, (self.folder / "failure").read_text("utf-8")
        elif (self.folder / "job").exists():
            self.state = State.QUEUED
        if self.state.ended:
            for path in (self.folder / "job", *self.folder.glob(".*.partial")):
                with suppress(OSError):  # a result can be fetched from a disk that has become read-only
                    path.unlink()

    @property
    def disk_bytes(self) -> int:
        return self.result.size if self.result else 0 if self.state.ended else self.total + RESULT_ALLOWANCE

    def append(self, request: Upload) -> int:
        """Takes the chunk if it is the next one. Returns how much is there."""
        if self.state != State.UPLOADING:
            return self.total
        if request.offset == self.received:
            size = self.received + len(request.data)
            with _storing("the job"), (self.folder / "job.part").open("ab") as file:
                file.truncate(self.received)  # what a restart or a failed write left over
                file.write(request.data)
                if size == self.total:
                    file.flush()
                    os.fsync(file.fileno())
            if size == self.total:
                (self.folder / "job.part").replace(self.folder / "job")
                self.state = State.QUEUED
                _log.info("Job %s (%r, %.1f MB) is queued", self.id, self.label.name, size / 1e6)
            self.received, self.touched = size, time.monotonic()
        return self.received

    def end(self, failure: str) -> None:
        """A result on disk counts for more than a failure after it."""
        self.refresh()
        if not self.state.ended:
            self.state, self.failure = State.FAILED, failure
            try:
                _write(self.folder / "failure", failure.encode(errors="replace"))
                self.refresh()
            except OSError as error:  # clients still hear of it, and after a restart the job runs again
                _log.error("Job %s: its failure cannot be stored: %s", self.id, error)
        _log.info("Job %s %s", self.id, f"failed: {self.failure!r}" if self.failure else "is done")

    def read_result(self, offset: int) -> bytes:
        assert self.result is not None
        with (self.folder / f"result-{self.result.sha256}").open("rb") as file:
            file.seek(min(offset, self.result.size))
            return file.read(CHUNK_BYTES)


class Store:
    def __init__(self, folder: Path, disk_limit: int) -> None:
        self._folder, self._disk_limit = folder, disk_limit
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write(trial := folder / "trial", b"")  # a folder that cannot be written fails now, not with the first job
        trial.unlink()
        found = []
        for job_folder in folder.iterdir():
            try:
                found.append(StoredJob(job_folder))
            except (OSError, ValueError, KeyError, TypeError, FewviewError) as error:
                _log.warning("%s is not a job that can be read, and is left alone: %s", job_folder, error)
        self.jobs = {job.id: job for job in sorted(found, key=lambda job: job.submitted)}
        """Oldest first."""

    def receive(self, request: Upload) -> int:
        """Returns how much of the job is there."""
        job = self.jobs.get(request.job) or self._admit(request)
        if request.total != job.total or request.offset + len(request.data) > job.total:
            raise FewviewError(f"The upload does not fit job {job.id}. Start it again under a new id.")
        try:
            return job.append(request)
        except FewviewError:  # what there is of it would keep the disk full
            self.remove(job)
            raise

    def _admit(self, request: Upload) -> StoredJob:
        if not 0 < request.total <= MAX_JOB_BYTES:
            raise FewviewError(f"A job may hold up to {MAX_JOB_BYTES >> 20} MB. Send fewer or smaller views.")
        if sum(not job.state.ended for job in self.jobs.values()) >= MAX_UNFINISHED:
            raise FewviewError(f"The server's queue is full, with {MAX_UNFINISHED} jobs. Try again when one has ended.")
        needed = sum(job.disk_bytes for job in self.jobs.values()) + request.total + RESULT_ALLOWANCE
        if len(self.jobs) >= MAX_STORED or needed > self._disk_limit:
            raise FewviewError("The server has no room for another job. Fetch or discard some of those that it holds.")
        folder = self._folder / request.job
        about = {"format": FORMAT, "label": asdict(request.label), "submitted": time.time(), "total": request.total}
        with _storing("the job"):
            folder.mkdir(exist_ok=True)
            try:
                _write(folder / "about.json", json.dumps(about).encode())
            except OSError:
                folder.rmdir()
                raise
        self.jobs[request.job] = job = StoredJob(folder)
        return job

    def remove(self, job: StoredJob) -> None:
        del self.jobs[job.id]
        shutil.rmtree(job.folder, ignore_errors=True)

    def drop_stale_uploads(self) -> None:
        """No accepted job is ever deleted unasked."""
        for job in list(self.jobs.values()):
            if job.state == State.UPLOADING and time.monotonic() > job.touched + STALE_UPLOAD_SECONDS:
                _log.info("Job %s was never uploaded in full, and is dropped", job.id)
                self.remove(job)
