"""Tells sharp pictures from shaken ones."""

import cv2
import numpy as np


def sharpness(grey: np.ndarray) -> float:
    """Fine detail over coarse detail, in the direction that has least: shaking blurs along one direction."""
    fine = grey.astype(np.float32)
    coarse, ratios = cv2.blur(fine, (7, 7)), []
    for kernel in np.array([[[-1, 1], [0, 0]], [[-1, 0], [1, 0]], [[-1, 0], [0, 1]], [[0, -1], [1, 0]]], np.float32):
        ratios.append(cv2.norm(cv2.filter2D(fine, -1, kernel)) / (cv2.norm(cv2.filter2D(coarse, -1, kernel)) + 1))
    return min(ratios)
