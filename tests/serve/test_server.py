"""The real client against a real server on loopback."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from protocol import client
from protocol.client import RemoteJob
from protocol.connection import Connection
from protocol.errors import FewviewError
from protocol.events import Progress, Result, SplatPreview, Stage
from protocol.scene import Cloud, Mesh
from protocol.settings import Quality
from tests.scenes import DRAFT, ROOM, result_of, views_of
from tests.servers import running_server

LONG = replace(DRAFT, quality=Quality.HIGH)


@pytest.fixture(scope="module")
def server():
    with running_server() as (process, text):
        yield process, Connection.parse(text)


def run(connection, views, settings=DRAFT):
    with RemoteJob(connection) as job:
        job.submit(views, settings)
        return list(job)


def until_fitting(job):
    job.submit(views_of(ROOM), LONG)
    next(event for event in job if isinstance(event, Progress) and event.stage == Stage.FIT)


def test_a_job_streams_back_and_equals_the_local_one(server):
    assert server[1].host == "127.0.0.1"
    events = run(server[1], views_of(ROOM))
    assert {Progress, Cloud, Mesh, SplatPreview, Result} <= set(map(type, events))
    np.testing.assert_equal(vars(events[-1].splats), vars(result_of(ROOM).splats))


def test_jobs_queue_and_do_not_cross(server):
    with RemoteJob(server[1]) as first, RemoteJob(server[1]) as second:
        first.submit(views_of(), DRAFT)
        second.submit(views_of()[:2], DRAFT)
        last = {}
        while not (first.finished and second.finished):
            last |= {job: event for job in (first, second) if (event := job.poll(0.01))}
    assert (len(last[first].views), len(last[second].views)) == (3, 2)


def test_a_bad_job_fails_with_its_cause(server):
    with pytest.raises(FewviewError, match="only one view"):
        run(server[1], views_of()[:1])


def test_the_next_job_runs_after_a_cancel(server):
    with RemoteJob(server[1]) as job:
        until_fitting(job)
    assert isinstance(run(server[1], views_of())[-1], Result)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker in /proc")
def test_a_dead_worker_fails_its_job_only(server):
    def is_worker(process):
        try:
            return (
                f"PPid:\t{server[0].pid}\n" in (process / "status").read_text()
                and b"spawn_main" in (process / "cmdline").read_bytes()
            )
        except OSError:
            return False

    with RemoteJob(server[1]) as job:
        until_fitting(job)
        os.kill(int(next(filter(is_worker, Path("/proc").glob("[0-9]*"))).name), signal.SIGKILL)
        with pytest.raises(FewviewError, match="worker died"):
            list(job)
    assert isinstance(run(server[1], views_of())[-1], Result)


@pytest.mark.parametrize("key", ["client_secret", "server_key"])
def test_a_wrong_key_gets_nothing(server, key, monkeypatch):
    monkeypatch.setattr(client, "PATIENCE_SECONDS", 1)
    with pytest.raises(FewviewError, match="accepts this connection string"):
        run(replace(server[1], **{key: bytes(range(32))}), views_of())


def test_another_protocol_version_is_named(server, monkeypatch):
    monkeypatch.setattr(client, "VERSION", b"99")
    with pytest.raises(FewviewError, match="protocol 1 and this client 99"):
        run(server[1], views_of())


def test_a_dead_server_is_noticed():
    with running_server() as (process, text), RemoteJob(Connection.parse(text)) as job:
        job.submit(views_of(ROOM), LONG)
        next(event for event in job if isinstance(event, Progress) and event.stage == Stage.DEPTH)
        process.kill()
        with pytest.raises(FewviewError, match="stopped answering"):
            list(job)
