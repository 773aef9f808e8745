"""The surface stage of a job, and meshing again."""

from collections.abc import Generator, Iterator

from backend.cameras.frame import SceneFrame
from backend.depth.maps import DepthMap
from backend.failures import explain
from backend.quality import EFFORTS
from backend.surface.mesh import build_mesh
from protocol.errors import FewviewError
from protocol.events import Event, Notice, Progress, Stage
from protocol.evidence import Evidence, Picture
from protocol.scene import Mesh
from protocol.settings import Settings


def make_surface(
    maps: list[DepthMap], pictures: list[Picture], frame: SceneFrame, settings: Settings
) -> Generator[Event, None, tuple[Mesh | None, Evidence]]:
    """The mesh is None if it failed: the splats are worth having without it."""
    yield Progress(Stage.SURFACE, 0.0)
    mesh: Mesh | None = None
    try:
        mesh = build_mesh(maps, frame, EFFORTS[settings.quality].voxel_pixels)
    except Exception as error:
        yield Notice(f"There is no mesh. {explain(error)}", warning=True)
    if mesh:
        yield mesh
    yield Progress(Stage.SURFACE, 1.0)
    return mesh, Evidence(pictures, [b"" for _ in maps])


def remesh(evidence: Evidence, settings: Settings) -> Iterator[Event]:
    """Yields events, of which the last is the MeshResult."""
    raise FewviewError("This result holds no depth maps.")
