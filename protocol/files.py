"""Writing a file so that a full disk, a crash or Ctrl-C cannot cost the one that it replaces."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

PRIVATE = 0o600


@contextmanager
def replacing(path: Path, permissions: int = 0o666) -> Iterator[BinaryIO]:
    """The file appears whole when the block ends well, or not at all. An OSError names `path`."""
    unfinished = path.with_name(f".{uuid.uuid4().hex[:8]}.partial")
    try:
        with open(unfinished, "wb", opener=partial(os.open, mode=permissions)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            unfinished.unlink()
