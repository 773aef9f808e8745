"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from protocol.settings import Device, Method, Quality

Out = Annotated[Path, typer.Option(help="The folder for the result.")]
MethodOption = Annotated[Method, typer.Option(help="auto combines what measures best. The rest are as published.")]
QualityOption = Annotated[Quality, typer.Option(help="Resolution, number of splats and length of the fit.")]
DeviceOption = Annotated[Device, typer.Option(help="auto uses an NVIDIA GPU if it passes a test, and else the CPU.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result on the same machine's CPU.")]
ShDegree = Annotated[int | None, typer.Option(help="0 to 3: how much colour may change with the direction of view.")]
Views = Annotated[int | None, typer.Option(help="The most views to use. From more, a well-spread subset is chosen.")]
Published = Annotated[bool, typer.Option("--published-schedule", help="Fit for as long as the method's authors did.")]

_SERVER_HELP = 'The line that "fewview serve" prints. In the variable, it stays out of process lists.'
Server = Annotated[str, typer.Option(metavar="CONNECTION", envvar="FEWVIEW_SERVER", help=_SERVER_HELP)]
