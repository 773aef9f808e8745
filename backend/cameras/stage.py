"""From photos as they were saved to ideal views with known cameras."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from backend.cameras.exposure import exposed, find_gains, follows_content, sparse_matches
from backend.cameras.frame import SceneFrame
from backend.cameras.placement import Placement
from backend.images.decoding import DECODERS, Decoded, decode, size_within
from backend.kernels.threads import each
from backend.progress import in_batches, in_stage
from backend.quality import EFFORTS
from backend.views.checks import check_apart
from backend.views.pictures import encoded, ideal_view
from backend.views.stage import gather
from backend.views.view import View
from protocol.arrays import Doubles
from protocol.camera import Camera, Lens
from protocol.events import Notice, PlacedView, Progress, Stage
from protocol.evidence import Picture
from protocol.scene import Photo
from protocol.settings import Settings

_FULL_PICTURES = 8
"""More pictures than this share the pixels of so many."""


@dataclass(frozen=True)
class Prepared:
    """Each list has one entry for each view that has a camera, in the same order."""

    frame: SceneFrame
    views: list[View]
    """At the working size, in the scene frame."""
    placed: list[PlacedView]
    pictures: list[Picture]
    """The same frames as `views`, with as many pixels as a texture can use."""
    priors: dict[str, str]
    """The provider that filled each role."""


def prepare(photos: list[Photo], settings: Settings) -> Generator[Progress | Notice, None, Prepared]:
    effort = EFFORTS[settings.quality]
    photos, images = yield from gather(photos, settings)
    if posed := all(photo.camera for photo in photos):
        given = {n: photo.camera.resized(*images[n].size) for n, photo in enumerate(photos) if photo.camera}
        check_apart(list(given.values()))
        placement, matches = Placement(given), None
    else:
        yield Progress(Stage.CAMERAS, 0.0)
        from backend.cameras.finding import find_cameras  # slow to import, and posed jobs do without

        placement = yield from in_stage(find_cameras(photos, images, settings.seed), Stage.CAMERAS, 0, 0.9)
        matches = placement.matches
    photos, images = [photos[n] for n in placement.cameras], [images[n] for n in placement.cameras]
    cameras = list(placement.cameras.values())
    frame, pixels = SceneFrame.around(cameras), min(settings.quality.pixels, effort.total_pixels / len(photos))
    views = each(partial(_working_view, frame=frame, pixels=pixels), photos, images, cameras)

    gains = np.ones((len(photos), 3))
    if matches is not None:
        gains = find_gains([image.rgba for image in images], matches)
    elif all(photo.depth is None for photo in photos):  # those are renders, whose every difference is real
        gains = find_gains([view.rgba for view in views], sparse_matches(views))
    if (gains != 1).any():
        yield Notice(f"Evened out exposure and white balance, by up to {np.abs(np.log2(gains)).max():.1f} stops.")
        if not (posed and follows_content([view.rgba for view in views], gains)):
            views = [replace(view, rgba=exposed(view.rgba, gain)) for view, gain in zip(views, gains, strict=True)]

    most = effort.picture_pixels * min(_FULL_PICTURES / len(photos), 1)
    making = in_batches(
        lambda n: _picture(photos[n], images[n], cameras[n], gains[n], most), range(len(photos)), size=DECODERS
    )
    pictures = yield from in_stage(making, *((Stage.PREPARE, 1, 1) if posed else (Stage.CAMERAS, 0.9, 1)))
    placed = [PlacedView(photo.name, camera) for photo, camera in zip(photos, cameras, strict=True)]
    return Prepared(frame, views, placed, pictures, placement.priors)


def _working_view(photo: Photo, image: Decoded, camera: Camera, frame: SceneFrame, pixels: float) -> View:
    depth = None if photo.depth is None or not photo.camera else photo.depth / np.float32(frame.unit)
    return ideal_view(View(photo.name, frame.adopt(camera), image.rgba, depth), pixels)


def _picture(photo: Photo, image: Decoded, camera: Camera, gains: Doubles, pixels: float) -> Picture:
    size = size_within(*image.size, pixels)
    if image.plain and size == image.size and camera.lens == Lens() and (gains == 1).all():
        return Picture(photo.name, camera, photo.file)
    rgba = image.rgba if image.rgba.shape[1] >= size[0] else decode(photo, pixels).rgba
    view = ideal_view(View(photo.name, camera, rgba), np.inf if rgba.shape[1] == size[0] else pixels)
    return Picture(photo.name, view.camera, encoded(exposed(view.rgba, gains)))
