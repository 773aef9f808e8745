"""Coarse guesses at what no view shows, beyond the frames and behind things, so that new views have no black gaps."""

from dataclasses import replace

import cv2
import numpy as np

from backend.depth.fill import fill
from backend.depth.maps import DepthMap
from backend.images.decoding import size_within
from backend.splats.discs import discs
from backend.splats.gaussians import Gaussians
from backend.views.pictures import is_cut_out, resized
from backend.views.view import View

_CELLS = 3000
"""Splats to the area of a frame."""
_BORDER = 32
"""How many of them reach past each edge."""
_MAX_COPIES = 3
_HIDDEN = -8
"""The lead, in pixels of parallax, at which a guess is safely behind what another view shows."""


def backdrop(own: DepthMap, maps: list[DepthMap]) -> Gaussians:
    """Empty for a cut-out, whose surroundings are meant to be empty."""
    if is_cut_out(own.view):
        return discs(own, np.empty(0, int), np.empty(0, int), 1.0, opacity_logit=0.0, backdrop=True)
    camera = own.view.camera
    small = resized(own.view, size_within(camera.width, camera.height, _CELLS))
    parts = []
    for (layer, wanted), sigma, lead in ((_beyond(own, small), 1.0, _HIDDEN), (_behind(own, small), 0.8, 0)):
        rows, columns = np.nonzero(wanted & layer.solid)
        points, kept = layer.points(rows, columns), np.ones(len(rows), bool)
        copies = own.look_up(points).framed.astype(int)
        for other in own.nearest(maps):
            seen = other.look_up(points)
            copies += seen.framed
            kept &= ~seen.framed | ((other.lead(seen, own) <= lead) & other.solid[seen.rows, seen.columns])
            # Viewers stand among the cameras, and would find a guess there in their faces.
            kept &= np.linalg.norm(points - other.view.camera.centre, axis=1) > other.clearance
        # Each view that frames a spot puts its own guess there, and a few are enough to cover it.
        kept &= np.random.default_rng(len(rows)).random(len(rows)) * copies < _MAX_COPIES
        parts.append(discs(layer, rows[kept], columns[kept], sigma, opacity_logit=-1.0, backdrop=True))
    return parts[0].joined(parts[1])


def _beyond(own: DepthMap, small: View) -> tuple[DepthMap, np.ndarray]:
    """The view with a wide border, in which its planes go on and its colours blur more with distance."""
    camera, border = small.camera, ((_BORDER, _BORDER), (_BORDER, _BORDER), (0, 0))
    known = np.pad(np.ones((camera.height, camera.width), bool), _BORDER)
    distance = cv2.distanceTransform((~known).view(np.uint8), cv2.DIST_L2, 3)
    rgba, weighted = np.pad(small.rgba, border, "edge").astype(np.float32), np.pad(small.rgba, border).astype("f")
    for sigma in (1, 2, 4, 8, 16):
        weights = cv2.GaussianBlur(known.astype(np.float32), (0, 0), sigma)[..., None]
        rgba = np.where(
            distance[..., None] >= sigma, cv2.GaussianBlur(weighted, (0, 0), sigma) / (weights + 1e-12), rgba
        )

    planes = np.pad(own.planes_at(camera.width, camera.height), border[::-1])
    planes = fill(planes, known, np.moveaxis(rgba, 2, 0), camera.focal)
    planes[0] = planes[0].clip(0.8 * own.planes[0].min(), np.percentile(own.planes[0, ::4, ::4], 90))
    height, width = known.shape
    wide = replace(camera, width=width, height=height, cx=camera.cx + _BORDER, cy=camera.cy + _BORDER)
    return DepthMap(View(small.name, wide, rgba.astype(np.uint8)), planes, known), ~known


def _behind(own: DepthMap, small: View) -> tuple[DepthMap, np.ndarray]:
    """A coarser sheet a little behind the farthest surface nearby, seen through the gaps that open beside things."""
    width, height = small.camera.width, small.camera.height
    farthest = cv2.erode(cv2.resize(own.planes[0], (4 * width, 4 * height)), np.ones((21, 21), np.uint8))
    sheet = resized(small, (width // 2, height // 2))
    planes = np.zeros((3, height // 2, width // 2), np.float32)
    planes[0] = 0.93 * cv2.resize(farthest, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    everywhere = np.ones(planes[0].shape, bool)
    return DepthMap(sheet, planes, ~everywhere), everywhere
