"""A warm process that runs one job at a time, so that a crash or a cancel costs the server nothing."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from multiprocessing.connection import Connection
from queue import SimpleQueue

from backend.failures import explain
from backend.serve.jobs import HeldJob, Post
from protocol.codec import decode, encode
from protocol.events import Progress, Result, SplatPreview
from protocol.messages import Job

_log = logging.getLogger(__name__)

_Outcome = Post | str
"""An event, or the job's end: the reason why it failed, or "" after its result."""


class Worker:
    """The server's side. Threads do the piping, so the server keeps answering while a large job goes through."""

    def __init__(self) -> None:
        self.job: HeldJob | None = None
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # CUDA and threads do not survive a fork
        ours, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs,), name="fewview-worker", daemon=True)
        self._process.start()
        theirs.close()
        self._inbox, self._outbox = SimpleQueue[bytearray | None](), SimpleQueue[_Outcome]()
        threading.Thread(target=_relay, args=(ours, self._inbox, self._outbox), daemon=True).start()

    def run(self, job: HeldJob) -> None:
        if not self._process.is_alive():
            self.restart()
        _log.info("Starting a job of %.1f MB", job.total / 1e6)
        self.job = job
        self._inbox.put(job.data)
        job.data = bytearray()

    def collect(self) -> None:
        """Hands the job whatever has come back."""
        while self.job and not self._outbox.empty():
            outcome = self._outbox.get()
            if isinstance(outcome, Post):
                self.job.post(outcome)
                continue
            _log.info("The job %s", f"failed: {outcome}" if outcome else "is done")
            self.job.failure, self.job = outcome, None
            if outcome == _DIED:
                self.restart()

    def restart(self) -> None:
        self.stop()
        self._start()

    def stop(self) -> None:
        self.job = None
        self._inbox.put(None)
        self._process.kill()
        self._process.join()


_DIED = "The server's worker died, most likely for lack of memory. Try a lower quality or fewer views."


def _relay(pipe: Connection, inbox: SimpleQueue[bytearray | None], outbox: SimpleQueue[_Outcome]) -> None:
    with pipe:
        try:
            while data := inbox.get():
                pipe.send_bytes(data)
                del data
                while isinstance(outcome := pipe.recv(), Post):
                    outbox.put(outcome)
                outbox.put(outcome)
        except (EOFError, OSError):
            outbox.put(_DIED)


def _work(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then stops us
    threading.Thread(target=_follow_parent, daemon=True).start()
    import backend.pipeline  # noqa: F401  # slow, so done before the first job rather than in it

    try:
        while True:
            for outcome in _outcomes(pipe.recv_bytes()):
                pipe.send(outcome)
    except (EOFError, OSError):
        return


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _outcomes(data: bytes) -> Iterator[_Outcome]:
    from backend.pipeline import reconstruct

    try:
        job = decode(data, Job)
        for event in reconstruct(job.views, job.settings, previews=True):
            if isinstance(event, Progress):
                yield Post(encode(event), event.stage)
            else:
                yield Post(encode(event), "splats" if isinstance(event, SplatPreview | Result) else "")
        yield ""
    except Exception as error:
        yield explain(error)
