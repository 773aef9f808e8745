import shutil

import numpy as np
import pytest

from backend.demo.scene import STILL_LIFE
from backend.files.folder import read_evidence
from backend.inputs.reading import read_inputs
from backend.pipeline import run
from backend.serve.store import Store, read_job
from protocol.codec import decode
from protocol.events import Result
from protocol.messages import Remesh, State, Work
from protocol.settings import Settings
from tests.scenes import PIXEL, distance_to
from tests.stored import VERSIONS

pytestmark = pytest.mark.parametrize("stored", VERSIONS, ids=lambda folder: folder.name)


def is_the_still_life(mesh):
    return np.median(distance_to(STILL_LIFE, mesh.origin + mesh.positions)) < 3 * PIXEL


def test_a_result_folder_is_meshed_again_and_read_as_a_posed_set(stored):
    evidence, quality = read_evidence(stored / "result")
    *_, last = run(Remesh(evidence, Settings(quality=quality)))
    assert is_the_still_life(last.mesh)
    assert [photo.camera.width for photo in read_inputs([stored / "result"])] == [80, 80]


def test_a_servers_waiting_job_runs_and_its_finished_one_is_read(stored, tmp_path):
    waiting, done = Store(shutil.copytree(stored / "jobs", tmp_path / "jobs"), 10**10).jobs.values()
    assert [(job.label.name, job.state) for job in (waiting, done)] == [("waiting", State.QUEUED), ("done", State.DONE)]
    *_, result = run(decode(read_job(waiting.folder), Work))
    assert is_the_still_life(result.mesh)
    result = decode(next(done.folder.glob("result-*")).read_bytes(), Result)
    assert (len(result.splats.positions), len(result.mesh.faces)) == (20, 99)
