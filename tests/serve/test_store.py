"""What the server holds: jobs on disk, and previews in memory."""

import hashlib
from types import SimpleNamespace

import pytest

from backend.serve import desk, store
from backend.serve.store import Store
from backend.serve.work import Post, Ready
from backend.serve.worker import Run
from protocol.errors import FewviewError
from protocol.messages import Kind, Label, Part, Upload, new_job_id
from tests.servers import file_size_limit

JOB = "0" * 16


def upload(offset, data, job=JOB):
    return Upload(job, Label("写真", posed=True), 6, offset, data)


def test_repeated_and_early_chunks_do_no_harm(tmp_path):
    jobs = Store(tmp_path, 2**40)
    chunks = (0, b"ab"), (0, b"ab"), (4, b"ef"), (2, b"cd"), (4, b"ef"), (4, b"ef")
    assert [jobs.receive(upload(*chunk)) for chunk in chunks] == [2, 2, 2, 4, 6, 6]
    assert store.read_job(tmp_path / JOB) == b"abcdef"


def test_the_queue_is_bounded_and_only_stale_uploads_are_dropped(tmp_path, monkeypatch):
    jobs = Store(tmp_path, 2**40)
    jobs.receive(upload(0, b"abcdef"))
    with pytest.raises(FewviewError, match="queue is full"):
        for _ in range(store.MAX_UNFINISHED):
            jobs.receive(upload(0, b"", new_job_id()))
    monkeypatch.setattr(store, "STALE_UPLOAD_SECONDS", -1)
    jobs.drop_stale_uploads()
    assert list(jobs.jobs) == [path.name for path in tmp_path.iterdir()] == [JOB]


def test_a_result_written_just_before_a_crash_counts(tmp_path):
    Store(tmp_path, 2**40).receive(upload(0, b"abcdef"))
    store.write_result(tmp_path / JOB, b"the result")
    job = Store(tmp_path, 2**40).jobs[JOB]
    assert (job.read_result(4), job.label) == (b"result", Label("写真", posed=True))


@pytest.mark.parametrize("room", [10, 1000])
def test_a_job_that_the_disk_cannot_hold_is_refused_and_leaves_nothing(tmp_path, room):
    jobs = Store(tmp_path, 2**40)
    with pytest.raises(FewviewError, match="server cannot store the job: File too large"), file_size_limit(room):
        jobs.receive(Upload(JOB, Label(), 5000, 0, bytes(5000)))
    assert not jobs.jobs and not list(tmp_path.iterdir())


def test_a_result_that_the_disk_cannot_hold_leaves_no_part_of_itself(tmp_path):
    with pytest.raises(FewviewError, match="server cannot store the result"), file_size_limit(1000):
        store.write_result(tmp_path, bytes(5000))
    assert not list(tmp_path.iterdir())


def test_a_job_of_a_later_format_is_left_alone(tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job" / "about.json").write_text('{"format": 2}')
    assert not Store(tmp_path, 2**40).jobs
    assert (tmp_path / "job" / "about.json").exists()


def test_only_the_newest_preview_and_the_one_being_read_are_kept():
    run, digests = Run(None), []
    for data in (b"first", b"second", b"third"):
        digests.append(hashlib.sha256(data).hexdigest())
        run.newest[Kind.PREVIEW] = Post(Part(Kind.PREVIEW, len(data), digests[-1]), data)
        assert run.read(digests[0], 1) == b"irst"
    assert [run.read(digest, 0) for digest in digests] == [b"first", b"", b"third"]


def test_each_gpu_gets_a_worker(tmp_path, monkeypatch):
    slots, worker = [], SimpleNamespace(found=Ready("GPU", "", gpus=3), run=None, tend=lambda: None)
    monkeypatch.setattr(desk, "Worker", lambda slot, _: slots.append(slot) or worker)
    front = desk.Desk(Store(tmp_path, 2**40), 60)
    for _ in range(5):
        front.tend()
    assert slots == [0, 1, 2]
