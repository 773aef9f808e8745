"""One job from start to end: views -> cameras -> depth maps -> points and mesh -> splats.

Points and mesh come before the fit, which they do not depend on, so that they can be seen sooner.
"""

import time
from collections.abc import Generator, Iterator

import torch

from backend.cameras.frame import SceneFrame
from backend.depth.maps import DepthMap, pixel_size
from backend.depth.stereo import estimate_depths
from backend.devices import choose_device
from backend.fit.loop import fit
from backend.fit.outputs import for_preview, new_view, visible
from backend.fit.recipes import prepare_fit
from backend.kernels.jit import is_compiled
from backend.log import Log
from backend.quality import EFFORTS
from backend.splats.gaussians import Gaussians
from backend.surface.cloud import build_cloud
from backend.surface.stage import make_surface, remesh
from backend.views.prepare import prepare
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
    choice = choose_device(settings.device)
    yield Notice(f"Using the {choice.name}, because {choice.reason}.")
    if not is_compiled():
        yield Notice("Compiling for this machine. Only the first run needs this, and it takes about 10 seconds.")
    given = yield from prepare(photos, settings)
    yield Cameras(given.placed)

    maps, lonely = yield from estimate_depths(
        given.views, EFFORTS[settings.quality].stereo_rounds, settings.seed, choice.device
    )
    for index in lonely:
        yield Notice(
            f"{given.placed[index].name} shares no surface with the other views, and was left out. "
            "Check its camera, or add a view between it and the others.",
            warning=True,
        )
    kept, frame = [index for index in range(len(given.views)) if index not in lonely], given.frame
    yield (cloud := build_cloud(maps, frame))
    mesh, evidence = yield from make_surface(maps, [given.pictures[index] for index in kept], frame, settings)

    gaussians = yield from _fit(maps, settings, choice.device, frame if previews else None)
    middle = min(maps, key=lambda each_map: each_map.view.camera.centre @ each_map.view.camera.centre)
    camera, towards = middle.view.camera, maps[middle.neighbours[0]].view.camera
    picture = new_view(gaussians, camera, towards, pixel_size(maps) * camera.focal)

    priors = given.priors | {"multi-view depth": "built-in PatchMatch"}
    report = Report(__version__, settings, choice.name, choice.reason, priors, log.seconds, log.warnings)
    placed = [given.placed[index] for index in kept]
    yield Result(placed, cloud, gaussians.export(frame), mesh, picture, evidence, report)


def _fit(
    maps: list[DepthMap], settings: Settings, device: torch.device, preview_frame: SceneFrame | None
) -> Generator[Event, None, Gaussians]:
    yield Progress(Stage.FIT, 0.0)
    gaussians, schedule = prepare_fit(maps, settings, EFFORTS[settings.quality])
    start, views = gaussians.map(lambda tensor: tensor.to(device)), [each_map.view for each_map in maps]
    next_preview = 0.0
    for done, gaussians in enumerate(fit(start, views, schedule, pixel_size(maps), settings.seed), 1):
        yield Progress(Stage.FIT, done / schedule.steps)
        if preview_frame and (began := time.perf_counter()) >= next_preview:
            yield SplatPreview.of(for_preview(gaussians).export(preview_frame))
            # However large previews get, they take a small share of the time.
            next_preview = began + max(_PREVIEW_SECONDS, 70 * (time.perf_counter() - began))
    return visible(gaussians)
