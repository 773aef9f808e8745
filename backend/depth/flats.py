"""Planes for plain regions, such as painted walls, of which only the outline can be matched."""

import cv2
import numpy as np
from scipy.ndimage import value_indices

from backend.depth.canvas import GREY, SOLID
from protocol.arrays import Bools, Floats, Ints

_PLAIN = 8
"""The spread of grey levels, within 3 by 3 pixels, below which a pixel is plain."""
_MIN_AREA = 1 / 1500
_TOLERANCE = 1.2
"""In pixels of parallax."""
_MIN_SCORE = 0.2
_TRIALS, _SAMPLES = 128, 400


def fit_flats(
    planes: Floats, trusted: Bools, picture: Floats, parallax: float, random: np.random.Generator
) -> tuple[Bools, Bools]:
    """Gives the untrusted pixels of each plain region the plane of its outline, in place.

    Returns those pixels, and of them the ones whose region lies wholly in the frame, and so is not the sky.
    """
    filled, enclosed = np.zeros_like(trusted), np.zeros_like(trusted)
    for rows, columns in value_indices(_plain_regions(picture, trusted), ignore_value=0).values():
        pixels, known = np.stack([np.ones(len(rows)), columns, rows], 1), trusted[rows, columns]
        disparities = planes[0, rows[known], columns[known]] * parallax
        if (plane := _outline_plane(pixels[known], disparities, len(rows), random)) is not None:
            gap = rows[~known], columns[~known]
            planes[0][gap] = pixels[~known] @ plane / parallax
            planes[1][gap], planes[2][gap] = plane[1:] / parallax
            filled[gap] = True
            enclosed[gap] = ((pixels[:, 1:] > 0) & (pixels[:, :0:-1] < np.subtract(trusted.shape, 1))).all()
    return filled, enclosed


def _plain_regions(picture: Floats, trusted: Bools) -> Ints:
    """Labels of the large plain regions that stereo left partly open, each grown to take in its outline."""
    colour = cv2.GaussianBlur(np.dstack(list(picture[:GREY].astype(np.uint8))), (3, 3), 0.7)
    red, green, blue = cv2.split(cv2.morphologyEx(colour, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    solid = picture[SOLID] > 0
    plain = (np.maximum(np.maximum(red, green), blue) < _PLAIN) & solid
    count, labels = cv2.connectedComponents(plain.view(np.uint8), connectivity=4)
    areas, matched = np.bincount(labels.ravel()), np.bincount(labels[trusted], minlength=count)
    wanted = (areas > _MIN_AREA * labels.size) & (matched < 0.8 * areas)
    regions = (np.arange(count) * wanted).astype(np.float32)[labels]
    return np.where(regions > 0, regions, cv2.dilate(regions, np.ones((7, 7), np.uint8))).astype(np.int32) * solid


def _outline_plane(
    pixels: np.ndarray, disparities: np.ndarray, area: int, random: np.random.Generator
) -> np.ndarray | None:
    """By RANSAC, the plane's disparity as weights of the rows of `pixels`: 1, column and row."""
    if len(pixels) < 12:
        return None
    chosen = random.integers(len(pixels), size=_SAMPLES)
    pixels, disparities = pixels[chosen], disparities[chosen]
    triples = random.integers(_SAMPLES, size=(_TRIALS, 3))
    triples = triples[np.abs(np.linalg.det(pixels[triples])) > 0.03 * area]  # wide enough to fix a slope
    leads = disparities - np.linalg.solve(pixels[triples], disparities[triples, None])[..., 0] @ pixels.T
    on_plane = np.abs(leads) < _TOLERANCE
    # An outline belongs to the region or to something in front of it, never to something behind.
    scores = on_plane.mean(1) - (leads < -2 * _TOLERANCE).mean(1)
    if scores.max(initial=0) < _MIN_SCORE:
        return None
    supporters = on_plane[scores.argmax()]
    return np.linalg.lstsq(pixels[supporters], disparities[supporters])[0]
