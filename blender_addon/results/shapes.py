"""Results as the arrays that Blender stores. Nothing here touches Blender, so it runs on another thread."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from ..protocol.colour import linear_from_srgb
from ..protocol.errors import FewviewError
from ..protocol.scene import SH_DC, Cloud, Mesh, Splats

COLOUR, SEEN, SEEN_COLOUR, RADIUS = "Color", "seen", "Coverage", "radius"
SCALE, ROTATION, BASE, BAND = "scale", "rotation", "radiance:base", "radiance:sh_{}"
"""Blender's own names for the attributes of splats."""

_DRAWN_POINTS = 100_000
_SEEN_SRGB = np.array([[0.85, 0.2, 0.15], [0.95, 0.8, 0.25], [0.2, 0.5, 0.85]])
"""Red for a guess, through yellow, to blue for several good views."""


@dataclass(frozen=True)
class Attribute:
    kind: str
    values: np.ndarray
    domain: str = "POINT"


@dataclass(frozen=True)
class Shape:
    origin: np.ndarray
    attributes: dict[str, Attribute]
    native_splats: bool = False
    face_starts: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    jpeg: bytes | None = None

    @property
    def positions(self) -> np.ndarray:
        return self.attributes["position"].values

    @property
    def middle(self) -> np.ndarray:
        return self.origin + (np.median(sample(self.positions), axis=0) if len(self.positions) else 0)


def sample(points: np.ndarray, most: int = 5000) -> np.ndarray:
    return points[:: len(points) // most + 1]


def checksum(positions: np.ndarray, corners: int) -> str:
    """Tells whether a mesh has been modelled on."""
    return f"{zlib.crc32(positions.data):x} {corners}"


def of_mesh(mesh: Mesh) -> Shape:
    """With its edges, which Blender would take a long step to find."""
    if mesh.faces.size and not 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.positions):
        raise FewviewError("The mesh is damaged: a face names a vertex that is not there.")
    proper = (mesh.faces != np.roll(mesh.faces, -1, axis=1)).all(1)
    faces = mesh.faces[proper]
    following = np.roll(faces, -1, axis=1)
    pairs = np.minimum(faces, following).astype(np.int64) << 32 | np.maximum(faces, following)
    edges, corner_edges = np.unique(pairs.ravel(), return_inverse=True)
    coverage = np.column_stack([np.interp(mesh.seen, (0, 0.5, 1), channel) for channel in _SEEN_SRGB.T])
    attributes = {
        "position": _floats("FLOAT_VECTOR", mesh.positions),
        ".edge_verts": Attribute("INT32_2D", edges.view(np.int32).reshape(-1, 2), "EDGE"),
        ".corner_vert": Attribute("INT", faces.ravel(), "CORNER"),
        ".corner_edge": Attribute("INT", corner_edges.astype(np.int32), "CORNER"),
        COLOUR: _colours(mesh.rgb / np.float32(255)),
        SEEN_COLOUR: _colours(coverage),
        SEEN: _floats("FLOAT", mesh.seen),
    }
    if mesh.texture:
        if len(mesh.texture.uvs) != len(mesh.faces):
            raise FewviewError("The mesh is damaged: its texture is for another number of faces.")
        attributes["UVMap"] = Attribute("FLOAT2", mesh.texture.uvs[proper], "CORNER")
    starts = np.arange(0, faces.size, 3, dtype=np.int32)
    return Shape(mesh.origin, attributes, face_starts=starts, jpeg=mesh.texture.jpeg if mesh.texture else None)


def of_cloud(cloud: Cloud) -> Shape:
    """Every point is a vertex. Enough of them to cover the surface have a radius, for `looks.point_solids`."""
    count = len(cloud.positions)
    # Points come row by row from their views, so the smaller steps in a short run of them are their spacing.
    steps = np.linalg.norm(np.diff(cloud.positions, axis=0), axis=1)
    spacing = np.percentile(np.resize(steps, (count // 256 + 1, 256)), 5, axis=1).repeat(256)[:count]
    share = min(_DRAWN_POINTS / max(count, 1), 1)
    radii = 0.8 * spacing / share**0.5 * (np.random.default_rng(0).random(count) < share)
    attributes = {
        "position": _floats("FLOAT_VECTOR", cloud.positions),
        COLOUR: _colours(cloud.rgb / np.float32(255)),
        RADIUS: _floats("FLOAT", radii),
    }
    return Shape(cloud.origin, attributes)


def of_splats(splats: Splats, backdrop: bool, native: bool) -> Shape:
    """Before Blender 5.3 they are vertices with the same attributes, and with a colour for `looks.splat_solids`."""
    rows = np.flatnonzero(splats.backdrop == backdrop)
    base = np.column_stack([splats.sh[rows, 0], 0.5 + 0.5 * np.tanh(splats.opacity_logits[rows] / 2)])
    attributes = {
        "position": _floats("FLOAT_VECTOR", splats.positions[rows]),
        SCALE: _floats("FLOAT_VECTOR", np.exp(splats.log_scales[rows])),
        ROTATION: _floats("QUATERNION", splats.quats_wxyz[rows]),
        BASE: _floats("FLOAT4" if native else "FLOAT_COLOR", base),
    }
    for band in range(1, splats.sh.shape[1]):
        attributes[BAND.format(band - 1)] = _floats("FLOAT_VECTOR", splats.sh[rows, band])
    if not native:
        attributes[COLOUR] = _colours((0.5 + SH_DC * base[:, :3]).clip(0, 1))
    return Shape(splats.origin, attributes, native)


def _floats(kind: str, values: np.ndarray) -> Attribute:
    return Attribute(kind, np.ascontiguousarray(values, np.float32))


def _colours(srgb: np.ndarray) -> Attribute:
    return _floats("FLOAT_COLOR", np.column_stack([linear_from_srgb(srgb), np.ones(len(srgb), np.float32)]))
