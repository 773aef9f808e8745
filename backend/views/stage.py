"""The first stage of a job: which photos it uses, decoded."""

from collections.abc import Generator
from dataclasses import replace

from backend.images.decoding import DECODERS, Decoded, decode
from backend.images.duplicates import find_duplicates
from backend.limits import MAX_VIEWS, check_count, check_shape
from backend.progress import in_batches, in_stage
from backend.quality import EFFORTS
from backend.views.checks import check_apart, rigid
from backend.views.selection import select
from protocol.errors import FewviewError
from protocol.events import Notice, Progress, Stage
from protocol.scene import Photo
from protocol.settings import Settings

_MIN_PIXELS = 300_000
"""That are decoded, so that cameras are found equally well at every quality."""


def gather(
    photos: list[Photo], settings: Settings
) -> Generator[Progress | Notice, None, tuple[list[Photo], list[Decoded]]]:
    photos = yield from _chosen(photos, settings)
    pixels = max(settings.quality.pixels, 0 if all(photo.camera for photo in photos) else _MIN_PIXELS)
    decoding = in_batches(lambda photo: decode(photo, pixels), photos, size=DECODERS)
    images = yield from in_stage(decoding, Stage.PREPARE, 0.4, 1)
    return (yield from _distinct(photos, images))


def _chosen(photos: list[Photo], settings: Settings) -> Generator[Progress | Notice, None, list[Photo]]:
    check_count(len(photos))
    count = settings.views or EFFORTS[settings.quality].views
    if min(count, len(photos)) > MAX_VIEWS:
        raise FewviewError(f"A job can use up to {MAX_VIEWS} views, not {count}. Ask for fewer.")
    photos = [replace(photo, camera=rigid(photo.name, photo.camera)) if photo.camera else photo for photo in photos]
    if len(photos) > count:
        chosen = [photos[index] for index in (yield from in_stage(select(photos, count), Stage.PREPARE, 0, 0.4))]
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
