"""A real server in a process of its own. It imports nothing of ours, so that Blender's tests can use it too."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).resolve().parents[1]
BACKEND_PYTHON = os.environ.get("FEWVIEW_TEST_PYTHON", sys.executable)


class Server:
    """On loopback. Started again, it has the same port and folder."""

    def __init__(self, folder, options):
        self.folder, self._options, self._port = Path(folder), options, 0
        self.start()

    def start(self, *options):
        command = BACKEND_PYTHON, "-m", "backend.serve", f"--port={self._port}", f"--data={self.folder}"
        self.process = subprocess.Popen(
            [*command, *self._options, *options], cwd=ROOT, stdout=subprocess.PIPE, text=True
        )
        self.text = self.process.stdout.readline().strip()
        self._port = urlsplit(self.text).port

    def kill(self):
        with self.process:
            self.process.kill()

    def stop(self):
        with self.process:
            self.process.terminate()
        return self.process.returncode


@contextmanager
def file_size_limit(size):
    """Stands in for a full disk, in this process and in those that it starts meanwhile."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def running_server(*options):
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder, options)
        try:
            yield server
        finally:
            server.stop()
