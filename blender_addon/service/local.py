"""The backend on this computer. It is started when first needed, and again after it has died."""

import os
import shutil
import subprocess
import tempfile
import uuid
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import bpy

from .. import processes
from ..preferences import preferences, user_folder
from ..protocol.connection import Connection
from ..protocol.errors import FewviewError
from ..steps import in_thread
from . import environment

_PARTING_SECONDS = 3


class Server:
    """It follows its standard input, so it ends with Blender even if Blender crashes."""

    def __init__(self, python: list[str], restart: bool) -> None:
        self.python, self.stopped, self._log = python, False, user_folder() / "backend.log"
        self.online = bpy.app.online_access
        variables = os.environ | ({} if self.online else {"HF_HUB_OFFLINE": "1"})  # it may want to download a model
        self._folder = Path(tempfile.gettempdir()) / f"fewview-{uuid.uuid4().hex}"
        command = [*python, "-m", "backend.serve.attached", str(self._folder)]
        user_folder().mkdir(parents=True, exist_ok=True)
        with self._log.open("ab" if restart else "wb") as log:  # why the last one stopped must stay readable
            self.process = processes.spawn(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, cwd=user_folder(), env=variables
            )
        self.connection = in_thread(self._read_connection)

    def check(self) -> None:
        if self.process.poll() is not None:
            raise FewviewError(f"The backend has stopped. The next job starts it again. Its log is {self._log}")

    def stop(self) -> Future[None]:
        assert self.process.stdin
        self.stopped = True
        self.process.stdin.close()
        return in_thread(self._reap)

    def _read_connection(self) -> Connection:
        assert self.process.stdout
        with self.process.stdout as output:
            line = output.readline().decode(errors="replace")
        if not line:
            raise FewviewError(f"The backend did not start. {processes.last_words(self._log)}.")
        return Connection.parse(line)

    def _reap(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_PARTING_SECONDS)
        processes.kill(self.process)
        shutil.rmtree(self._folder, ignore_errors=True)


_server: Server | None = None


def python() -> list[str] | None:
    """The command that runs the backend's Python, if there is one yet."""
    if own := preferences().python:
        return [bpy.path.abspath(own)]
    return environment.python() if environment.is_current() else None


def server() -> Server:
    global _server
    if not (command := python()):
        raise FewviewError('There is no backend yet. Press "Set Up Backend".')
    alive = _server and not _server.stopped and _server.process.poll() is None
    if not (_server and alive and (_server.python, _server.online) == (command, bpy.app.online_access)):
        restart = _server is not None
        stop()
        _server = Server(command, restart)
    return _server


def stop() -> Future[None] | None:
    """If there was one, the future says when its process has ended."""
    global _server
    last, _server = _server, None
    return last.stop() if last else None
