"""What a running job tells its watcher, in process and over the network alike."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, TypeAlias

from .arrays import Bytes
from .camera import Camera
from .evidence import Evidence
from .preview import SplatPreview
from .scene import Cloud, Mesh, Splats
from .settings import Settings


class Stage(StrEnum):
    QUEUE = "queue"
    PREPARE = "prepare"
    CAMERAS = "cameras"
    DEPTH = "depth"
    FIT = "fit"
    SURFACE = "surface"
    DOWNLOAD = "download"

    @property
    def label(self) -> str:
        return {
            Stage.QUEUE: "Waiting for the server",
            Stage.PREPARE: "Preparing",
            Stage.CAMERAS: "Finding the cameras",
            Stage.DEPTH: "Measuring depth",
            Stage.SURFACE: "Building the mesh",
            Stage.FIT: "Fitting splats",
            Stage.DOWNLOAD: "Fetching the result",
        }[self]


@dataclass(frozen=True)
class Progress:
    stage: Stage
    fraction: float


@dataclass(frozen=True)
class Notice:
    """Something to tell the user that does not stop the job."""

    text: str
    warning: bool = False
    """Warnings concern the result, and are repeated in its report."""


@dataclass(frozen=True)
class PlacedView:
    name: str
    camera: Camera
    """As given or as found: full size, with its lens, in the caller's frame."""


@dataclass(frozen=True)
class Cameras:
    views: list[PlacedView]


@dataclass(frozen=True)
class Report:
    version: str
    settings: Settings
    device: str
    device_reason: str
    priors: dict[str, str]
    """The provider that filled each role."""
    stage_seconds: dict[str, float]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Result:
    """The last event of a job that succeeds. It is whole by itself, whichever earlier events were missed."""

    views: list[PlacedView]
    cloud: Cloud
    splats: Splats
    mesh: Mesh | None
    """None if meshing failed; a warning says why."""
    preview_rgba: Annotated[Bytes, "H W 4"]
    evidence: Evidence
    report: Report


@dataclass(frozen=True, eq=False)
class MeshResult:
    """The last event of meshing again."""

    mesh: Mesh


Event: TypeAlias = Progress | Notice | Cameras | Cloud | SplatPreview | Result | MeshResult
