"""One job from start to end: views -> cameras -> depth maps -> points and mesh -> splats.

Points and mesh come before the fit, which they do not depend on, so that they can be seen sooner.
"""

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from backend.cameras.checks import checked
from backend.cameras.frame import SceneFrame
from backend.depth.maps import DepthMap, pixel_size
from backend.depth.stereo import estimate_depths
from backend.devices import choose_device
from backend.failures import explain
from backend.fit.loop import fit
from backend.fit.outputs import for_preview, new_view, visible
from backend.fit.recipes import prepare_fit
from backend.kernels.jit import is_compiled
from backend.kernels.threads import each
from backend.quality import EFFORTS
from backend.splats.gaussians import Gaussians
from backend.surface.cloud import build_cloud
from backend.surface.mesh import build_mesh
from backend.views.pictures import working_view
from protocol import __version__
from protocol.events import Event, Notice, PlacedView, Progress, Report, Result, Stage
from protocol.preview import SplatPreview
from protocol.scene import Mesh, View
from protocol.settings import Settings

_PREVIEW_SECONDS = 0.25


def reconstruct(views: list[View], settings: Settings, previews: bool = False) -> Iterator[Event]:
    """Yields events, of which the last is the Result. Raises FewviewError if the views cannot give one."""
    log, effort = _Log(), EFFORTS[settings.quality]
    with log.timing(Stage.PREPARE):
        yield Progress(Stage.PREPARE, 0.0)
        views, choice = checked(views), choose_device(settings.device)
        yield Notice(f"Using the {choice.name}, because {choice.reason}.")
        if not is_compiled():
            yield Notice("Compiling for this machine. Only the first run needs this, and it takes about 10 seconds.")
        frame = SceneFrame.around([view.camera for view in views])
        pixels = min(settings.quality.pixels, effort.total_pixels / len(views))
        working = each(lambda view: working_view(view, frame, pixels), views)
        yield Progress(Stage.PREPARE, 1.0)

    with log.timing(Stage.DEPTH):
        maps, lonely = yield from estimate_depths(working, effort.stereo_rounds, settings.seed)
        for index in lonely:
            yield log.warn(
                f"{views[index].name} shares no surface with the other views, and was left out. "
                "Check its camera, or add a view between it and the others."
            )
        placed = [PlacedView(view.name, view.camera) for index, view in enumerate(views) if index not in lonely]

    with log.timing(Stage.SURFACE):
        yield Progress(Stage.SURFACE, 0.0)
        yield (cloud := build_cloud(maps, frame))
        yield Progress(Stage.SURFACE, 0.2)
        mesh: Mesh | None = None
        try:
            mesh = build_mesh(maps, frame, effort.voxel_pixels)
        except Exception as error:  # the splats are worth having without it
            yield log.warn(f"There is no mesh. {explain(error)}")
        if mesh:
            yield mesh
        yield Progress(Stage.SURFACE, 1.0)

    with log.timing(Stage.FIT):
        gaussians = yield from _fit(maps, settings, choice.device, frame if previews else None)
        middle = min(maps, key=lambda each_map: each_map.view.camera.centre @ each_map.view.camera.centre)
        camera, towards = middle.view.camera, maps[middle.neighbours[0]].view.camera
        picture = new_view(gaussians, camera, towards, pixel_size(maps) * camera.focal)

    priors = {"multi-view depth": "built-in PatchMatch"}
    report = Report(__version__, settings, choice.name, choice.reason, priors, log.seconds, log.warnings)
    yield Result(placed, cloud, gaussians.export(frame), mesh, picture, report)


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


@dataclass
class _Log:
    seconds: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def timing(self, stage: Stage) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds[stage.value] = round(time.perf_counter() - began, 3)

    def warn(self, text: str) -> Notice:
        self.warnings.append(text)
        return Notice(text, warning=True)
