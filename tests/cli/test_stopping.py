"""Ctrl-C in each stage of a job from photos."""

import signal
import subprocess
import sys

import pytest
from PIL import Image

from backend.files.folder import write_result
from protocol.events import Stage
from tests.cameras.shoot import usual_shots
from tests.files.test_folder import contents
from tests.scenes import result_of

# The mesh is built during the fit, so this one has to be held up to be caught in its own stage.
SLOW_MESH = """
import time, backend.cli.main, backend.surface.stage
backend.surface.stage.bake = lambda *_: time.sleep(600)
backend.cli.main.main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="a console's Ctrl-C would reach the test too")
@pytest.mark.parametrize("stage", [Stage.PREPARE, Stage.CAMERAS, Stage.DEPTH, Stage.FIT, Stage.SURFACE])
def test_one_message_and_the_earlier_result_is_unchanged(tmp_path, stage):
    for number, image in enumerate(usual_shots()[1]):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    write_result(tmp_path / "out", result_of())
    before = contents(tmp_path)
    command = sys.executable, "-c", SLOW_MESH, "reconstruct", tmp_path, "--out", tmp_path / "out", "--quality=draft"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.strip() == stage.label)
        process.send_signal(signal.SIGTERM if stage == Stage.DEPTH else signal.SIGINT)
        said = process.stderr.read().splitlines()
    assert [line for line in said if not line.startswith(("Using", *(each.label for each in Stage)))] == [
        "Stopped. Any earlier result is unchanged."
    ]
    assert process.returncode == 130
    assert contents(tmp_path) == before
