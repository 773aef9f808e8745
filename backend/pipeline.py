"""One job from start to end: photos -> cameras -> depth maps -> points, splats and mesh.

The mesh is built while the splats are fitted, unless the method makes its surface from them.
"""

import time
from collections.abc import Generator, Iterator

from backend.cameras.frame import SceneFrame
from backend.cameras.stage import prepare
from backend.depth.maps import pixel_size
from backend.depth.stage import estimate_depths
from backend.devices import choose_device
from backend.fit.loop import Fit
from backend.fit.outputs import for_preview, new_view, visible
from backend.fit.stage import prepare_fit, recipe_for
from backend.kernels.jit import is_compiled
from backend.log import Log
from backend.progress import relayed
from backend.quality import EFFORTS
from backend.splats.gaussians import Gaussians
from backend.surface.cloud import build_cloud
from backend.surface.stage import begin_surface, remesh
from protocol import __version__
from protocol.events import Cameras, Event, Notice, Progress, Report, Result, Stage
from protocol.messages import Remesh, Work
from protocol.preview import SplatPreview
from protocol.scene import Photo
from protocol.settings import Settings

_PREVIEW_SECONDS = 0.25


def run(work: Work, previews: bool = False) -> Iterator[Event]:
    if isinstance(work, Remesh):
        return remesh(work.evidence, work.settings)
    return reconstruct(work.photos, work.settings, previews)


def reconstruct(photos: list[Photo], settings: Settings, previews: bool = False) -> Iterator[Event]:
    """Yields events, of which the last is the Result. Raises FewviewError if the photos cannot give one."""
    log = Log()
    return log.following(_stages(photos, settings, previews, log))


def _stages(photos: list[Photo], settings: Settings, previews: bool, log: Log) -> Iterator[Event]:
    yield Progress(Stage.PREPARE, 0.0)
    recipe, choice = recipe_for(settings), choose_device(settings.device)
    yield Notice(f"Using the {choice.name}, because {choice.reason}.")
    if not is_compiled():
        yield Notice("Compiling for this machine. Only the first run needs this, and it takes under a minute.")
    given = yield from prepare(photos, settings)
    yield Cameras(given.placed)

    stereo = estimate_depths(given.views, EFFORTS[settings.quality].stereo_rounds, settings.seed, choice.device)
    maps, lonely = yield from relayed(
        stereo, lambda news: news if isinstance(news, Progress) else build_cloud(news, given.frame)
    )
    for index in lonely:
        yield Notice(
            f"{given.placed[index].name} shares no surface with the other views, and was left out. "
            "Check its camera, or add a view between it and the others.",
            warning=True,
        )
    kept, frame = [index for index in range(len(given.views)) if index not in lonely], given.frame
    yield (cloud := build_cloud(maps, frame))
    pictures = [given.pictures[index] for index in kept]
    if not recipe.surface:
        surface = begin_surface(maps, pictures, frame, settings)

    yield Progress(Stage.FIT, 0.0)
    fit, providers = yield from prepare_fit(maps, settings, choice.device)
    gaussians = yield from _fit(fit, frame if previews else None)
    if recipe.surface:
        surface = begin_surface(recipe.surface(gaussians, maps), pictures, frame, settings)
    middle = min(maps, key=lambda each_map: each_map.view.camera.centre @ each_map.view.camera.centre)
    camera, towards = middle.view.camera, maps[middle.neighbours[0]].view.camera
    picture = new_view(gaussians, camera, towards, pixel_size(maps) * camera.focal)
    mesh, evidence = yield from surface

    priors = given.priors | {"multi-view depth": "built-in PatchMatch"} | providers
    report = Report(__version__, settings, choice.name, choice.reason, priors, log.seconds, log.warnings)
    placed = [given.placed[index] for index in kept]
    yield Result(placed, cloud, gaussians.export(frame), mesh, picture, evidence, report)


def _fit(fit: Fit, preview_frame: SceneFrame | None) -> Generator[Event, None, Gaussians]:
    next_preview = 0.0
    for done in fit.steps():
        yield Progress(Stage.FIT, done)
        if preview_frame and (began := time.perf_counter()) >= next_preview:
            yield SplatPreview.of(for_preview(fit.splats()).export(preview_frame))
            # However large previews get, they take a small share of the time.
            next_preview = began + max(_PREVIEW_SECONDS, 70 * (time.perf_counter() - began))
    return visible(fit.splats())
