"""SIFT features, also as a tilted camera would see them, and the matches that their descriptors suggest."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from protocol.arrays import Bytes, Doubles, Floats


@dataclass(frozen=True, eq=False)
class Features:
    xy: Doubles
    """(N, 2) in pixels."""
    shapes: Doubles
    """(N, 2, 2): each takes a feature's own frame to pixel offsets."""
    descriptors: Floats
    """(N, 128) RootSIFT, of unit length."""

    def largest(self, count: int) -> "Features":
        chosen = np.argsort(-np.linalg.det(self.shapes), kind="stable")[:count]
        return Features(self.xy[chosen], self.shapes[chosen], self.descriptors[chosen])

    @staticmethod
    def joined(parts: list["Features"]) -> "Features":
        return Features(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True, eq=False)
class Guesses:
    """Possible matches from one image to another, the most distinctive first."""

    source: Doubles
    target: Doubles
    warps: Doubles
    """(N, 2, 2): each takes offsets around a source pixel to offsets around its target."""

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, which: np.ndarray | slice) -> "Guesses":
        return Guesses(self.source[which], self.target[which], self.warps[which])

    def __add__(self, other: "Guesses") -> "Guesses":
        return Guesses(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def reversed(self) -> "Guesses":
        return Guesses(self.target, self.source, np.linalg.inv(self.warps).astype(np.float64))


def grey_of(rgba: Bytes) -> Bytes:
    """Over black, with shadows lifted until the median is mid-grey, so that dark photos have features too."""
    grey, alpha = cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY), rgba[..., 3]
    shown = grey[::4, ::4][alpha[::4, ::4] >= 128]
    gamma = np.log(0.45) / np.log(np.clip(np.median(shown) / 255, 0.15, 0.45)) if shown.size else 1
    lifted = cv2.LUT(grey, (255 * np.linspace(0, 1, 256) ** gamma).round().astype(np.uint8))
    return np.asarray(cv2.multiply(lifted, alpha, scale=1 / 255), np.uint8)


def detect(grey: Bytes, count: int, zoom: float = 1, tilt: float = 1, direction: float = 0) -> Features:
    """The strongest features of the image after zooming it, and squeezing it by `tilt` along an angle in radians.

    SIFT copes with about 30 degrees between views. Tilts extend that, as in ASIFT (Morel and Yu 2009).
    """
    height, width = grey.shape
    cos, sin = np.cos(direction), np.sin(direction)
    turn = np.array([[cos, sin], [-sin, cos]])
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ turn.T
    start, extent = corners.min(0), np.maximum(np.ptp(corners, axis=0).round().astype(int), 1)
    if direction:
        matrix = np.column_stack([turn, turn @ (0.5, 0.5) - start - 0.5])
        grey = np.asarray(cv2.warpAffine(grey, matrix, extent.tolist(), flags=cv2.INTER_CUBIC))
    size = np.maximum((extent * zoom / (tilt, 1)).round().astype(int), 8)
    grey = np.asarray(cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA if zoom <= 1 else cv2.INTER_CUBIC))
    points, descriptors = cv2.SIFT.create(count, 3, 0.01, 12, 1.6, True).detectAndCompute(grey, None)
    table = np.array([(*point.pt, point.size, np.radians(point.angle)) for point in points]).reshape(-1, 4)
    descriptors = descriptors if points else np.zeros((0, 128), np.float32)

    image_from_tilted = turn.T * (extent / size)
    xy = (table[:, :2] + 0.5) @ image_from_tilted.T + turn.T @ start
    along, across = table[:, 2] * np.cos(table[:, 3]), table[:, 2] * np.sin(table[:, 3])
    shapes = image_from_tilted @ np.stack([along, -across, across, along], 1).reshape(-1, 2, 2)
    roots = np.sqrt(descriptors / np.maximum(descriptors.sum(1, keepdims=True), 1))
    return Features(xy, shapes, roots.astype(np.float32))


def match(a: Features, b: Features, ratio: float) -> Guesses:
    """Mutual nearest neighbours that are `ratio` times nearer than the best feature elsewhere in the image."""
    if not len(a.xy) or not len(b.xy):
        return Guesses(a.xy[:0], b.xy[:0], a.shapes[:0])
    best, likeness, best_for_b = (
        np.empty(len(a.xy), int),
        np.empty(len(a.xy), np.float32),
        np.zeros(len(b.xy), np.float32),
    )
    for first in range(0, len(a.xy), 256):
        table = a.descriptors[first : first + 256] @ b.descriptors.T
        np.maximum(best_for_b, table.max(0), out=best_for_b)
        best[first : first + 256] = columns = table.argmax(1)
        likeness[first : first + 256] = table[np.arange(len(table)), columns]
    mutual = np.flatnonzero(likeness >= best_for_b[best])
    table, rows, columns, rival = a.descriptors[mutual] @ b.descriptors.T, np.arange(len(mutual)), best[mutual], 0
    for _ in range(3):  # one spot is found again at other angles and tilts, and is no rival to itself
        table[rows, columns] = 0
        columns = table.argmax(1)
        elsewhere = np.abs(b.xy[columns] - b.xy[best[mutual]]).max(1) > 4
        rival = np.maximum(rival, table[rows, columns] * elsewhere)
    ratios = np.sqrt((1 - likeness[mutual]).clip(0) / (1 - np.maximum(rival, table[rows, columns])).clip(1e-6))
    kept = mutual[np.argsort(ratios, kind="stable")][: (ratios < ratio).sum()]
    return Guesses(a.xy[kept], b.xy[best[kept]], b.shapes[best[kept]] @ np.linalg.inv(a.shapes[kept]))


def with_warps(source: Doubles, target: Doubles) -> Guesses:
    """For matches that come without shapes: each gets the warp that its neighbours show, if they agree on one."""
    if len(source) < 9:
        return Guesses(source[:0], target[:0], np.zeros((0, 2, 2)))
    near = KDTree(source).query(source, k=9)[1]
    here, there = source[near] - source[:, None], target[near] - target[:, None]
    warps = np.linalg.pinv(here) @ there
    misses = np.median(np.linalg.norm(here @ warps - there, axis=2), axis=1)
    return Guesses(source, target, warps.transpose(0, 2, 1))[(misses < 3) & (np.linalg.det(warps) > 0.1)]
