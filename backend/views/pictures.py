"""Turns views into what an ideal pinhole camera would have seen, at a bounded size."""

import io
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from backend.images.decoding import resize, size_within
from backend.views.view import View
from protocol.arrays import Bytes
from protocol.camera import Camera, Lens
from protocol.errors import FewviewError

_BAND = 512
"""Rows that are undistorted at once, so that the maps stay small."""


def ideal_view(view: View, pixels: float) -> View:
    """Its camera is a pinhole with exactly the image's size. The frame is the same whatever the number of pixels."""
    height, width, _ = view.rgba.shape
    size = size_within(width, height, pixels)
    if view.camera.lens == Lens():
        return resized(view, size)
    given, ideal, depth = view.camera, _ideal_camera(view), view.depth
    rgba = _undistorted(resize(view.rgba, size), given, ideal, cv2.INTER_CUBIC)
    depth = None if depth is None else _undistorted(depth, given, ideal, cv2.INTER_NEAREST)
    return View(view.name, ideal.resized(*size), rgba, depth)


def resized(view: View, size: tuple[int, int]) -> View:
    rgba = view.rgba if size == view.rgba.shape[1::-1] else resize(view.rgba, size)
    return replace(view, camera=view.camera.resized(*size), rgba=rgba)


def is_cut_out(view: View) -> bool:
    """Whether the view shows an object by itself: its alpha leaves little more than a corner at the frame's edge."""
    alpha = view.rgba[..., 3]
    return bool((np.concatenate([alpha[0], alpha[-1], alpha[:, 0], alpha[:, -1]]) < 128).mean() > 0.75)


def encoded(rgba: Bytes) -> bytes:
    """PNG if it needs alpha, and otherwise JPEG."""
    file, image = io.BytesIO(), Image.fromarray(rgba)
    if rgba[..., 3].min() < 255:
        image.save(file, "PNG", compress_level=1)
    else:
        image.convert("RGB").save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue()


def _ideal_camera(view: View) -> Camera:
    """Zoomed in just far enough that every pixel comes from inside the photo."""
    camera = view.camera
    coarse = camera.resized(96, 96)
    for zoom in (1.004 ** np.arange(176)).tolist():
        x, y = _source_pixels(coarse, replace(coarse, fx=coarse.fx * zoom, fy=coarse.fy * zoom))
        if min(x.min(), y.min()) > -0.02 and max(x.max(), y.max()) < 95.02:
            return replace(camera, fx=camera.fx * zoom, fy=camera.fy * zoom, lens=Lens())
    raise FewviewError(f"The lens distortion of {view.name} is too strong to undo. Check its k and p values.")


def _undistorted(image: np.ndarray, given: Camera, ideal: Camera, method: int) -> np.ndarray:
    size, result = image.shape[1::-1], np.empty_like(image)
    given, ideal = given.resized(*size), ideal.resized(*size)
    for top in range(0, len(image), _BAND):
        band = replace(ideal, height=min(_BAND, len(image) - top), cy=ideal.cy - top)
        x, y = _source_pixels(given, band)
        result[top : top + _BAND] = cv2.remap(image, x, y, method, borderMode=cv2.BORDER_REPLICATE)
    return result


def _source_pixels(camera: Camera, ideal: Camera) -> tuple[np.ndarray, np.ndarray]:
    lens, size = camera.lens, (ideal.width, ideal.height)
    to_opencv = np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])  # OpenCV's pixel centres are whole numbers
    given, wanted = camera.pixel_from_camera - to_opencv, ideal.pixel_from_camera - to_opencv
    if lens.fisheye:
        terms = np.array([lens.k1, lens.k2, lens.k3, lens.k4])
        return cv2.fisheye.initUndistortRectifyMap(given, terms, np.eye(3), wanted, size, cv2.CV_32FC1)
    terms = np.array([lens.k1, lens.k2, lens.p1, lens.p2, lens.k3])
    return cv2.initUndistortRectifyMap(given, terms, np.eye(3), wanted, size, cv2.CV_32FC1)
