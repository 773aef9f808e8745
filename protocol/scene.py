"""What goes into a reconstruction and what comes out.

Positions are float32 offsets from a float64 `origin`, in the given cameras' axes and units, so a small
scene far from the world's origin keeps its detail. Colours are sRGB.
"""

from dataclasses import dataclass
from typing import Annotated

from .arrays import Bools, Bytes, Doubles, Floats, Ints
from .camera import Camera

SH_DC = 0.28209479177387814
"""The constant spherical harmonic: a splat's mean colour is 0.5 + SH_DC * sh[:, 0]."""


@dataclass(frozen=True, eq=False)
class View:
    name: str
    """Shown in messages and copied into transforms.json. The backend never opens it as a path."""
    camera: Camera
    rgba: Annotated[Bytes, "H W 4"]
    """Top row first. Alpha is straight, and says that nothing is there."""


@dataclass(frozen=True, eq=False)
class Cloud:
    origin: Annotated[Doubles, "3"]
    positions: Annotated[Floats, "N 3"]
    normals: Annotated[Floats, "N 3"]
    rgb: Annotated[Bytes, "N 3"]


@dataclass(frozen=True, eq=False)
class Splats:
    origin: Annotated[Doubles, "3"]
    positions: Annotated[Floats, "N 3"]
    log_scales: Annotated[Floats, "N 3"]
    quats_wxyz: Annotated[Floats, "N 4"]
    opacity_logits: Annotated[Floats, "N"]
    sh: Annotated[Floats, "N K 3"]
    """Spherical harmonics in the order and signs of 3DGS; K is 1, 4, 9 or 16."""
    backdrop: Annotated[Bools, "N"]
    """True for splats that only guess at what lies beyond the frames."""


@dataclass(frozen=True, eq=False)
class Mesh:
    origin: Annotated[Doubles, "3"]
    positions: Annotated[Floats, "N 3"]
    rgb: Annotated[Bytes, "N 3"]
    faces: Annotated[Ints, "F 3"]
    """Counter-clockwise seen from outside."""
