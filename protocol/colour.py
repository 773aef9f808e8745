"""Colour encodings."""

import numpy as np

from .arrays import Floats


def linear_from_srgb(srgb: np.ndarray) -> Floats:
    """Both from 0 to 1."""
    srgb = np.maximum(srgb, 0).astype(np.float32)
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4).astype(np.float32)
