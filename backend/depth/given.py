"""Depth that came with a view, as a renderer knows it."""

import cv2
import numpy as np

from backend.cameras.pairs import baseline
from backend.depth.fill import fill
from backend.depth.maps import DepthMap
from backend.views.view import View
from protocol.arrays import Floats

_MAX_SLOPE = 12.0
"""Depth over width. A steeper difference between two pixels is a step."""


def has_depth(view: View) -> bool:
    return view.depth is not None and bool(_known(view)[1].any())


def given_map(view: View, views: list[View]) -> DepthMap:
    depth, known = _known(view)
    inverse = np.divide(1, depth, out=np.zeros_like(depth), where=known)
    slopes = [_slope(inverse, axis) for axis in (1, 0)]
    planes = np.stack([inverse, *(each * (abs(each) * view.camera.focal < inverse * _MAX_SLOPE) for each in slopes)])
    planes = fill(planes, known, np.moveaxis(view.rgba, 2, 0).astype(np.float32), view.camera.focal)
    planes[0] = planes[0].clip(inverse[known].min(), inverse.max())
    others = [index for index, other in enumerate(views) if other is not view]
    nearest = sorted(others, key=lambda index: baseline(view.camera, views[index].camera))[:4]
    return DepthMap(view, np.ascontiguousarray(planes), known, tuple(nearest))


def _known(view: View) -> tuple[Floats, np.ndarray]:
    """The depth at the view's size, and where it holds."""
    assert view.depth is not None
    given = view.depth if view.depth.size else np.zeros((1, 1), np.float32)
    depth = cv2.resize(given, view.rgba.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT).astype(np.float32)
    return depth, (depth > 1e-6) & (depth < 1e6) & (view.rgba[..., 3] >= 128)


def _slope(values: Floats, axis: int) -> Floats:
    """The smaller of the differences to either side, so that it never reaches across a step."""
    back, ahead = (
        np.diff(values, axis=axis, prepend=np.float32(1e9)),
        np.diff(values, axis=axis, append=np.float32(1e9)),
    )
    return np.where(abs(back) < abs(ahead), back, ahead)
