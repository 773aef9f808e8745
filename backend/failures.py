"""Turns whatever stopped a job into one message."""

import errno
import logging

from protocol.errors import FewviewError


def explain(error: Exception) -> str:
    """A fault of ours also logs its traceback, which a bug report needs."""
    if isinstance(error, FewviewError):
        return str(error)
    if isinstance(error, MemoryError) or "out of memory" in str(error) or "can't allocate memory" in str(error):
        return "There is not enough memory. Try a lower quality or fewer views."
    if isinstance(error, OSError):
        if error.errno == errno.ENOSPC and not error.filename:
            return "A disk is full. It may be the one with your cache folder, where compiled kernels are kept."
        return f"{error.strerror}: {error.filename}" if error.filename else str(error)
    logging.getLogger("backend").error("Unexpected failure", exc_info=error)
    return f"Fewview hit a fault of its own ({type(error).__name__}: {error}). Please report it."


def needs_extra(subject: str, extra: str) -> str:
    return f'{subject} needs the extra "{extra}". In Fewview\'s source folder, run: pip install ".[{extra}]"'
