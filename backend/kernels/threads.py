"""Runs kernels on every core.

A plain thread pool rather than numba's `prange`: work is handed out as cores come free, kernels compile
faster, and no second OpenMP runtime has to live beside torch's.
"""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from numba import config

THREADS: int = config.NUMBA_NUM_THREADS
_PIECES_PER_THREAD = 6
_pool = ThreadPoolExecutor(THREADS, thread_name_prefix="fewview")

T = TypeVar("T")
Y = TypeVar("Y")


def spread(kernel: Callable[..., None], count: int, *arguments: Any) -> None:
    """Calls `kernel(first, last, *arguments)` on runs that together cover range(count), and waits for them."""
    size = max(-(-count // (THREADS * _PIECES_PER_THREAD)), 1)
    firsts = iter(range(0, count, size))

    def work() -> None:
        for first in firsts:
            kernel(first, min(first + size, count), *arguments)

    helpers = [_pool.submit(work) for _ in range(min(THREADS, count) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():  # one that never started must not be waited for: `each` may hold the whole pool
            helper.result()


def each(function: Callable[..., T], *items: Iterable[Any]) -> list[T]:
    """`map`, in parallel. For work that spends its time in numpy, Pillow or kernels."""
    return list(_pool.map(function, *items))


def ahead(work: Generator[Y, None, T]) -> Generator[Y, None, T]:
    """Starts the work on a thread of its own. What it yields, returns or raises is kept until it is asked for."""
    news, outcome = SimpleQueue[Y | None](), Future[T]()

    def run() -> None:
        try:
            while True:
                news.put(next(work))
        except StopIteration as end:
            outcome.set_result(end.value)
        except Exception as error:
            outcome.set_exception(error)
        finally:
            news.put(None)

    def follow() -> Generator[Y, None, T]:
        while (item := news.get()) is not None:
            yield item
        return outcome.result()

    Thread(target=run, name="fewview-ahead").start()
    return follow()
