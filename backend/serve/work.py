"""Inside a worker process: runs the jobs that the server names, and reports as it goes."""

import hashlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeAlias

from backend.failures import explain
from backend.serve.store import read_job, write_result
from protocol.codec import decode, encode
from protocol.errors import FewviewError
from protocol.events import Cameras, MeshResult, Notice, Progress, Result, Stage
from protocol.messages import Kind, Part, Work
from protocol.preview import SplatPreview
from protocol.scene import Cloud
from protocol.settings import Device

_KINDS = {Cameras: Kind.CAMERAS, Cloud: Kind.CLOUD, SplatPreview: Kind.PREVIEW}


@dataclass(frozen=True)
class Ready:
    device: str
    device_reason: str
    gpus: int
    """How many on this machine can be used."""


@dataclass(frozen=True)
class Post:
    part: Part
    data: bytes


@dataclass(frozen=True)
class Ended:
    failure: str
    """Empty if the result is in the job's folder."""
    reusable: bool
    """False after a fault, which may have left the process or its GPU in a bad state."""


Word: TypeAlias = Ready | Progress | Notice | Post | Ended


def work(pipe: Connection, slot: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows does not pass that on from the server
    threading.Thread(target=_follow_parent, daemon=True).start()
    import backend.pipeline  # noqa: F401  # slow, so done before the first job rather than in it
    from backend.devices import choose_device, claim_gpu

    gpus = claim_gpu(slot)
    try:
        choice = choose_device(Device.AUTO)
        pipe.send_bytes(encode(Ready(choice.name, choice.reason, gpus)))
        while True:
            for word in _run(Path(os.fsdecode(pipe.recv_bytes()))):
                pipe.send_bytes(encode(word))
    except (EOFError, OSError):
        return


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(folder: Path) -> Iterator[Word]:
    from backend.pipeline import run

    yield Progress(Stage.PREPARE, 0.0)  # from here on, a crash counts against the job
    try:
        for event in run(decode(read_job(folder), Work), previews=True):
            if isinstance(event, Progress | Notice):
                yield event
            elif isinstance(event, Result | MeshResult):
                write_result(folder, encode(event))
            else:
                data = encode(event)
                yield Post(Part(_KINDS[type(event)], len(data), hashlib.sha256(data).hexdigest()), data)
        yield Ended("", reusable=True)
    except Exception as error:
        yield Ended(explain(error), reusable=isinstance(error, FewviewError))
