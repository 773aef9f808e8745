"""The worker, the server and the client are each killed mid-job and mid-transfer.

Every accepted job must end in a whole result or a stated failure.
"""

import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from backend.serve.options import Options
from backend.serve.server import serve
from protocol import client as client_module
from protocol.client import JobFailedError, wait
from protocol.errors import FewviewError
from protocol.events import Notice, Stage
from protocol.messages import Job, new_job_id
from tests.scenes import DRAFT, ROOM, photos_of, views_of
from tests.serve.jobs import LONG, assert_whole, connect, states, submit, until, worker_of
from tests.servers import ROOT, file_size_limit, running_server


@pytest.mark.parametrize(("number", "cause"), [(signal.SIGKILL, "lack of memory"), (signal.SIGTERM, "crashed")])
def test_worker_killed_mid_job(server, client, number, cause):
    doomed, following = submit(client, LONG), submit(client)
    events = until(client.follow(doomed), Stage.FIT)
    worker_of(server).send_signal(number)
    with pytest.raises(JobFailedError, match=cause):
        wait(events)
    assert_whole(client.follow(following))


def test_worker_killed_mid_transfer(server, client):
    events = until(client.follow(submit(client)), Stage.DOWNLOAD)
    worker_of(server).kill()
    assert_whole(events)
    assert_whole(client.follow(submit(client)))


def test_worker_hangs():
    with running_server("--hang-limit=6") as server, connect(server) as client:
        events = until(client.follow(submit(client, LONG)), Stage.DEPTH)
        worker_of(server).suspend()
        with pytest.raises(JobFailedError, match="hung"):
            wait(events)
        assert_whole(client.follow(submit(client)))


@pytest.mark.parametrize("stage", [Stage.DEPTH, Stage.DOWNLOAD])
def test_server_killed_mid_job_or_mid_download(server, client, stage):
    text, events = server.text, client.follow(submit(client))
    worker = worker_of(server)
    until(events, stage)
    server.kill()
    assert any(isinstance(event, Notice) and "not answering" in event.text for event in events)
    server.start()
    assert server.text == text
    assert_whole(events)
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE


def test_server_killed_mid_upload(server, client, monkeypatch):
    monkeypatch.setattr(client_module, "CHUNK_BYTES", 10_000)
    job = new_job_id()
    upload = client.submit(job, Job(photos_of(views_of(ROOM)), DRAFT))
    while not any(path.stat().st_size for path in server.folder.rglob(f"{job}/job.part")):
        next(upload)
    server.kill()
    server.start()
    wait(upload)
    assert_whole(client.follow(job))


def test_sigterm_stops_cleanly_and_nothing_is_lost(server, client):
    done, failed = submit(client), submit(client, views=views_of()[:1])
    running, queued = submit(client), submit(client)
    until(client.follow(running), Stage.DEPTH)
    worker = worker_of(server)
    assert server.stop() == 0
    assert not worker.is_running()
    server.start()
    with connect(server) as returning:
        assert (states(returning)[done], states(returning)[failed]) == ("done", "failed")
        for job in (done, running, queued):
            assert_whole(returning.follow(job))


def test_a_server_that_stays_away_is_given_up():
    with running_server() as server, connect(server, patience=1) as client:
        job = submit(client)
        server.kill()
        with pytest.raises(FewviewError, match="stopped answering"):
            wait(client.follow(job))


DYING_CLIENT = """
import os, signal, sys
from protocol import client
from protocol.connection import Connection
from tests.serve.jobs import *

text, job, stage = sys.argv[1:]
client.CHUNK_BYTES = 10_000
with Client(Connection.parse(text)) as doomed:
    upload = doomed.submit(job, Job(photos_of(views_of(ROOM)), DRAFT))
    if stage == "upload":
        while job not in states(doomed):
            next(upload)
    else:
        wait(upload)
        until(doomed.follow(job), stage)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("stage", ["upload", Stage.DEPTH, Stage.DOWNLOAD])
def test_client_killed(server, client, stage):
    job = new_job_id()
    dying = subprocess.run([sys.executable, "-c", DYING_CLIENT, server.text, job, stage], cwd=ROOT)
    assert dying.returncode == -signal.SIGKILL
    if stage == "upload":  # never accepted, but another client can finish it
        assert states(client)[job] == "uploading"
        wait(client.submit(job, Job(photos_of(views_of(ROOM)), DRAFT)))
    assert_whole(client.follow(job))


def test_a_result_that_the_client_cannot_write_stays_on_the_server(server, client, tmp_path):
    wait(client.follow(job := submit(client)))
    command = sys.executable, "-m", "backend", "fetch", job, "--out", tmp_path, "--server", server.text
    with file_size_limit(300_000):
        [message] = subprocess.run(command, cwd=ROOT, stderr=subprocess.PIPE, text=True).stderr.splitlines()[1:]
    assert "cannot be written" in message and f"fewview fetch {job}" in message
    assert not list(tmp_path.iterdir())
    assert_whole(client.follow(job))


def test_ctrl_c_while_the_worker_starts_does_not_reach_it(tmp_path):
    command = sys.executable, "-m", "backend.serve", "--port=0", f"--data={tmp_path}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as process:
        process.stdout.readline()
        for child in psutil.Process(process.pid).children():  # a terminal sends it to all, in any order
            child.send_signal(signal.SIGINT)
        time.sleep(0.5)
        assert worker_of(SimpleNamespace(process=process)).status() != psutil.STATUS_ZOMBIE
        process.terminate()
        assert ["Stopping" in line for line in process.stderr] == [False, True]


def test_a_data_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FewviewError, match=r"cannot keep its data in .*data"):
        serve(Options(tmp_path / "file" / "data", port=0), print)


def test_a_damaged_result_is_refused(server, client):
    job = submit(client)
    wait(client.follow(job))
    with next(server.folder.rglob(f"{job}/result-*")).open("r+b") as file:
        file.seek(100_000)
        file.write(b"bit rot")
    with pytest.raises(FewviewError, match="checksum"):
        wait(client.follow(job))
