"""Other programs, run out of sight."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .steps import Steps

_POLL_SECONDS = 0.05


def spawn(command: Sequence[str | Path], **options: Any) -> subprocess.Popen[bytes]:
    no_console = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    return subprocess.Popen(command, start_new_session=True, creationflags=no_console, **options)


def kill(process: subprocess.Popen[bytes]) -> None:
    """With the processes that it has started, where the system can tell."""
    if sys.platform != "win32" and process.poll() is None:
        with suppress(OSError):  # it has just ended
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def run(command: Sequence[str | Path], log: Path, hear: Callable[[str], None], **options: Any) -> Steps[bool]:
    """Whether it succeeded. Its output is added to the log and passed to `hear`. Closing the steps kills it."""
    with log.open("ab") as output, log.open("rb") as reader:
        reader.seek(0, os.SEEK_END)
        process, partial = spawn(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options), b""
        try:
            while True:
                ended = process.poll() is not None
                *lines, partial = (partial + reader.read()).split(b"\n")
                for line in lines:
                    hear(line.decode(errors="replace").strip())
                if ended:
                    return process.returncode == 0
                yield _POLL_SECONDS
        finally:
            kill(process)


def last_words(log: Path) -> str:
    """The line of a log that most likely says what went wrong."""
    lines = [line.strip() for line in log.read_bytes()[-8000:].decode(errors="replace").splitlines() if line.strip()]
    errors = [line for line in lines if "error:" in line.lower()]
    return (errors or lines or ["It gave no reason"])[-1][:300].rstrip(".")
