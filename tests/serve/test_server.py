"""Jobs through the real client and a real server on loopback, when all goes well."""

import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
import zmq

from protocol.client import Client, JobFailedError, wait
from protocol.connection import Connection
from protocol.errors import FewviewError
from protocol.events import Notice, Progress, Result, Stage
from protocol.messages import Job
from protocol.preview import SplatPreview
from protocol.scene import Cloud
from protocol.settings import Device
from tests.scenes import DRAFT, ROOM, unrelated, views_of
from tests.serve.jobs import LONG, assert_whole, connect, states, submit, until, worker_of
from tests.servers import ROOT, running_server


def test_a_job_equals_the_local_one_and_stays_until_forgotten(server, client):
    assert server.text.startswith("fewview://127.0.0.1:")
    job = submit(client)
    assert_whole(client.follow(job))
    assert_whole(client.follow(job))
    wait(client.forget(job))
    assert job not in states(client)
    assert not list(server.folder.rglob(job))
    with pytest.raises(FewviewError, match="has no job"):
        wait(client.follow(job))


def test_the_device_is_told_without_a_job(client):
    while not (about := wait(client.describe())).device:
        pass
    *_, result = client.follow(submit(client, replace(DRAFT, device=Device.AUTO)))
    assert (about.device, about.device_reason) == (result.report.device, result.report.device_reason)


def test_a_worker_that_cannot_start_is_told_of(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with running_server() as server, connect(server) as client:
        while not (about := wait(client.describe())).device_reason:
            pass
    assert not about.device and "crashed" in about.device_reason


@pytest.mark.parametrize(("trouble", "kept"), [(KeyboardInterrupt, False), (JobFailedError, False), (OSError, True)])
def test_a_job_is_kept_only_if_its_result_may_still_be_wanted(client, trouble, kept):
    with pytest.raises(trouble), client.new_job() as job:
        wait(client.submit(job, Job([], DRAFT)))
        raise trouble
    assert (job in states(client)) == kept


def test_ctrl_c_halfway_through_a_message_still_cancels(server, client):
    with pytest.raises(KeyboardInterrupt), connect(server) as interrupted, interrupted.new_job() as job:
        wait(interrupted.submit(job, Job([], DRAFT)))
        interrupted._link._socket.send(b"1", zmq.SNDMORE)
        raise KeyboardInterrupt
    assert job not in states(client)


def test_an_attached_server_ends_with_its_owner(tmp_path):
    command = sys.executable, "-m", "backend.serve.attached", tmp_path / "jobs"
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        with Client(Connection.parse(process.stdout.readline())) as client:
            assert wait(client.jobs()) == []
        children = psutil.Process(process.pid).children()
        process.stdin.close()
        assert process.wait(30) == 0
    assert all(child.status() == "zombie" for child in psutil.wait_procs(children, 5)[1])
    assert not (tmp_path / "jobs").exists()


def test_a_warning_is_heard_once_whenever_the_client_comes(client):
    job = submit(client, views=[*views_of(ROOM), unrelated(views_of(ROOM, ((10, 30),))[0], 1)])
    for _ in ("while it runs", "after it has ended"):
        [warning] = [event for event in client.follow(job) if isinstance(event, Notice) and event.warning]
        assert "left out" in warning.text


def test_everything_streams_back(client):
    kinds = [type(event) for event in client.follow(submit(client, LONG)) if event]
    assert {Progress, Cloud, SplatPreview} <= set(kinds)
    assert kinds.index(Result) == len(kinds) - 1


def test_clients_share_a_queue_and_jobs_do_not_cross(server, client):
    with connect(server) as other:
        first, second = submit(client, views=views_of()), submit(other, views=views_of()[:2])
        assert len(list(other.follow(second))[-1].views) == 2
    assert states(client)[first] == "done"
    assert len(list(client.follow(first))[-1].views) == 3


def test_a_bad_job_fails_with_its_cause_and_keeps_the_worker_warm(server, client):
    worker = worker_of(server)
    with pytest.raises(JobFailedError, match="only one view"):
        wait(client.follow(submit(client, views=views_of()[:1])))
    assert worker.is_running()


@pytest.mark.parametrize("stage", [Stage.DEPTH, Stage.FIT])
def test_a_cancel_has_ended_the_work_when_it_is_answered(server, client, stage):
    job, worker = submit(client, LONG), worker_of(server)
    until(client.follow(job), stage)
    wait(client.forget(job))
    assert not worker.is_running()
    assert_whole(client.follow(submit(client)))
