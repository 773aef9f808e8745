"""What Ctrl-C does, and a polite kill. It imports nothing heavy, so that it is in force from the start."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from backend.signals import STOPPING, handled_by


def stop(*_: object) -> NoReturn:
    show_cursor = b"\x1b[?25h\n" * os.isatty(2)  # progress bars hide it
    try:
        os.write(2, show_cursor + b"Stopped. Any earlier result is unchanged.\n")
    finally:
        os._exit(130)


def stop_at_once() -> None:
    """A job has nothing to undo. An exception would wait for its threads, and compilers and imports swallow some."""
    for number in STOPPING:
        signal.signal(number, stop)


@contextmanager
def unwinding() -> Iterator[None]:
    """For work that has something to undo, such as a job on a server. It gets a KeyboardInterrupt first."""
    try:
        with handled_by(signal.default_int_handler):
            yield
    except KeyboardInterrupt:
        stop()
