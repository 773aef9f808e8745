"""Changes what signals do for a while."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

STOPPING = signal.SIGINT, signal.SIGTERM


@contextmanager
def handled_by(handler: Any, numbers: tuple[signal.Signals, ...] = STOPPING) -> Iterator[None]:
    """Only the main thread gets signals, so on any other this does nothing."""
    on_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handler) for number in numbers if on_main}
    try:
        yield
    finally:
        for number, each in earlier.items():
            signal.signal(number, each)
