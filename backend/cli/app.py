"""The commands and their options."""

import atexit
import gc
import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from backend.cli.display import console, watch
from backend.failures import explain
from protocol.connection import Connection
from protocol.settings import Device, Method, Quality, Settings

app = typer.Typer(
    help="Gaussian splats, points and a mesh from a few views.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

Out = Annotated[Path, typer.Option(help="The folder for the result.")]
QualityOption = Annotated[Quality, typer.Option(help="Resolution, number of splats and length of the fit.")]
DeviceOption = Annotated[Device, typer.Option(help="auto uses an NVIDIA GPU if it passes a test, and else the CPU.")]


@app.callback()
def _spare_the_collector() -> None:
    # torch and numba create a million lasting objects. Going through them, on import and at exit, costs a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


@app.command()
def reconstruct(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT", help="A transforms.json, or the folder it is in.")],
    out: Out,
    method: Annotated[Method, typer.Option(help="3dgs is the plain method, for comparison.")] = Settings.method,
    quality: QualityOption = Settings.quality,
    device: DeviceOption = Settings.device,
    server: Annotated[
        str | None, typer.Option(metavar="CONNECTION", help="Run on the server that printed this.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same result on the same CPU.")] = Settings.seed,
    sh_degree: Annotated[
        int | None, typer.Option(help="0 to 3: how much colour may change with the direction of view.")
    ] = Settings.sh_degree,
) -> None:
    """Turn posed views into splats, points and a mesh."""
    with _one_message():
        from backend.files.folder import check_destination, write_result
        from backend.views.inputs import read_inputs

        began, settings = time.perf_counter(), Settings(method, quality, device, seed, sh_degree)
        connection = None if server is None else Connection.parse(server)
        check_destination(out)
        views = read_inputs(inputs, quality.pixels)
        if connection:
            from protocol.client import RemoteJob

            with RemoteJob(connection) as job:
                job.submit(views, settings)
                result = watch(job)
        else:
            from backend import pipeline

            result = watch(pipeline.reconstruct(views, settings))
        write_result(out, result)
        faces = f"{len(result.mesh.faces):,} faces" if result.mesh else "no mesh"
        console.print(
            f"Wrote {len(result.splats.positions):,} splats, {len(result.cloud.positions):,} points and {faces} "
            f"to {out} in {time.perf_counter() - began:.1f} s."
        )


@app.command()
def demo(
    out: Out = Path("fewview-demo"), quality: QualityOption = Settings.quality, device: DeviceOption = Settings.device
) -> None:
    """Draw four views of a small scene into OUT/input, and reconstruct them."""
    with _one_message():
        from backend.demo.views import write_example
        from backend.files.folder import check_destination

        check_destination(out)
        write_example(out / "input")
    reconstruct([out / "input"], out, quality=quality, device=device)


@app.command()
def doctor() -> None:
    """Say what this machine can use."""
    with _one_message():
        from backend.cli.doctor import findings

        for subject, finding in findings().items():
            typer.echo(f"{subject:<15}{finding}")


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 0,
) -> None:
    """Run jobs for Blender and for reconstruct --server. Prints the connection string."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    with _one_message(), suppress(KeyboardInterrupt):
        from backend.serve import server

        server.serve(host, port, announce=typer.echo)


@contextmanager
def _one_message() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as Ctrl-C does
    try:
        yield
    except KeyboardInterrupt:
        console.print("Stopped. Any earlier result is unchanged.")
        raise typer.Exit(130) from None
    except Exception as error:
        console.print(f"Error: {explain(error)}", style="red")
        raise typer.Exit(1) from None
