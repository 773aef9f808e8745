"""Takes sharp frames from a video, evenly along it. The job chooses among them."""

from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from backend.images.decoding import size_within
from backend.images.sharpness import sharpness
from backend.limits import MAX_FRAME_PIXELS
from protocol.errors import FewviewError
from protocol.scene import Photo

_FRAMES = 100
_TRIES = 3
"""Of each stretch, so many frames are compared."""
_FAR = 60
"""Beyond so many frames, seeking is quicker than decoding them."""


def read_video(path: Path, name: str) -> list[Photo]:
    """Frames are named by their number, from 0."""
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        width, height = video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT)
        if width * height > MAX_FRAME_PIXELS:
            raise FewviewError(f"{path} is {width:.0f}x{height:.0f}. The limit for a video is 8K.")
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        count, photos = max(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), 0), []
        edges = np.linspace(0, count, min(count, _FRAMES) + 1).astype(int).tolist()
        for first, end in pairwise(edges):
            numbers = range(first, min(end, first + 2 * _TRIES), 2 if end - first > _TRIES else 1)
            frames = {number: frame for number in numbers if (frame := _frame(video, number)) is not None}
            if frames:
                best = max(frames, key=lambda number: _sharpness(frames[number]))
                file = cv2.imencode(".jpg", frames[best], [cv2.IMWRITE_JPEG_QUALITY, 95])[1]
                photos.append(Photo(f"{name.removesuffix(path.suffix)}_{best:06}.jpg", file.tobytes()))
    finally:
        video.release()
    if not photos:
        raise FewviewError(f"The video {path} cannot be read. Save it as MP4 or MOV, with H.264 or H.265.")
    return photos


def _frame(video: cv2.VideoCapture, number: int) -> np.ndarray | None:
    ahead = number - int(video.get(cv2.CAP_PROP_POS_FRAMES))
    if 0 <= ahead <= _FAR:
        for _ in range(ahead):
            video.grab()
    else:
        video.set(cv2.CAP_PROP_POS_FRAMES, number)
    found, frame = video.read()
    return frame if found else None


def _sharpness(frame: np.ndarray) -> float:
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    return sharpness(cv2.resize(grey, size_within(grey.shape[1], grey.shape[0], 500_000), interpolation=cv2.INTER_AREA))
