"""Parallel work that can tell how far it has got."""

from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

from backend.kernels.threads import THREADS, each

T = TypeVar("T")
R = TypeVar("R")
DECODERS = min(THREADS, 4)
"""Each may hold a whole photo."""


def in_batches(
    function: Callable[[T], R], items: Sequence[T], start: float = 0, end: float = 1, size: int = 4 * THREADS
) -> Generator[float, None, list[R]]:
    """`map`, with `size` items under way at most. Yields a fraction that rises from `start` to `end`."""
    results: list[R] = []
    for first in range(0, len(items), size):
        results += each(function, items[first : first + size])
        yield start + (end - start) * len(results) / len(items)
    return results
