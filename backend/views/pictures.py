"""Turns given views into working pictures: undistorted, of a bounded size, in the scene frame."""

from dataclasses import replace

import cv2
import numpy as np

from backend.cameras.frame import SceneFrame
from backend.views.images import resize, size_within
from backend.views.view import View
from protocol.camera import Camera, Lens
from protocol.errors import FewviewError


def working_view(view: View, frame: SceneFrame, pixels: float) -> View:
    """A view whose camera is an ideal pinhole with exactly the image's size."""
    height, width, _ = view.rgba.shape
    depth = None if view.depth is None else view.depth / np.float32(frame.unit)
    view = resized(replace(view, camera=frame.adopt(view.camera), depth=depth), size_within(width, height, pixels))
    return view if view.camera.lens == Lens() else _undistorted(view)


def resized(view: View, size: tuple[int, int]) -> View:
    return replace(view, camera=view.camera.resized(*size), rgba=resize(view.rgba, size))


def is_cut_out(view: View) -> bool:
    """Whether the view shows an object by itself: its alpha leaves little more than a corner at the frame's edge."""
    alpha = view.rgba[..., 3]
    return bool((np.concatenate([alpha[0], alpha[-1], alpha[:, 0], alpha[:, -1]]) < 128).mean() > 0.75)


def _undistorted(view: View) -> View:
    """Zooms in just far enough that every pixel comes from inside the photo."""
    camera = view.camera
    for zoom in 1.02 ** np.arange(36):
        ideal = replace(camera, fx=camera.fx * float(zoom), fy=camera.fy * float(zoom), lens=Lens())
        x, y = _source_pixels(camera, ideal)
        if camera.frames(x + 0.5, y + 0.5, np.ones(1)).all():
            rgba = cv2.remap(view.rgba, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            return View(view.name, ideal, np.asarray(rgba, np.uint8))
    raise FewviewError(f"The lens distortion of {view.name} is too strong to undo. Check its k and p values.")


def _source_pixels(camera: Camera, ideal: Camera) -> tuple[np.ndarray, np.ndarray]:
    lens, size = camera.lens, (camera.width, camera.height)
    to_opencv = np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])  # OpenCV's pixel centres are whole numbers
    given, wanted = camera.pixel_from_camera - to_opencv, ideal.pixel_from_camera - to_opencv
    if lens.fisheye:
        terms = np.array([lens.k1, lens.k2, lens.k3, lens.k4])
        return cv2.fisheye.initUndistortRectifyMap(given, terms, np.eye(3), wanted, size, cv2.CV_32FC1)
    terms = np.array([lens.k1, lens.k2, lens.p1, lens.p2, lens.k3])
    return cv2.initUndistortRectifyMap(given, terms, np.eye(3), wanted, size, cv2.CV_32FC1)
