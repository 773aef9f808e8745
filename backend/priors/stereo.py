"""Disparity between the two images of a rectified pair."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from protocol.arrays import Bytes, Floats
from protocol.errors import FewviewError

FILE_VARIABLE = "FEWVIEW_STEREO_MODEL"
StereoMatcher = Callable[[Bytes, Bytes, float], Floats]
"""From left and right RGB and the largest disparity expected, to the left's disparity: not positive where unknown."""
_WINDOW = 5
_MULTIPLE = 32


def semi_global(left: Bytes, right: Bytes, reach: float) -> Floats:
    count, area = 16 * int(reach // 16 + 1), 3 * _WINDOW**2
    matcher = cv2.StereoSGBM.create(
        0, count, _WINDOW, P1=8 * area, P2=32 * area, uniquenessRatio=5, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY
    )
    # OpenCV gives up on the first `count` columns, so those are made padding.
    padded = (np.pad(image, ((0, 0), (count, 0), (0, 0)), "edge") for image in (left, right))
    return (matcher.compute(next(padded), next(padded))[:, count:] / 16).astype(np.float32)


class StereoNetwork:
    """An ONNX file that takes left and right (1, 3, H, W) RGB from 0 to 255, and gives the left's disparity."""

    def __init__(self, file: Path) -> None:
        try:
            import onnxruntime

            wanted = {"CUDAExecutionProvider", "CPUExecutionProvider"}
            usable = [name for name in onnxruntime.get_available_providers() if name in wanted]
            self._session = onnxruntime.InferenceSession(file, providers=usable)
        except Exception as error:  # onnxruntime's errors share no other base
            raise FewviewError(f"{FILE_VARIABLE} names {file}, which cannot be loaded: {error!s:.200}") from None
        self._inputs = self._session.get_inputs()
        if [(len(each.shape), each.type) for each in self._inputs] != [(4, "tensor(float)")] * 2:
            raise FewviewError(f"{file} is not a stereo network: it must take two float32 images, left and right.")

    def __call__(self, left: Bytes, right: Bytes, reach: float) -> Floats:
        height, width = (
            fixed if isinstance(fixed, int) else -(-side // _MULTIPLE) * _MULTIPLE
            for fixed, side in zip(self._inputs[0].shape[2:], left.shape, strict=False)
        )
        images = {
            slot.name: cv2.resize(image.astype(np.float32), (width, height)).transpose(2, 0, 1)[None]
            for slot, image in zip(self._inputs, (left, right), strict=True)
        }
        disparity = self._session.run(None, images)[0].squeeze().astype(np.float32)
        return np.asarray(cv2.resize(disparity, left.shape[1::-1]) * (left.shape[1] / width), np.float32)
