"""Runs captures on Dask, which does the scheduling and repeats the tasks of lost workers.

Views go out and results come back as encoded bytes, so workers need no shared disk.
"""

import hashlib
import logging
import signal
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from enum import StrEnum

import dask
from distributed import Client, Future, KilledWorker, LocalCluster, get_worker, wait

from backend.batch.captures import Capture
from backend.failures import explain
from backend.files.folder import check_destination, holds_result_of, write_result
from backend.inputs.reading import read_inputs
from backend.signals import handled_by
from protocol import __version__
from protocol.codec import decode, encode
from protocol.errors import FewviewError
from protocol.events import Result
from protocol.messages import Job, Refused
from protocol.settings import Device, Settings

_DASK_VARIABLES = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"


class Ending(StrEnum):
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True)
class Outcome:
    capture: Capture
    ending: Ending
    detail: str


def run_batch(captures: list[Capture], settings: Settings, scheduler: str | None) -> Iterator[Outcome]:
    """Yields each capture's outcome as it becomes known."""
    waiting, running, client = list(captures), dict[Future, tuple[Capture, str]](), None
    with ExitStack() as stack:
        while waiting or running:
            # One spare for each worker keeps them all busy, without every capture in memory at once.
            if waiting and len(running) < 2 * max(len(client.nthreads()) if client else 0, 1):
                if isinstance(work := _prepared(capture := waiting.pop(0), settings), Outcome):
                    yield work
                else:
                    client = client or stack.enter_context(_client(scheduler, settings))
                    running[client.submit(_reconstruct, work[0], __version__, pure=False)] = capture, work[1]
                continue
            with suppress(TimeoutError, CancelledError):  # look again soon: workers may have joined
                wait(list(running), timeout=2, return_when="FIRST_COMPLETED")
            for future in [future for future in running if future.done()]:
                yield _collect(future, *running.pop(future))


def _prepared(capture: Capture, settings: Settings) -> tuple[bytes, str] | Outcome:
    """The encoded job and its fingerprint, which is the same for any device. Or how the capture ends without one."""
    try:
        photos = read_inputs([capture.source])
        fingerprint = hashlib.sha256(encode(Job(photos, replace(settings, device=Device.AUTO)))).hexdigest()
        if holds_result_of(capture.out, fingerprint):
            return Outcome(capture, Ending.SKIPPED, "finished earlier")
        check_destination(capture.out)
        return encode(Job(photos, settings)), fingerprint
    except Exception as error:
        return Outcome(capture, Ending.FAILED, explain(error))


@contextmanager
def _client(scheduler: str | None, settings: Settings) -> Iterator[Client]:
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
        try:
            client = Client(scheduler, timeout=15) if scheduler else _local_client(settings)
        except (OSError, ValueError) as error:
            raise FewviewError(f"The Dask scheduler cannot be reached: {error}") from None
        with client, nullcontext() if scheduler else client.cluster:
            yield client


def _local_client(settings: Settings) -> Client:
    """One worker for each GPU, or one for all cores. With TLS, or any local user could run code on it."""
    from backend.devices import claim_gpu

    workers = 1 if settings.device == Device.CPU else max(claim_gpu(0), 1)
    # Dask would hold torch to one thread, and have malloc give memory back at once, which slows a job by half.
    undone = {f"distributed.nanny.pre-spawn-environ.{name}": None for name in _DASK_VARIABLES}
    with dask.config.set(undone), handled_by(signal.SIG_IGN, (signal.SIGINT,)):  # workers inherit that, and end with us
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            security=True,
            dashboard_address=None,
            memory_limit=0,
            silence_logs=logging.ERROR,
        )
    return Client(cluster)


def _collect(future: Future, capture: Capture, fingerprint: str) -> Outcome:
    try:
        result = decode(future.result(), Result | Refused)
        if isinstance(result, Refused):
            return Outcome(capture, Ending.FAILED, result.reason)
        write_result(capture.out, result, fingerprint)
    except KilledWorker:
        return Outcome(capture, Ending.FAILED, "Its workers died again and again, most likely for lack of memory.")
    except CancelledError:
        raise FewviewError("The Dask scheduler was lost. Run the batch again: finished captures are skipped.") from None
    except Exception as error:
        return Outcome(capture, Ending.FAILED, explain(error))
    finally:
        future.release()
    took = f"{sum(result.report.stage_seconds.values()):.1f} s on the {result.report.device}."
    return Outcome(capture, Ending.DONE, " ".join([took, *result.report.warnings]))


def _reconstruct(data: bytes, version: str) -> bytes:
    """Runs on a worker."""
    from backend.devices import claim_gpu
    from backend.pipeline import reconstruct

    try:
        if version != __version__:
            raise FewviewError(f"A worker has Fewview {__version__}, and this machine {version}. Install the same.")
        name = get_worker().name  # a local cluster numbers its workers
        claim_gpu(name if isinstance(name, int) else 0)
        job = decode(data, Job)
        return encode(next(event for event in reconstruct(job.photos, job.settings) if isinstance(event, Result)))
    except Exception as error:
        return encode(Refused(explain(error)))
