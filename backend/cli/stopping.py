"""What Ctrl-C does, and a polite kill. It imports nothing heavy, so that it is in force from the start."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_SIGNALS = signal.SIGINT, signal.SIGTERM


def stop(*_: object) -> NoReturn:
    show_cursor = b"\x1b[?25h\n" * os.isatty(2)  # progress bars hide it
    try:
        os.write(2, show_cursor + b"Stopped. Any earlier result is unchanged.\n")
    finally:
        os._exit(130)


def stop_at_once() -> None:
    """A job has nothing to undo. An exception would wait for its threads, and compilers and imports swallow some."""
    for number in _SIGNALS:
        signal.signal(number, stop)


@contextmanager
def unwinding() -> Iterator[None]:
    """For work that has something to undo, such as a job on a server. It gets a KeyboardInterrupt first."""
    handlers = [signal.signal(number, signal.default_int_handler) for number in _SIGNALS]
    try:
        yield
    except KeyboardInterrupt:
        stop()
    finally:
        for number, handler in zip(_SIGNALS, handlers, strict=True):
            signal.signal(number, handler)
