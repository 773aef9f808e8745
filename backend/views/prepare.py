"""The first stages of a job: from photos as they were saved to ideal views with known cameras."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from backend.cameras.checks import MAX_VIEWS, check_apart, check_count, check_shape, rigid
from backend.cameras.frame import SceneFrame
from backend.cameras.placement import Placement
from backend.kernels.threads import each
from backend.quality import EFFORTS
from backend.views.batches import DECODERS, in_batches, relayed
from backend.views.duplicates import find_duplicates
from backend.views.exposure import exposed, find_gains, follows_content, sparse_matches
from backend.views.images import Decoded, decode, size_within
from backend.views.pictures import encoded, ideal_view
from backend.views.selection import select
from backend.views.view import View
from protocol.arrays import Doubles
from protocol.camera import Camera, Lens
from protocol.errors import FewviewError
from protocol.events import Notice, PlacedView, Progress, Stage
from protocol.evidence import Picture
from protocol.scene import Photo
from protocol.settings import Quality, Settings

T = TypeVar("T")
_VIEWS = {Quality.DRAFT: 20, Quality.STANDARD: 24, Quality.HIGH: 48}
_FULL_PICTURES = 8
"""More pictures than this share the pixels of so many."""
_MIN_PIXELS = 300_000
"""That are decoded, so that cameras are found equally well at every quality."""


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
    photos = yield from _chosen(photos, settings)
    posed = all(photo.camera for photo in photos)
    pixels: float = max(settings.quality.pixels, 0 if posed else _MIN_PIXELS)
    decoding = in_batches(lambda photo: decode(photo, pixels), photos, size=DECODERS)
    images = yield from _told(decoding, Stage.PREPARE, 0.4, 1 if not posed else 0.7)
    photos, images = yield from _distinct(photos, images)

    if all(photo.camera for photo in photos):
        given = {n: photo.camera.resized(*images[n].size) for n, photo in enumerate(photos) if photo.camera}
        check_apart(list(given.values()))
        placement, matches = Placement(given), None
    else:
        placement = yield from _found(photos, images, settings.seed)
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
    pictures = yield from _told(making, *((Stage.PREPARE, 0.7, 1) if posed else (Stage.CAMERAS, 0.9, 1)))
    placed = [PlacedView(photo.name, camera) for photo, camera in zip(photos, cameras, strict=True)]
    return Prepared(frame, views, placed, pictures, placement.priors)


def _told(
    work: Generator[float | Notice, None, T], stage: Stage, start: float, end: float
) -> Generator[Progress | Notice, None, T]:
    """Turns the fractions that a piece of work yields into its part of a stage's progress."""

    def told(news: float | Notice) -> Progress | Notice:
        return news if isinstance(news, Notice) else Progress(stage, min(start + (end - start) * news, end))

    result = yield from relayed(work, told)
    yield Progress(stage, end)
    return result


def _chosen(photos: list[Photo], settings: Settings) -> Generator[Progress | Notice, None, list[Photo]]:
    check_count(len(photos))
    count = settings.views or _VIEWS[settings.quality]
    if min(count, len(photos)) > MAX_VIEWS:
        raise FewviewError(f"A job can use up to {MAX_VIEWS} views, not {count}. Ask for fewer.")
    photos = [replace(photo, camera=rigid(photo.name, photo.camera)) if photo.camera else photo for photo in photos]
    if len(photos) > count:
        chosen = [photos[index] for index in (yield from _told(select(photos, count), Stage.PREPARE, 0, 0.4))]
        yield Notice(f"Using {count} of the {len(photos)} views: {', '.join(photo.name for photo in chosen)}.")
        photos = chosen
    if all(photo.camera for photo in photos):
        check_apart([photo.camera for photo in photos if photo.camera])
    return photos


def _distinct(photos: list[Photo], images: list[Decoded]) -> Generator[Notice, None, tuple[list[Photo], list[Decoded]]]:
    """Of two copies, the one with a camera stays. Renders with depth may well look alike, and all stay."""
    for photo, image in zip(photos, images, strict=True):
        check_shape(photo.name, *image.size)
    order = sorted(range(len(photos)), key=lambda index: photos[index].camera is None)
    repeats = {order[a]: order[b] for a, b in find_duplicates([images[index].rgba for index in order]).items()}
    repeats = {copy: first for copy, first in repeats.items() if photos[copy].depth is None}
    kept = [index for index in range(len(photos)) if index not in repeats]
    for copy, first in repeats.items():
        fact = f"{photos[copy].name} is the same picture as {photos[first].name}"
        if len(kept) < 2:
            raise FewviewError(f"{fact}, so there is no depth to see. Give photos from at least two places.")
        yield Notice(f"{fact}, and was left out.", warning=True)
    return [photos[index] for index in kept], [images[index] for index in kept]


def _found(photos: list[Photo], images: list[Decoded], seed: int) -> Generator[Progress | Notice, None, Placement]:
    yield Progress(Stage.CAMERAS, 0.0)
    try:
        from backend.cameras.finding import find_cameras
    except ModuleNotFoundError as error:
        raise FewviewError(f"Photos without cameras need {error.name}: pip install {error.name}.") from None
    return (yield from _told(find_cameras(photos, images, seed), Stage.CAMERAS, 0, 0.9))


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
