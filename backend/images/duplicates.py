"""Finds the same picture given twice, also when it was saved again at another size or in another format."""

import cv2
import numpy as np

from protocol.arrays import Bytes


def find_duplicates(images: list[Bytes]) -> dict[int, int]:
    """For each image that repeats an earlier one, that one's place. Blank images repeat nothing."""
    small = np.array([cv2.resize(rgba, (48, 48), interpolation=cv2.INTER_AREA) for rgba in images], np.float32)
    small = small[..., :3] @ np.array([0.3, 0.59, 0.11], np.float32) * small[..., 3] / 255
    repeats = {}
    for index, image in enumerate(small):
        differences = np.abs(small[:index] - image)
        same = (differences.mean((1, 2)) < min(0.8, 0.03 * image.std())) & (differences.max((1, 2)) < 10)
        if same.any():
            repeats[index] = int(same.argmax())
    return repeats
