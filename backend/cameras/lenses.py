"""What is believed about each photo's lens before any match, and which photos share one."""

import numpy as np

from backend.cameras.model import Model, Optics
from backend.images.decoding import Decoded
from backend.images.tags import Tags
from protocol.camera import Camera

_UNKNOWN_FOCAL = 0.5


def believed_lenses(cameras: list[Camera], images: list[Decoded], given: set[int]) -> tuple[list[Optics], list[int]]:
    """A lens for each view, and the place of the one that it uses: the first of the same camera, zoom and size."""
    keys = [n if n in given else (image.size, image.tags.lens) for n, image in enumerate(images)]
    lenses = []
    for index, (camera, image) in enumerate(zip(cameras, images, strict=True)):
        shift = 0.003 * max(camera.width, camera.height)
        doubts = np.array([_focal_doubt(image.tags), shift, shift, 0.02, 0.01])
        lenses.append(Optics(camera, doubts * (index not in given), np.zeros(5), np.array([0.003, shift, shift, 0, 0])))
    return lenses, [keys.index(key) for key in keys]


def _focal_doubt(tags: Tags) -> float:
    """Seen from straight above, focal length and height trade freely, and the tag is all there is to go by."""
    if not tags.focal:
        return _UNKNOWN_FOCAL
    return 0.005 if tags.flight and tags.flight.pitch < -80 else 0.05


def is_unknown(optics: Optics) -> bool:
    """Whether nothing but experience suggests its focal length."""
    return bool(optics.doubts[0] == _UNKNOWN_FOCAL)


def may_be_zoomed(model: Model) -> bool:
    """Whether some views share a lens only because nothing says otherwise."""
    return any(lens != view and is_unknown(model.optics(view)) for view, lens in enumerate(model.lens_of))
