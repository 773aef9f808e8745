"""Jobs on disk. A job's state is which files its folder holds, and each change is one rename.

about.json      the format's version, the job's name and when it came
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
from pathlib import Path

from protocol.errors import FewviewError
from protocol.messages import CHUNK_BYTES, MAX_JOB_BYTES, MAX_NAME_LENGTH, Kind, Part, State, Upload

FORMAT = 1
MAX_UNFINISHED, MAX_STORED = 64, 256
RESULT_ALLOWANCE = 2**29
"""Set aside for each unfinished job, so that accepted jobs cannot overrun the disk limit."""
STALE_UPLOAD_SECONDS = 300

_log = logging.getLogger(__name__)


def write_whole(path: Path, data: bytes) -> None:
    """The file appears complete and only the user can read it, or it does not appear."""
    partial = path.with_name(f".{path.name}.partial")
    with os.fdopen(
        os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0), 0o600), "wb"
    ) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read_job(folder: Path) -> bytes:
    return (folder / "job").read_bytes()


def write_result(folder: Path, data: bytes) -> None:
    write_whole(folder / f"result-{hashlib.sha256(data).hexdigest()}", data)


class StoredJob:
    def __init__(self, folder: Path) -> None:
        about = json.loads((folder / "about.json").read_bytes())
        if about["format"] != FORMAT:
            raise ValueError("it is from a later release")
        self.folder, self.id = folder, folder.name
        self.name, self.submitted, self.total = str(about["name"]), float(about["submitted"]), int(about["total"])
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
        if self.ended:
            for path in (self.folder / "job", *self.folder.glob(".*.partial")):
                path.unlink(missing_ok=True)

    @property
    def ended(self) -> bool:
        return self.state in (State.DONE, State.FAILED)

    @property
    def disk_bytes(self) -> int:
        return self.result.size if self.result else 0 if self.ended else self.total + RESULT_ALLOWANCE

    def append(self, request: Upload) -> int:
        """Takes the chunk if it is the next one. Returns how much is there."""
        if request.total != self.total or request.offset + len(request.data) > self.total:
            raise FewviewError(f"The upload does not fit job {self.id}. Start it again under a new id.")
        if self.state != State.UPLOADING:
            return self.total
        if request.offset == self.received:
            size = self.received + len(request.data)
            with (self.folder / "job.part").open("ab") as file:
                file.truncate(self.received)  # what a restart or a failed write left over
                file.write(request.data)
                if size == self.total:
                    file.flush()
                    os.fsync(file.fileno())
            if size == self.total:
                (self.folder / "job.part").replace(self.folder / "job")
                self.state = State.QUEUED
                _log.info("Job %s (%r, %.1f MB) is queued", self.id, self.name, size / 1e6)
            self.received, self.touched = size, time.monotonic()
        return self.received

    def end(self, failure: str) -> None:
        """A result on disk counts for more than a failure after it."""
        self.refresh()
        if not self.ended:
            self.state, self.failure = State.FAILED, failure
            try:
                write_whole(self.folder / "failure", failure.encode(errors="replace"))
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
        found = []
        for job_folder in folder.iterdir():
            try:
                found.append(StoredJob(job_folder))
            except (OSError, ValueError, KeyError, TypeError) as error:
                _log.warning("%s is not a job that can be read, and is left alone: %s", job_folder, error)
        self.jobs = {job.id: job for job in sorted(found, key=lambda job: job.submitted)}
        """Oldest first."""

    def admit(self, request: Upload) -> StoredJob:
        if not 0 < request.total <= MAX_JOB_BYTES:
            raise FewviewError(f"A job may hold up to {MAX_JOB_BYTES >> 20} MB. Send fewer or smaller views.")
        if len(request.name) > MAX_NAME_LENGTH:
            raise FewviewError(f"A job's name may have up to {MAX_NAME_LENGTH} characters.")
        if sum(not job.ended for job in self.jobs.values()) >= MAX_UNFINISHED:
            raise FewviewError(f"The server's queue is full, with {MAX_UNFINISHED} jobs. Try again when one has ended.")
        needed = sum(job.disk_bytes for job in self.jobs.values()) + request.total + RESULT_ALLOWANCE
        if len(self.jobs) >= MAX_STORED or needed > self._disk_limit:
            raise FewviewError('The server has no room for another job. See "fewview jobs", and fetch or forget some.')
        folder = self._folder / request.job
        folder.mkdir(exist_ok=True)
        about = {"format": FORMAT, "name": request.name, "submitted": time.time(), "total": request.total}
        write_whole(folder / "about.json", json.dumps(about).encode())
        self.jobs[request.job] = job = StoredJob(folder)
        return job

    def remove(self, job: StoredJob) -> None:
        del self.jobs[job.id]
        shutil.rmtree(job.folder, ignore_errors=True)

    def drop_stale_uploads(self) -> None:
        """The only thing that is ever deleted unasked."""
        for job in list(self.jobs.values()):
            if job.state == State.UPLOADING and time.monotonic() > job.touched + STALE_UPLOAD_SECONDS:
                _log.info("Job %s was never uploaded in full, and is dropped", job.id)
                self.remove(job)
