"""The surface stage of a job, and meshing again."""

from collections.abc import Generator, Iterator

import numpy as np

from backend.cameras.frame import SceneFrame
from backend.depth.maps import DepthMap
from backend.failures import explain
from backend.kernels.threads import ahead, each
from backend.quality import EFFORTS
from backend.surface.colours import neighbour_means, vertex_colours
from backend.surface.coverage import how_well_seen, next_camera
from backend.surface.crop import Box
from backend.surface.evidence import pack, unpack
from backend.surface.mesh import build_surface
from backend.surface.sight import sight_of
from backend.surface.texture.atlas import unwrap
from backend.surface.texture.bake import bake
from backend.surface.topology import unit
from protocol.events import Event, MeshResult, Notice, Progress, Stage
from protocol.evidence import Evidence, Picture
from protocol.scene import Mesh
from protocol.settings import Settings


def begin_surface(
    maps: list[DepthMap], pictures: list[Picture], frame: SceneFrame, settings: Settings
) -> Generator[Progress | Notice, None, tuple[Mesh | None, Evidence]]:
    """The work starts at once, beside whatever the caller does next, since much of it can use only one core.

    The mesh is None if it failed: the splats are worth having without it.
    """
    meshing = ahead(build_mesh(maps, pictures, frame, settings))

    def finish() -> Generator[Progress | Notice, None, tuple[Mesh | None, Evidence]]:
        yield Progress(Stage.SURFACE, 0.0)
        evidence, mesh = pack(maps, pictures, frame), None
        try:
            mesh = yield from meshing
        except Exception as error:
            yield Notice(f"There is no mesh. {explain(error)}", warning=True)
        yield Progress(Stage.SURFACE, 1.0)
        return mesh, evidence

    return finish()


def remesh(evidence: Evidence, settings: Settings) -> Iterator[Event]:
    """Yields events, of which the last is the MeshResult."""
    maps, frame = unpack(evidence)
    mesh = yield from build_mesh(maps, evidence.pictures, frame, settings)
    yield Progress(Stage.SURFACE, 1.0)
    yield MeshResult(mesh)


def build_mesh(
    maps: list[DepthMap], pictures: list[Picture], frame: SceneFrame, settings: Settings
) -> Generator[Progress, None, Mesh]:
    yield Progress(Stage.SURFACE, 0.0)
    effort, wanted = EFFORTS[settings.quality], settings.mesh
    box = Box.of(wanted.crop, frame) if wanted.crop else None
    surface = build_surface(maps, effort.voxel_pixels, wanted.faces or effort.faces, box, wanted.closed)
    yield Progress(Stage.SURFACE, 0.5)

    means, cameras = neighbour_means(surface), [frame.adopt(picture.camera) for picture in pictures]
    normals = unit(means @ (means @ surface.vertex_areas()))
    sights = each(lambda depth_map: sight_of(surface, normals, depth_map), maps)
    colours, seen = vertex_colours(sights, means), how_well_seen(sights)
    if suggestion := next_camera(surface, seen, cameras):
        suggestion = frame.release(suggestion)
    atlas = unwrap(surface, normals, cameras, effort.texture_side)
    yield Progress(Stage.SURFACE, 0.8)

    texture = bake(surface, atlas, list(zip(cameras, pictures, sights, strict=True)), colours, means)
    positions, rgb = surface.positions * np.float32(frame.unit), (colours[:, :3] + 0.5).astype(np.uint8)
    return Mesh(frame.origin, positions, rgb, surface.faces, seen, texture, suggestion)
