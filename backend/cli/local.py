"""The commands that reconstruct."""

import time
from pathlib import Path
from typing import Annotated

import typer

from backend.cli.display import console, print_table, watch, write_and_tell
from backend.cli.options import DeviceOption, Out, QualityOption, Server, job_settings, mesh_settings, options_for
from backend.cli.remote import run_remotely
from backend.cli.stopping import unwinding
from backend.failures import needs_extra
from protocol.connection import Connection
from protocol.errors import FewviewError
from protocol.events import MeshResult, Result
from protocol.messages import Job
from protocol.settings import MeshSettings, Settings


@options_for("settings", job_settings)
def reconstruct(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT", help="Photos, a folder, a video or a posed set.")],
    out: Out,
    settings: Settings,
    server: Server = "",
) -> None:
    """Turn photos into splats, points and a textured mesh."""
    _reconstruct(inputs, out, settings, Connection.parse(server) if server else None)


def _reconstruct(inputs: list[Path], out: Path, settings: Settings, connection: Connection | None) -> None:
    from backend.files.folder import check_destination
    from backend.inputs.reading import read_inputs

    began = time.perf_counter()
    check_destination(out)
    photos = read_inputs(inputs)
    if connection:
        with unwinding():
            run_remotely(connection, Job(photos, settings), out, began)
    else:
        from backend import pipeline

        write_and_tell(out, watch(pipeline.reconstruct(photos, settings), Result), began)


@options_for("wanted", mesh_settings)
def remesh(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A finished result.")], wanted: MeshSettings
) -> None:
    """Replace a result's mesh with one of other settings, without measuring or fitting again."""
    from backend.files.folder import check_destination, read_evidence, replace_mesh
    from backend.surface import stage

    began = time.perf_counter()
    evidence, quality = read_evidence(folder)
    check_destination(folder)
    mesh = watch(stage.remesh(evidence, Settings(quality=quality, mesh=wanted)), MeshResult).mesh
    replace_mesh(folder, mesh, wanted)
    console.print(f"Wrote {len(mesh.faces):,} faces to {folder} in {time.perf_counter() - began:.1f} s.")


def demo(
    out: Out = Path("fewview-demo"), quality: QualityOption = Settings.quality, device: DeviceOption = Settings.device
) -> None:
    """Draw four views of a small scene into DIR/input, and reconstruct them."""
    from backend.demo.views import write_example
    from backend.files.folder import check_destination

    check_destination(out)
    write_example(out / "input")
    _reconstruct([out / "input"], out, Settings(quality=quality, device=device), None)
    console.print(f"Look at {out / 'preview.png'}, or open {out / 'mesh.glb'} in any 3D program.")


@options_for("settings", job_settings)
def batch(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT", help="Captures, or folders of captures.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets one result folder for each capture.")],
    settings: Settings,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Of a running Dask scheduler.")] = None,
) -> None:
    """Reconstruct many captures, here or on a Dask cluster. Those already finished are skipped."""
    from backend.batch.captures import find_captures

    try:
        from backend.batch.cluster import Ending, run_batch
    except ModuleNotFoundError:
        raise FewviewError(needs_extra("A batch", "cluster")) from None

    captures, outcomes = find_captures(inputs, out), {}
    for outcome in run_batch(captures, settings, scheduler):
        outcomes[outcome.capture] = outcome
        console.print(f"{len(outcomes)} of {len(captures)}: {outcome.capture.out.name} {outcome.ending}")
    rows = [(capture.out.name, outcomes[capture].ending, outcomes[capture].detail) for capture in captures]
    print_table(("Capture", "Outcome", "Detail"), rows)
    raise typer.Exit(int(any(outcome.ending == Ending.FAILED for outcome in outcomes.values())))


def doctor() -> None:
    """Say what this machine can use."""
    from backend.cli.findings import findings

    for subject, finding in findings().items():
        typer.echo(f"{subject:<15}{finding}")
