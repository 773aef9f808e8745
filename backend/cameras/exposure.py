"""Evens out exposure and white balance, from the colours of the same spots in different views."""

import cv2
import numpy as np

from backend.cameras.pairs import transfer
from backend.cameras.placement import Matches
from backend.images.features import detect, grey_of, match
from backend.kernels.threads import each
from backend.views.view import View
from protocol.arrays import Bytes, Doubles, Floats
from protocol.colour import linear_from_srgb

_NOTICEABLE = 0.2
"""In the logarithm of linear light. Sets that differ by less, as gloss and vignetting make them, are left alone."""
_LEVELS = linear_from_srgb(np.arange(256) / 255)


def sparse_matches(views: list[View]) -> Matches:
    """For views whose cameras were given: a few features that lie on their epipolar lines."""
    zooms = [min((120_000 / view.rgba[..., 0].size) ** 0.5, 1) for view in views]
    features = each(lambda view, zoom: detect(grey_of(view.rgba), 800, zoom), views, zooms)
    matches = {}
    centres = np.array([view.camera.centre for view in views])
    nearest = np.argsort(np.linalg.norm(centres[:, None] - centres, axis=2), axis=1)[:, :7].tolist()
    for a, b in sorted({(min(a, b), max(a, b)) for a, row in enumerate(nearest) for b in row if a != b}):
        found, matrix = match(features[a], features[b], 0.85), transfer(views[b].camera, views[a].camera)
        lines = np.cross(found.source @ matrix[:, :2].T + matrix[:, 2], matrix[:, 3])
        near = np.abs((lines[:, :2] * found.target).sum(1) + lines[:, 2]) < np.hypot(*lines.T[:2]) * 1.5 / zooms[b]
        sizes = [views[n].rgba.shape[1::-1] for n in (a, b)]
        matches[a, b] = found.source[near] / sizes[0], found.target[near] / sizes[1]
    return matches


def find_gains(images: list[Bytes], matches: Matches) -> Doubles:
    """(views, 3): factors on linear light that bring each view to the middle one's exposure. All 1 if they agree."""
    blurred = each(lambda rgba: cv2.blur(rgba, (max(rgba.shape) // 200 * 2 + 1,) * 2), images)
    rows, differences = [], []
    for (a, b), (here, there) in matches.items():
        first, second = _sampled(blurred[a], here), _sampled(blurred[b], there)
        both = np.stack([first, second])
        usable = (both[..., :3].max((0, 2)) < 245) & (both[..., :3].max(2).min(0) > 30) & (both[..., 3].min(0) == 255)
        if usable.sum() >= 12:
            difference, doubt = _difference(*(_LEVELS[both[:, usable, :3]] + 1e-3))
            rows.append((np.eye(len(images))[a] - np.eye(len(images))[b]) / doubt)
            differences.append(difference / doubt)
    if not rows:
        return np.ones((len(images), 3))
    design = np.array(rows)
    logs, measured = np.linalg.lstsq(design, np.array(differences))[0], design.any(0)
    logs[measured] -= np.median(logs[measured], axis=0)
    doubts = np.sqrt(np.diag(np.linalg.pinv(design.T @ design)).clip(min=0))
    clear = np.abs(logs).max(1) > np.maximum(_NOTICEABLE, 4 * doubts)
    return np.exp(logs) if clear.any() else np.ones((len(images), 3))


def _difference(first: Floats, second: Floats) -> tuple[Doubles, float]:
    """The log of the factor on each channel between the linear colours (N, 3) of the same spots, and its doubt."""
    # Gloss whitens strong colours as the view changes. Only greys show the white balance.
    colours, changes = first + second, np.log(second / first)
    weights = np.repeat((colours.min(1) / colours.max(1))[:, None] ** 4, 3, 1)
    tint = np.quantile(changes - changes[:, 1:2], 0.5, axis=0, weights=weights, method="inverted_cdf")
    ratios = np.log(second.sum(1) / (first @ np.exp(tint)))
    brightness = np.median(ratios)
    # Spots of one surface change together, so many of them are little surer than a few.
    return brightness + tint, float(1.5 * np.median(np.abs(ratios - brightness)) / min(len(ratios), 30) ** 0.5 + 0.005)


def follows_content(images: list[Bytes], gains: Doubles) -> bool:
    """Whether the differences are automatic exposure's, which makes frames alike that the gains would set apart.

    Such exposure changes smoothly from place to place, and splats can follow it.
    """
    samples = [rgba[::8, ::8].reshape(-1, 4) for rgba in images]
    levels = np.log([np.average(_LEVELS[each[:, :3]], 0, each[:, 3] + 1e-6) + 1e-4 for each in samples])
    return bool((levels + np.log(gains)).var(0).sum() > 0.7 * levels.var(0).sum())


def exposed(rgba: Bytes, gains: Doubles) -> Bytes:
    if (gains == 1).all():
        return rgba
    curves = [np.interp(_LEVELS * gain, _LEVELS, np.arange(256)) for gain in (*gains, 1)]
    return np.asarray(cv2.LUT(rgba, np.stack(curves, 1).round().astype(np.uint8)[None]))


def _sampled(image: np.ndarray, places: np.ndarray) -> Bytes:
    size = np.array(image.shape[1::-1])
    columns, rows = (places * size).astype(int).clip(0, size - 1).T
    return image[rows, columns]
