"""The subcommands of `fewview`, and how each of them fails."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from backend.cli import evaluate, local, remote
from backend.cli.display import console
from backend.cli.stopping import unwinding
from backend.failures import explain
from protocol import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"Fewview {__version__}")
        raise typer.Exit


@app.callback()
def _fewview(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Say which release.")] = False,
) -> None:
    """Gaussian splats, points and a textured mesh from a few photos."""


def _with_one_message(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
        except typer.Exit:
            raise
        except Exception as error:
            console.print(f"Error: {explain(error)}", style="red")
            raise typer.Exit(1) from None

    return run


_COMMANDS: dict[str, Callable[..., None]] = {
    "reconstruct": local.reconstruct,
    "remesh": local.remesh,
    "demo": local.demo,
    "doctor": local.doctor,
    "eval": evaluate.evaluate,
    "batch": local.batch,
    "serve": unwinding()(remote.serve),
    "jobs": remote.jobs,
    "fetch": remote.fetch,
    "forget": remote.forget,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(_with_one_message(_command))
