"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from protocol.settings import Device, MeshSettings, Method, Quality

Out = Annotated[Path, typer.Option(help="The folder for the result.")]
MethodOption = Annotated[Method, typer.Option(help="auto combines what measures best. The rest are as published.")]
QualityOption = Annotated[Quality, typer.Option(help="Resolution, number of splats and length of the fit.")]
DeviceOption = Annotated[Device, typer.Option(help="auto uses an NVIDIA GPU if it passes a test, and else the CPU.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result on the same machine's CPU.")]
ShDegree = Annotated[int | None, typer.Option(help="0 to 3: how much colour may change with the direction of view.")]
Views = Annotated[int | None, typer.Option(help="The most views to use. From more, a well-spread subset is chosen.")]
Published = Annotated[bool, typer.Option("--published-schedule", help="Fit for as long as the method's authors did.")]
Without = Annotated[list[str] | None, typer.Option(metavar="COMPONENT", help="Leave it out of the method.")]
Faces = Annotated[int | None, typer.Option(help="The most faces that the mesh may have.")]
Corners = tuple[float, float, float, float, float, float]
Crop = Annotated[
    Corners | None, typer.Option(metavar="X Y Z X Y Z", help="Opposite corners of a box to cut the mesh to.")
]
Closed = Annotated[bool, typer.Option("--closed", help="Make the mesh watertight, for printing or sculpting.")]

_SERVER_HELP = 'The line that "fewview serve" prints. In the variable, it stays out of process lists.'
Server = Annotated[str, typer.Option(metavar="CONNECTION", envvar="FEWVIEW_SERVER", help=_SERVER_HELP)]


def mesh_settings(faces: int | None, corners: Corners | None, closed: bool) -> MeshSettings:
    if not corners:
        return MeshSettings(faces, None, closed)
    one, other = np.reshape(corners, (2, 3))
    box = np.column_stack([np.diag(abs(other - one)), one + other]) / 2
    return MeshSettings(faces, box.ravel().tolist(), closed)
