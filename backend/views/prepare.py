"""The first stages of a job: from photos as they were saved to ideal views with known cameras."""

import io
from collections.abc import Generator
from dataclasses import dataclass, replace

from PIL import Image

from backend.cameras.checks import checked
from backend.cameras.frame import SceneFrame
from backend.kernels.threads import each
from backend.quality import EFFORTS
from backend.views.images import decode_photo
from backend.views.pictures import working_view
from backend.views.view import View
from protocol.events import Notice, PlacedView, Progress, Stage
from protocol.evidence import Picture
from protocol.scene import Photo
from protocol.settings import Settings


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
    given = checked(each(lambda photo: decode_photo(photo, effort.picture_pixels), photos))
    frame = SceneFrame.around([view.camera for view in given])
    pixels = min(settings.quality.pixels, effort.total_pixels / len(given))
    views = each(lambda view: working_view(view, frame, pixels), given)
    pictures = each(lambda view: _picture(view, frame, effort.picture_pixels), given)
    yield Progress(Stage.PREPARE, 1.0)
    return Prepared(frame, views, [PlacedView(view.name, view.camera) for view in given], pictures, {})


def _picture(view: View, frame: SceneFrame, pixels: float) -> Picture:
    ideal, file = working_view(view, frame, pixels), io.BytesIO()
    if ideal.rgba[..., 3].min() < 255:
        Image.fromarray(ideal.rgba).save(file, "PNG", compress_level=1)
    else:
        Image.fromarray(ideal.rgba[..., :3]).save(file, "JPEG", quality=95, subsampling=0)
    return Picture(view.name, replace(ideal.camera, world_from_camera=view.camera.world_from_camera), file.getvalue())
