"""`fewview batch` on a local cluster, and on a scheduler with two workers, all on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest
from distributed import Client

from backend.batch.captures import find_captures
from protocol.errors import FewviewError
from tests.cli.test_commands import FEWVIEW, fewview
from tests.scenes import save, views_of


def table(output):
    return {line.split()[0]: line.split()[1] for line in output.splitlines() if line.lstrip().startswith("shot")}


def test_a_bad_capture_fails_alone_and_finished_ones_are_skipped_until_they_change(tmp_path):
    save(views_of(), tmp_path / "in" / "shot_good")
    save([views_of()[0]] * 2, tmp_path / "in" / "shot_still")
    (tmp_path / "in" / "shot_empty").mkdir()
    command = "batch", tmp_path / "in", "--out", tmp_path / "out", "--quality=draft"
    first = fewview(*command)
    assert (first.returncode, "Traceback" in first.stderr) == (1, False)
    assert table(first.stdout) == {"shot_empty": "failed", "shot_good": "done", "shot_still": "failed"}
    assert "same place" in first.stdout

    command = "batch", tmp_path / "in" / "shot_good", *command[2:]
    again = fewview(*command)
    assert (again.returncode, table(again.stdout)) == (0, {"shot_good": "skipped"})
    save(views_of()[:2], tmp_path / "in" / "shot_good")
    assert table(fewview(*command).stdout) == {"shot_good": "done"}


def test_results_never_collide(tmp_path):
    with pytest.raises(FewviewError, match="collide"):
        find_captures([tmp_path / "a" / "shot", tmp_path / "b" / "Shot"], tmp_path / "out")


def test_a_batch_completes_when_one_of_two_workers_is_killed(tmp_path):
    names = [f"shot{number}" for number in range(4)]
    for number, name in enumerate(names):
        save(views_of()[: 2 + number % 2], tmp_path / "in" / name)

    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.kill)
            return process

        common = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
        common += (f"--scheduler-file={tmp_path / 'scheduler.json'}",)
        start(sys.executable, "-m", "dask", "scheduler", "--port=0", *common)
        watcher = stack.enter_context(Client(scheduler_file=tmp_path / "scheduler.json", timeout=60))
        for _ in range(2):
            start(sys.executable, "-m", "dask", "worker", "--nthreads=1", "--no-nanny", *common)
        watcher.wait_for_workers(2, timeout=60)
        options = "--out=out", "--quality=draft", f"--scheduler={watcher.scheduler.address}"
        batch = start(*FEWVIEW, "batch", "in", *options, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
        while not (busy := [address for address, tasks in watcher.processing().items() if tasks]):
            assert batch.poll() is None
            time.sleep(0.05)
        psutil.Process(watcher.run(os.getpid, workers=busy[:1])[busy[0]]).kill()
        assert table(batch.communicate(timeout=300)[0]) == dict.fromkeys(names, "done")
        assert (batch.returncode, len(watcher.nthreads())) == (0, 1)
    counts = [json.loads((tmp_path / "out" / name / "report.json").read_text())["counts"] for name in names]
    assert [each["views"] for each in counts] == [2, 3, 2, 3]
