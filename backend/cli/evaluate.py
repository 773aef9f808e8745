"""The command that scores methods and results."""

from pathlib import Path
from typing import Annotated

import typer

from backend.cli.display import console, tell
from backend.cli.options import DeviceOption, Published, QualityOption, Seed, ShDegree
from backend.evaluation.names import Protocol
from protocol.client import wait
from protocol.settings import Method, Settings


def evaluate(
    scenes: Annotated[
        list[Path], typer.Argument(metavar="SCENE", help="Posed sets with held-out views or a reference.")
    ],
    out: Annotated[Path, typer.Option(help="Gets the results, the table and the pictures.")] = Path("fewview-eval"),
    method: Annotated[list[Method] | None, typer.Option(help="Repeat it to compare several. By default, auto.")] = None,
    result: Annotated[Path | None, typer.Option(help="Score this finished result instead of reconstructing.")] = None,
    protocol: Annotated[Protocol, typer.Option(help="How the views are split, shrunk and judged.")] = Protocol.GIVEN,
    views: Annotated[int | None, typer.Option(help="The number of training views.")] = None,
    shrink: Annotated[int | None, typer.Option(min=1, help="Divides the sides that the cameras state.")] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Fits to average. Two or more give IMR.")] = 1,
    seen_only: Annotated[bool, typer.Option("--seen-only", help="Ignore what no training view saw.")] = False,
    lpips: Annotated[bool, typer.Option(help="LPIPS takes a few seconds a view on a CPU.")] = True,
    without: Annotated[list[str] | None, typer.Option(metavar="COMPONENT", help="Leave it out of the method.")] = None,
    quality: QualityOption = Settings.quality,
    device: DeviceOption = Settings.device,
    seed: Seed = Settings.seed,
    sh_degree: ShDegree = Settings.sh_degree,
    published_schedule: Published = False,
) -> None:
    """Score methods, or a finished result, on held-out views and against a reference surface."""
    from backend.evaluation.sheets import table
    from backend.evaluation.study import Study, run_study
    from backend.progress import relayed

    settings = Settings(Method.AUTO, quality, device, seed, sh_degree, views, published_schedule, without=without or [])
    study = Study(settings, method or [Method.AUTO], seeds, protocol, shrink, seen_only, lpips)
    typer.echo(table(wait(relayed(run_study(study, scenes, out, result), tell))), nl=False)
    console.print(f"Wrote the table, the scores and the comparisons to {out}.")
