"""The server's hold on one warm worker process. A crash, a hang or a cancel costs that process and no more."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from queue import SimpleQueue

from backend.serve.store import StoredJob
from backend.serve.work import Ended, Post, Ready, Word, work
from backend.signals import handled_by
from protocol.codec import decode
from protocol.events import Notice, Progress, Stage
from protocol.messages import CHUNK_BYTES, Kind, State

_MAX_TEXT = 500

_log = logging.getLogger(__name__)


@dataclass
class Run:
    """What a running job has shown so far. It does not grow, however slowly it is read."""

    job: StoredJob
    progress: Progress = field(default_factory=lambda: Progress(Stage.QUEUE, 0.0))
    notices: list[Notice] = field(default_factory=list)
    newest: dict[Kind, Post] = field(default_factory=dict)
    _being_read: Post | None = None
    """This preview is kept although newer ones come, or a slow link would never finish any."""

    def read(self, sha256: str, offset: int) -> bytes:
        for post in (*self.newest.values(), self._being_read):
            if post and post.part.sha256 == sha256:
                if post.part.kind == Kind.PREVIEW:
                    self._being_read = post
                return post.data[offset : offset + CHUNK_BYTES]
        return b""


class Worker:
    def __init__(self, slot: int, hang_seconds: float) -> None:
        self.slot, self._hang_seconds = slot, hang_seconds
        self.run: Run | None = None
        self.found = Ready("", "", 0)
        """What the last process to start has said of its device."""
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # CUDA and threads do not survive a fork
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=work, args=(theirs, self.slot), name="fewview-worker", daemon=True)
        # Ctrl-C is for the server, which then stops the worker. Inherited, this covers the worker's start too.
        with handled_by(signal.SIG_IGN, (signal.SIGINT,)):
            self._process.start()
        theirs.close()
        self._words, self._ready = SimpleQueue[Word | None](), False
        threading.Thread(target=_listen, args=(self._pipe, self._words), daemon=True).start()

    def begin(self, job: StoredJob) -> None:
        if not self._process.is_alive():
            self.restart()
        _log.info("Job %s starts on worker %d", job.id, self.slot)
        job.state, self.run, self._heard = State.RUNNING, Run(job), time.monotonic()
        with suppress(OSError):  # `tend` finds out that the worker has died
            self._pipe.send_bytes(os.fsencode(job.folder))

    def tend(self) -> None:
        """Takes in what the worker has said, and ends its job if it has died or hangs."""
        while not self._words.empty():
            self._heard = time.monotonic()
            self._hear(self._words.get())
        # Starting up can mean compiling kernels for a GPU.
        limit = self._hang_seconds if self._ready else max(self._hang_seconds, 1800)
        if self.run and time.monotonic() > self._heard + limit:
            self._end(f"The job hung: it made no progress for {limit:g} seconds.", reusable=False)

    def _hear(self, word: Word | None) -> None:
        if isinstance(word, Ready):
            _log.info("Worker %d (process %s) is ready on the %s", self.slot, self._process.pid, word.device)
            self._ready, self.found = True, word
        elif not self.run:
            if word is None and not self._ready:
                self._process.join(1)
                self.found = Ready("", _death(self._process.exitcode), 0)
        elif word is None and self._ready and self.run.progress.stage == Stage.QUEUE:  # it died before it began
            self.run.job.state = State.QUEUED
            self.restart()
        elif word is None:
            self._process.join(1)
            self._end(_death(self._process.exitcode), reusable=False)
        elif isinstance(word, Ended):
            self._end(word.failure, word.reusable)
        elif isinstance(word, Progress):
            self.run.progress = word
        elif isinstance(word, Notice):
            self.run.notices.append(replace(word, text=word.text[:_MAX_TEXT]))
        else:
            self.run.newest[word.part.kind] = word

    def _end(self, failure: str, reusable: bool) -> None:
        assert self.run is not None
        job, self.run = self.run.job, None
        if not reusable:
            self.restart()
        job.end(failure[:_MAX_TEXT])

    def restart(self) -> None:
        self.stop()
        self._start()

    def stop(self) -> None:
        self.run = None
        self._process.kill()
        self._process.join(5)


def _listen(pipe: Connection, words: SimpleQueue[Word | None]) -> None:
    """On a thread, so that the server goes on answering if the worker stops halfway through a word."""
    try:
        while True:
            words.put(decode(pipe.recv_bytes(), Word))
    except (EOFError, OSError):
        words.put(None)


def _death(exit_code: int | None) -> str:
    if exit_code == -9:
        return "The server's worker was killed, most likely for lack of memory. Try a lower quality or fewer views."
    return f"The server's worker crashed, with exit code {exit_code}. The server's log may say why."
