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
class Photo:
    name: str
    """Shown in messages and copied into transforms.json. The backend never opens it as a path."""
    file: bytes
    """An image file as it was saved. Alpha says that nothing is there."""
    camera: Camera | None = None
    """None if it is to be found. It may describe a larger or smaller copy of the image."""
    mask: bytes | None = None
    """An image file that is dark where nothing is."""
    depth: Annotated[Floats, "H W"] | None = None
    """Exact depth along the camera's axis, in its units, over the whole frame. Top row first; 0 where unknown."""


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
class Texture:
    uvs: Annotated[Floats, "F 3 2"]
    """For each corner of each face, with (0, 0) at the image's bottom left."""
    jpeg: bytes


@dataclass(frozen=True, eq=False)
class Mesh:
    origin: Annotated[Doubles, "3"]
    positions: Annotated[Floats, "N 3"]
    rgb: Annotated[Bytes, "N 3"]
    faces: Annotated[Ints, "F 3"]
    """Counter-clockwise seen from outside."""
    seen: Annotated[Floats, "N"]
    """How well each vertex was seen: 0 is a guess, and 1 is several good views."""
    texture: Texture | None = None
    """None only if the mesh was read from a PLY file."""
    next_camera: Camera | None = None
    """Where one more photo would help most, if anywhere."""
