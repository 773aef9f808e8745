"""The `fewview` command: its subcommands, and how each of them ends."""

import atexit
import gc
import signal
from collections.abc import Callable
from functools import wraps
from typing import Any

import typer

from backend.cli import evaluate, local, remote
from backend.cli.display import console
from backend.failures import explain

app = typer.Typer(
    help="Gaussian splats, points and a mesh from a few views.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _with_one_message(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        # torch and numba create a million lasting objects, which the collector need not go through again and again.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as Ctrl-C does
        try:
            command(**arguments)
        except typer.Exit:
            raise
        except KeyboardInterrupt:
            console.print("Stopped. Any earlier result is unchanged.")
            raise typer.Exit(130) from None
        except Exception as error:
            console.print(f"Error: {explain(error)}", style="red")
            raise typer.Exit(1) from None

    return run


for _command in (
    *(local.reconstruct, local.remesh, local.demo, local.batch, local.doctor),
    *(remote.serve, remote.jobs, remote.fetch, remote.forget),
):
    app.command()(_with_one_message(_command))
app.command("eval")(_with_one_message(evaluate.evaluate))
