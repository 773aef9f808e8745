"""What one view sees of the mesh, and how well."""

from dataclasses import dataclass

import cv2
import numpy as np

from backend.depth.maps import DepthMap
from backend.surface.topology import Surface, unit
from backend.surface.triangles import draw
from protocol.arrays import Floats

# In pixel widths:
_SLACK = 3.0  # how far behind the depth buffer a point still counts as seen
_STEP = 15.0  # a difference in depth that is a silhouette, or something that the mesh lacks
_FEATHER = 4.0  # how far from a silhouette colours may belong to the other side


@dataclass(frozen=True, eq=False)
class Sight:
    horizon: Floats
    """(H, W): the inverse depth beyond which a point is hidden."""
    purity: Floats
    """(H, W), above 0 and up to 1: how surely a pixel's colour is that of the mesh there."""
    quality: Floats
    """(N,): for each vertex, purity times how squarely it faces the view; 0 if it is hidden."""
    rgb: Floats
    """(N, 3): each vertex's colour in this view."""
    confirmed: Floats
    """(N,): 1 where stereo confirmed the vertex's pixel."""


def sight_of(surface: Surface, normals: Floats, depth_map: DepthMap) -> Sight:
    camera, measured = depth_map.view.camera, depth_map.planes[0]
    x, y, depth = camera.project(surface.positions)
    projected = np.stack([x, y, np.where(depth > 0, 1 / np.maximum(depth, 1e-9), 0)], 1)
    drawn = draw(projected[surface.faces], camera.width, camera.height).nearness

    around = np.ones((3, 3), np.uint8)
    # A crop can take away what stood in front, but the photo still shows it.
    blocker = np.where(depth_map.confirmed, measured * (1 - 2 * _STEP / camera.focal), 0)
    horizon = cv2.erode(np.maximum(drawn, blocker), around) * (1 - _SLACK / camera.focal)
    farthest = cv2.erode(drawn, around)
    smooth = (cv2.dilate(drawn, around) - farthest < farthest * (_STEP / camera.focal)) & depth_map.solid
    clearance = cv2.distanceTransform(smooth.view(np.uint8), cv2.DIST_L2, 3)
    gap = (drawn / measured - 1) * (camera.focal / _STEP)
    purity = (np.minimum(clearance / _FEATHER, 1) ** 2 / (1 + gap * gap) + 0.01) * _vignette(*drawn.shape)
    horizon[~depth_map.solid] = np.inf

    seen = depth_map.look_up(surface.positions)
    pixels = seen.rows, seen.columns
    facing = np.einsum("ni,ni->n", unit(camera.centre.astype(np.float32) - surface.positions), normals)
    quality = purity[pixels] * facing.clip(0, 1) * (seen.framed & (1 / seen.depth > horizon[pixels]))
    rgb = cv2.GaussianBlur(depth_map.view.rgba, (3, 3), 0.6)[pixels][:, :3]
    arrays = horizon, purity, quality, rgb, depth_map.confirmed[pixels]
    return Sight(*(array.astype(np.float32, copy=False) for array in arrays))


def _vignette(height: int, width: int) -> Floats:
    """Falls towards the frame's edge, so that a view hands over to the next one gradually."""
    rows, columns = (np.minimum(np.arange(side) + 1, side - np.arange(side)) for side in (height, width))
    return np.minimum(np.minimum.outer(rows, columns) / (0.04 * max(height, width)), 1).astype(np.float32)
