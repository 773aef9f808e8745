"""A real server in a process of its own. Only the standard library, so that Blender's tests can use it too."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BACKEND_PYTHON = os.environ.get("FEWVIEW_TEST_PYTHON", sys.executable)


@contextmanager
def running_server():
    """Yields the process and its connection string."""
    command = BACKEND_PYTHON, "-m", "backend.serve"
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()
