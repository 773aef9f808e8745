"""Runs kernels on every core.

A plain thread pool rather than numba's `prange`: work is handed out as cores come free, kernels compile
faster, and no second OpenMP runtime has to live beside torch's.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from numba import config

THREADS: int = config.NUMBA_NUM_THREADS
_PIECES_PER_THREAD = 6
_pool = ThreadPoolExecutor(THREADS, thread_name_prefix="fewview")

T = TypeVar("T")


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
