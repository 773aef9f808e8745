"""Work that tells how far it has got: a generator that yields the fraction done, and returns its result."""

from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

from backend.kernels.threads import THREADS, each
from protocol.events import Notice, Progress, Stage

T = TypeVar("T")
U = TypeVar("U")
R = TypeVar("R")


def in_batches(
    function: Callable[[T], R], items: Sequence[T], start: float = 0, end: float = 1, size: int = 4 * THREADS
) -> Generator[float, None, list[R]]:
    """`map`, with `size` items under way at most. Yields a fraction that rises from `start` to `end`."""
    results: list[R] = []
    for first in range(0, len(items), size):
        results += each(function, items[first : first + size])
        yield start + (end - start) * len(results) / len(items)
    return results


def relayed(work: Generator[T, None, R], change: Callable[[T], U]) -> Generator[U, None, R]:
    """`yield from`, with what is yielded changed on the way."""
    while True:
        try:
            news = next(work)
        except StopIteration as ending:
            return ending.value
        yield change(news)


def between(work: Generator[float, None, R], start: float, end: float) -> Generator[float, None, R]:
    """Makes its fractions a part of the whole."""
    return relayed(work, lambda fraction: min(start + (end - start) * fraction, end))


def in_stage(
    work: Generator[float | Notice, None, R], stage: Stage, start: float, end: float
) -> Generator[Progress | Notice, None, R]:
    """Turns the fractions that a piece of work yields into its part of a stage's progress."""

    def told(news: float | Notice) -> Progress | Notice:
        return news if isinstance(news, Notice) else Progress(stage, min(start + (end - start) * news, end))

    result = yield from relayed(work, told)
    yield Progress(stage, end)
    return result
