"""Sets up the process for the `fewview` command, and runs it."""

import atexit
import gc
import io
import sys

from backend.cli.stopping import stop_at_once


def main(arguments: list[str] | None = None) -> None:
    stop_at_once()
    # torch and numba create a million lasting objects, which the collector need not go through again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows a pipe's encoding lacks most letters
        sys.stdout.reconfigure(errors="backslashreplace")

    from backend.cli.app import app

    app(arguments, prog_name="fewview")
