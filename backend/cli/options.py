"""The options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import typer

from protocol.settings import Device, MeshSettings, Method, Quality, Settings

T = TypeVar("T")
_MESH, _STUDY = "Mesh", "For comparing methods"

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the result.")]
QualityOption = Annotated[Quality, typer.Option(help="Resolution, number of splats and length of the fit.")]
DeviceOption = Annotated[Device, typer.Option(help="auto uses an NVIDIA GPU if it passes a test, and else the CPU.")]
_SERVER_HELP = 'The line that "fewview serve" prints. In the variable, it stays out of process lists.'
Server = Annotated[str, typer.Option(metavar="CONNECTION", envvar="FEWVIEW_SERVER", help=_SERVER_HELP)]

Corners = tuple[float, float, float, float, float, float]
_Faces = Annotated[int | None, typer.Option(metavar="N", help="The most faces it may have.", rich_help_panel=_MESH)]
_Crop = Annotated[
    Corners | None,
    typer.Option(metavar="X Y Z X Y Z", help="Opposite corners of a box to cut it to.", rich_help_panel=_MESH),
]
_Closed = Annotated[
    bool, typer.Option("--closed", help="Make it watertight, for printing or sculpting.", rich_help_panel=_MESH)
]
_Views = Annotated[
    int | None, typer.Option(metavar="N", help="The most views to use. From more, a well-spread subset is chosen.")
]
_Method = Annotated[
    Method, typer.Option(help="auto combines what measures best. The rest follow their papers.", rich_help_panel=_STUDY)
]
Seed = Annotated[
    int, typer.Option(metavar="N", help="The same one gives the same files on the same CPU.", rich_help_panel=_STUDY)
]
ShDegree = Annotated[
    int | None,
    typer.Option(metavar="0-3", help="How much colour may change with the direction of view.", rich_help_panel=_STUDY),
]
Published = Annotated[
    bool,
    typer.Option("--published-schedule", help="Fit for as long as the method's authors did.", rich_help_panel=_STUDY),
]


def options_for(name: str, build: Callable[..., object]) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Replaces a function's parameter `name` with those of `build`, whose result it then gets."""

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        own, shared = signature(function).parameters, signature(build).parameters

        @wraps(function)
        def run(**arguments: Any) -> T:
            chosen = {key: arguments.pop(key) for key in shared}
            return function(**arguments, **{name: build(**chosen)})

        merged = [each for key in own for each in (shared.values() if key == name else [own[key]])]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in merged]
        vars(run)["__signature__"] = signature(function).replace(parameters=parameters)
        return run

    return decorate


def mesh_settings(faces: _Faces = None, crop: _Crop = None, closed: _Closed = False) -> MeshSettings:
    if not crop:
        return MeshSettings(faces, None, closed)
    one, other = np.reshape(crop, (2, 3))
    box = np.column_stack([np.diag(abs(other - one)), one + other]) / 2
    return MeshSettings(faces, box.ravel().tolist(), closed)


@options_for("mesh", mesh_settings)
def job_settings(
    *,
    quality: QualityOption = Settings.quality,
    views: _Views = Settings.views,
    device: DeviceOption = Settings.device,
    mesh: MeshSettings,
    method: _Method = Settings.method,
    seed: Seed = Settings.seed,
    sh_degree: ShDegree = Settings.sh_degree,
    published_schedule: Published = False,
) -> Settings:
    return Settings(method, quality, device, seed, sh_degree, views, published_schedule, mesh)
