"""What is believed about each photo's lens before any match, and which photos share one."""

import numpy as np

from backend.cameras.model import Optics
from backend.views.images import Decoded
from protocol.camera import Camera


def believed_lenses(cameras: list[Camera], images: list[Decoded], given: set[int]) -> tuple[list[Optics], list[int]]:
    """A lens for each view, and the place of the one that it uses: the first of the same camera, zoom and size."""
    keys = [n if n in given else (image.size, image.tags.lens) for n, image in enumerate(images)]
    lenses = []
    for index, (camera, image) in enumerate(zip(cameras, images, strict=True)):
        shift = 0.003 * max(camera.width, camera.height)
        doubts = np.array([0.05 if image.tags.focal else 0.5, shift, shift, 0.02, 0.01])
        lenses.append(Optics(camera, doubts * (index not in given), np.zeros(5)))
    return lenses, [keys.index(key) for key in keys]
