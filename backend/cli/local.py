"""The commands that reconstruct."""

import time
from pathlib import Path
from typing import Annotated

import typer

from backend.cli.display import console, print_table, watch, write_and_tell
from backend.cli.options import (
    Closed,
    Crop,
    DeviceOption,
    Faces,
    MethodOption,
    Out,
    Published,
    QualityOption,
    Seed,
    Server,
    ShDegree,
    Views,
    Without,
    mesh_settings,
)
from backend.cli.remote import run_remotely
from protocol.connection import Connection
from protocol.errors import FewviewError
from protocol.events import MeshResult, Result
from protocol.messages import Job
from protocol.settings import Settings


def reconstruct(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT", help="Photos, a folder, a video or a posed set.")],
    out: Out,
    method: MethodOption = Settings.method,
    quality: QualityOption = Settings.quality,
    device: DeviceOption = Settings.device,
    server: Server = "",
    seed: Seed = Settings.seed,
    sh_degree: ShDegree = Settings.sh_degree,
    views: Views = Settings.views,
    published_schedule: Published = False,
    without: Without = None,
    faces: Faces = None,
    crop: Crop = None,
    closed: Closed = False,
) -> None:
    """Turn photos into splats, points and a mesh."""
    from backend.files.folder import check_destination
    from backend.views.inputs import read_inputs

    began, mesh = time.perf_counter(), mesh_settings(faces, crop, closed)
    settings = Settings(
        method, quality, device, seed, sh_degree, views, published_schedule, mesh=mesh, without=without or []
    )
    connection = Connection.parse(server) if server else None
    check_destination(out)
    photos = read_inputs(inputs)
    if connection:
        run_remotely(connection, Job(photos, settings), out, began)
    else:
        from backend import pipeline

        write_and_tell(out, watch(pipeline.reconstruct(photos, settings), Result), began)


def remesh(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A finished result.")],
    faces: Faces = None,
    crop: Crop = None,
    closed: Closed = False,
) -> None:
    """Replace a result's mesh with one of other settings, without measuring or fitting again."""
    from backend.files.folder import check_destination, read_evidence, replace_mesh
    from backend.surface import stage

    began, wanted = time.perf_counter(), mesh_settings(faces, crop, closed)
    evidence, quality = read_evidence(folder)
    check_destination(folder)
    mesh = watch(stage.remesh(evidence, Settings(quality=quality, mesh=wanted)), MeshResult).mesh
    replace_mesh(folder, mesh, wanted)
    console.print(f"Wrote {len(mesh.faces):,} faces to {folder} in {time.perf_counter() - began:.1f} s.")


def demo(
    out: Out = Path("fewview-demo"), quality: QualityOption = Settings.quality, device: DeviceOption = Settings.device
) -> None:
    """Draw four views of a small scene into OUT/input, and reconstruct them."""
    from backend.demo.views import write_example
    from backend.files.folder import check_destination

    check_destination(out)
    write_example(out / "input")
    reconstruct([out / "input"], out, quality=quality, device=device)


def batch(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT", help="Captures, or folders of captures.")],
    out: Annotated[Path, typer.Option(help="Gets one result folder for each capture.")],
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Of a running Dask scheduler.")] = None,
    method: MethodOption = Settings.method,
    quality: QualityOption = Settings.quality,
    device: DeviceOption = Settings.device,
    seed: Seed = Settings.seed,
    sh_degree: ShDegree = Settings.sh_degree,
    views: Views = Settings.views,
    published_schedule: Published = False,
    without: Without = None,
    faces: Faces = None,
    crop: Crop = None,
    closed: Closed = False,
) -> None:
    """Reconstruct many captures, here or on a Dask cluster. Those already finished are skipped."""
    from backend.batch.captures import find_captures

    try:
        from backend.batch.cluster import Ending, run_batch
    except ModuleNotFoundError as error:
        raise FewviewError(f'Batches need {error.name}, which pip install ".[cluster]" adds.') from None

    captures, outcomes = find_captures(inputs, out), {}
    mesh = mesh_settings(faces, crop, closed)
    settings = Settings(
        method, quality, device, seed, sh_degree, views, published_schedule, mesh=mesh, without=without or []
    )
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
