"""Replaces a set of files all at once, or not at all."""

import shutil
import signal
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from backend.signals import handled_by
from protocol.errors import FewviewError

_PREFIX = ".fewview-"
_ABANDONED_SECONDS = 3600


def check_writable(folder: Path) -> None:
    """The folder need not exist yet."""
    with _explained(folder):
        nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
        probe = _unused_name(nearest)
        try:
            probe.write_bytes(bytes(2**18))
        finally:
            with suppress(OSError):
                probe.unlink()


@contextmanager
def replacing(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Gives an empty folder to write in. At the end its files move into `folder`, and old ones of those `names` go.

    The last of the names leaves last and arrives first, so it can mark the others as ours whatever happens.
    """
    # It is too late for Ctrl-C: the work is done, and a moment from being saved.
    with _explained(folder), handled_by(signal.SIG_IGN):
        (staging := _unused_name(folder)).mkdir(parents=True)
        try:
            yield staging
            written = [path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()]
            _swap(staging, folder, [*(name for name in written if name not in names), *names])
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        for left in folder.glob(_PREFIX + "[0-9a-f]" * 8):  # by a process that was killed
            with suppress(OSError):
                if left.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    shutil.rmtree(left)


def _unused_name(folder: Path) -> Path:
    """On Windows, tempfile hangs where it may not write, and its folders give files permissions for the owner alone."""
    return folder / f"{_PREFIX}{uuid.uuid4().hex[:8]}"


def _swap(staging: Path, folder: Path, names: list[str]) -> None:
    """Moves the old files out and the new ones in, or, if one is locked, puts everything back."""
    moves = [(folder / name, staging / f"old-{n}") for n, name in enumerate(names) if (folder / name).is_file()]
    moves += [(staging / name, folder / name) for name in reversed(names) if (staging / name).exists()]
    for done, (source, target) in enumerate(moves):
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
        except OSError:
            for origin, moved in reversed(moves[:done]):
                moved.replace(origin)
            raise


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # numpy reports a short write without its cause.
        cause = error.strerror or "the disk is full or failing"
        raise FewviewError(f"{folder} cannot be written to: {cause}. Nothing in it was changed.") from None
