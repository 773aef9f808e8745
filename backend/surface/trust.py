"""Which pixels of the depth maps go into the mesh, and how much each counts."""

import cv2
import numpy as np

from backend.cameras.pairs import baseline
from backend.depth.maps import DepthMap
from protocol.arrays import Floats

_MIN_PARALLAX = 3.0
"""In pixels. What moves less between any two views is sky, or as good as."""
_GUESS = 0.3
_REACH = 0.017
"""How far guesses may carry a surface on, as a share of the picture's size."""


def weights_of(depth_map: DepthMap, maps: list[DepthMap]) -> Floats:
    """Its confidence. Guesses count a little where they continue a confirmed surface a short way, in its colours."""
    camera = depth_map.view.camera
    core = cv2.erode(depth_map.confirmed.view(np.uint8), np.ones((5, 5), np.uint8))[..., None]
    reach = round(_REACH * core.size**0.5)
    rgb, around = depth_map.view.rgba[..., :3], np.ones((2 * reach + 1,) * 2, np.uint8)
    brightest, darkest = cv2.dilate(rgb * core, around), cv2.bitwise_not(cv2.dilate(~rgb * core, around))
    alike = (cv2.medianBlur(cv2.inRange(rgb, darkest, brightest), 9) > 0) & depth_map.solid
    backed = depth_map.confirmed | (cv2.medianBlur((depth_map.certainty > 0).view(np.uint8), 7) > 0)
    parallax = depth_map.planes[0] * camera.focal * max(baseline(camera, other.view.camera) for other in maps)
    return np.maximum(depth_map.certainty * backed, np.float32(_GUESS) * alike) * (parallax > _MIN_PARALLAX)
