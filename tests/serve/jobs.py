"""Steps that the server's tests share."""

from dataclasses import replace

import numpy as np
import psutil

from protocol.client import Client, wait
from protocol.codec import encode
from protocol.connection import Connection
from protocol.events import Progress, Stage
from protocol.messages import Job, new_job_id
from protocol.settings import Quality
from tests.scenes import DRAFT, ROOM, photos_of, result_of, views_of

LONG = replace(DRAFT, quality=Quality.HIGH)


def connect(server, **options):
    return Client(Connection.parse(server.text), **options)


def submit(client, settings=DRAFT, views=None):
    job = new_job_id()
    wait(client.submit(job, Job(photos_of(views or views_of(ROOM)), settings), "a room"))
    return job


def until(events, stage):
    """Steps a job's events into that stage, or past it if it was too short to be seen. Returns the rest."""
    order = list(Stage).index
    next(e for e in events if isinstance(e, Progress) and (order(e.stage), e.fraction) > (order(stage), 0))
    return events


def assert_whole(events):
    *_, result = events
    np.testing.assert_equal(vars(result.splats), vars(result_of(ROOM).splats))
    assert encode(result.mesh) == encode(result_of(ROOM).mesh)


def states(client):
    return {each.job: each.state for each in wait(client.jobs())}


def worker_of(server):
    return next(
        child for child in psutil.Process(server.process.pid).children() if "spawn_main" in str(child.cmdline())
    )
