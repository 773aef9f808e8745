"""Answers requests, and hands queued jobs to the workers."""

import logging

from backend.serve.store import Store, StoredJob
from backend.serve.worker import Run, Worker
from protocol import __version__
from protocol.errors import FewviewError
from protocol.events import Progress, Stage
from protocol.messages import (
    About,
    Chunk,
    Describe,
    Forget,
    Listing,
    ListJobs,
    Read,
    Received,
    Request,
    State,
    Status,
    Summary,
    Upload,
)

_log = logging.getLogger(__name__)


class Desk:
    def __init__(self, store: Store, hang_seconds: float) -> None:
        self._store, self._hang_seconds = store, hang_seconds
        self._workers = [Worker(0, hang_seconds)]

    def tend(self) -> None:
        self._store.drop_stale_uploads()
        for worker in self._workers:
            worker.tend()
            queued = (job for job in self._store.jobs.values() if job.state == State.QUEUED)
            if not worker.run and (job := next(queued, None)):
                worker.begin(job)
        if len(self._workers) < self._workers[0].found.gpus:
            self._workers.append(Worker(len(self._workers), self._hang_seconds))

    def stop(self) -> None:
        """Running jobs stay on disk as queued ones."""
        for worker in self._workers:
            worker.stop()

    def answer(self, request: Request) -> Received | Status | Chunk | Listing | About:
        """Raises FewviewError to refuse."""
        if isinstance(request, Describe):
            return About(__version__, self._workers[0].found.device, self._workers[0].found.device_reason)
        job = None if isinstance(request, ListJobs) else self._store.jobs.get(request.job)
        if isinstance(request, ListJobs | Forget):
            if job:
                self._forget(job)
            return Listing([_summary(each) for each in self._store.jobs.values()])
        if isinstance(request, Upload):
            return Received(self._store.receive(request))
        if not job:
            raise FewviewError(f"The server has no job {request.job}. It may have been cancelled, or fetched already.")
        run = worker.run if (worker := self._running(job)) else None
        return Chunk(_read(job, run, request)) if isinstance(request, Read) else _status(job, run)

    def _running(self, job: StoredJob) -> Worker | None:
        return next((worker for worker in self._workers if worker.run and worker.run.job is job), None)

    def _forget(self, job: StoredJob) -> None:
        _log.info("Job %s is %s", job.id, "deleted" if job.state.ended else "cancelled")
        if worker := self._running(job):
            worker.restart()
        self._store.remove(job)


def _summary(job: StoredJob) -> Summary:
    return Summary(job.id, job.label, job.submitted, job.state, job.failure)


def _status(job: StoredJob, run: Run | None) -> Status:
    if run:
        return Status(_summary(job), run.progress, run.notices, [post.part for post in run.newest.values()])
    if job.result:
        return Status(_summary(job), Progress(Stage.DOWNLOAD, 0.0), [], [job.result])
    return Status(_summary(job), Progress(Stage.QUEUE, 0.0), [], [])


def _read(job: StoredJob, run: Run | None, request: Read) -> bytes:
    if request.offset < 0:
        raise FewviewError("An offset cannot be negative.")
    if job.result and job.result.sha256 == request.sha256:
        return job.read_result(request.offset)
    return run.read(request.sha256, request.offset) if run else b""
