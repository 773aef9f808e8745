"""Dense matches: small patches, aligned to a fraction of a pixel, that spread from a few guesses over each surface.

A wrong guess does not spread, so this also tells true matches from false ones far better than descriptors do.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from backend.images.features import Guesses
from backend.kernels.jit import inlined, kernel
from protocol.arrays import Bools, Bytes, Doubles, Floats, Longs

_RADIUS = 6
_SIDE = 2 * _RADIUS + 1
_COUNT = 2500
_MIN_LIKENESS = 0.8
_Y, _X = (axis.ravel().astype(np.float32) for axis in np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1])
_WINDOW = np.exp(-(_X**2 + _Y**2) / (2 * (0.7 * _RADIUS) ** 2)).astype(np.float32)
_WINDOW /= _WINDOW.sum()


@dataclass(frozen=True, eq=False)
class Patches:
    """An image's most distinct spots, evenly spread and in random order."""

    image: Floats
    tints: Floats
    """(H / 2, W / 2, 2): the logarithms of red and blue over green."""
    xy: Doubles
    filters: Floats
    """(N, 7, pixels). Times a normalised patch, they give its correlation and an inverse compositional step."""
    sharpness: Doubles
    """(N, 2, 2): the inverse covariance of a patch's position, for unit noise."""
    trust: Doubles
    """Up to 1. It is low on edges and regular patterns, which also match in wrong places."""
    neighbours: Longs
    tree: KDTree


@dataclass(frozen=True, eq=False)
class Link:
    """Where the patches of one view were found in another."""

    patches: Longs
    """Ascending."""
    source: Doubles
    target: Doubles
    warps: Doubles
    weights: Doubles
    """(N, 2, 2): each takes an error in pixels to one that counts. It is about 1 for a good patch."""
    trust: Doubles

    def __len__(self) -> int:
        return len(self.patches)

    def __getitem__(self, which: np.ndarray | slice) -> "Link":
        return Link(*(array[which] for array in vars(self).values()))

    def carry(self, xy: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """For source pixels: where the nearest patch puts each, its warp, and how far away it is."""
        distances, nearest = KDTree(self.source).query(xy)
        offsets = self.warps[nearest] @ (xy - self.source[nearest])[..., None]
        return self.target[nearest] + offsets[..., 0], self.warps[nearest], distances

    def guesses(self) -> Guesses:
        return Guesses(self.source, self.target, self.warps)


def find_patches(grey: Bytes, rgba: Bytes) -> Patches:
    image = np.asarray(cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.7), np.float32)
    rows, columns = _corners(image, rgba[..., 3])
    around = rows[:, None] + _Y.astype(int), columns[:, None] + _X.astype(int)
    values = image[around] - image[around] @ _WINDOW[:, None]
    contrast = np.sqrt(values**2 @ _WINDOW[:, None]) + np.float32(1e-3)
    values /= contrast
    by_y, by_x = (np.gradient(image, axis=axis)[around] / contrast for axis in (0, 1))
    slopes = np.stack([by_x, by_y, by_x * _X, by_x * _Y, by_y * _X, by_y * _Y], 1)
    # Changes of brightness and contrast are free, so they say nothing about the warp.
    slopes -= slopes @ _WINDOW[:, None]
    slopes -= (slopes @ (values * _WINDOW)[..., None]) * values[:, None]
    weighted = slopes * _WINDOW
    covariance = np.linalg.inv(weighted @ slopes.transpose(0, 2, 1) + np.diag([2e-3, 2e-3, 0.05, 0.05, 0.05, 0.05]))
    filters = np.concatenate([(values * _WINDOW)[:, None], covariance.astype(np.float32) @ weighted], 1)
    xy = np.column_stack([columns, rows]).astype(np.float64) + 0.5
    tree = KDTree(xy)
    neighbours = np.minimum(tree.query(xy, k=9)[1][:, 1:], len(xy) - 1)
    logs = np.log(cv2.blur(rgba, (7, 7))[::2, ::2, :3] + np.float32(15))
    return Patches(
        image,
        logs[..., ::2] - logs[..., 1:2],
        xy,
        filters,
        np.linalg.inv(covariance[:, :2, :2]),
        _trust(image, xy),
        neighbours,
        tree,
    )


def _corners(image: Floats, alpha: Bytes) -> tuple[Longs, Longs]:
    """The best corner in each cell of a grid."""
    strength = cv2.cornerMinEigenVal(image, 5)
    strength[cv2.erode(alpha, np.ones((5, 5), np.uint8), borderValue=255) < 128] = 0
    cell = max(round((np.count_nonzero(strength > 0.05) / _COUNT) ** 0.5), 5)
    inner = strength[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS]
    down, across = inner.shape[0] // cell, inner.shape[1] // cell
    cells = inner[: down * cell, : across * cell].reshape(down, cell, across, cell)[:, 1:, :, 1:].swapaxes(1, 2)
    cells = cells.reshape(down * across, -1)
    kept = np.random.default_rng(0).permutation(np.flatnonzero(cells.max(1) > 0.05))
    within = np.divmod(cells[kept].argmax(1), cell - 1)
    return kept // across * cell + within[0] + 1 + _RADIUS, kept % across * cell + within[1] + 1 + _RADIUS


def _trust(image: Floats, xy: Doubles) -> Doubles:
    """From how well each patch matches its own surroundings."""
    reach, rivals = 2 * _RADIUS, []
    padded, side = np.pad(image, reach), _SIDE + 2 * reach
    for left, top in (xy.astype(int) - _RADIUS).tolist():
        around, patch = padded[top : top + side, left : left + side], image[top : top + _SIDE, left : left + _SIDE]
        likeness = cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED)
        likeness[reach - 3 : reach + 4, reach - 3 : reach + 4] = 0
        rivals.append(likeness.max())
    return np.interp(rivals, [0.75, 0.92], [1, 0.1])


def grow(source: Patches, target: Patches, guesses: Guesses, smallest: int) -> Link:
    """Keeps connected regions of at least `smallest` patches."""
    states, likeness = np.zeros((len(source.xy), 6)), np.zeros(len(source.xy))
    if len(source.xy) and len(guesses):
        nearest = source.tree.query(guesses.source)[1]
        moved = guesses.target + (guesses.warps @ (source.xy[nearest] - guesses.source)[..., None])[..., 0]
        starts = np.column_stack([moved, guesses.warps.reshape(-1, 4)])
        _spread(target.image, source.xy, source.filters, source.neighbours, nearest, starts, states, likeness)
    xy, warps, others = states[:, :2], states[:, 2:].reshape(-1, 2, 2), source.neighbours
    expected = xy[:, None] + (source.xy[others] - source.xy[:, None]) @ warps.transpose(0, 2, 1)
    agreeing = (np.linalg.norm(expected - xy[others], axis=2) < 2.5) & (likeness[others] > 0)
    kept = _in_regions(agreeing & (likeness > 0)[:, None], others, smallest)
    if len(kept):
        tint = _tints(source, source.xy[kept]) - _tints(target, xy[kept])
        kept = kept[np.abs(tint - np.median(tint, axis=0)).max(1) < 0.2]  # the median is the white balance

    covariance = np.linalg.inv(source.sharpness[kept]) * (1.005 - likeness[kept])[:, None, None]
    covariance = warps[kept] @ covariance @ warps[kept].transpose(0, 2, 1) + 0.25 * np.eye(2)
    weights = np.linalg.inv(np.linalg.cholesky(covariance)) * 0.75
    return Link(kept, source.xy[kept], xy[kept], warps[kept], weights, source.trust[kept])


def _in_regions(joined: Bools, neighbours: Longs, smallest: int) -> Longs:
    graph = coo_array((joined[joined], (np.nonzero(joined)[0], neighbours[joined])), (len(joined),) * 2)
    regions = connected_components(graph, directed=False)[1]
    return np.flatnonzero((np.bincount(regions)[regions] >= smallest) & (joined.sum(1) >= 2))


def _tints(patches: Patches, xy: Doubles) -> Floats:
    height, width, _ = patches.tints.shape
    columns, rows = (xy / 2).astype(int).clip(0, (width - 1, height - 1)).T
    return patches.tints[rows, columns]


@kernel
def _spread(
    image: Floats,
    xy: Doubles,
    filters: Floats,
    neighbours: Longs,
    seeds: Longs,
    starts: Doubles,
    states: Doubles,
    likeness: Doubles,
) -> None:
    """A state is a patch's place in the image and its warp. Each one that is found is offered to its neighbours."""
    state, pixels = np.empty(6), np.empty(_SIDE * _SIDE, np.float32)
    step, tries, queue = np.empty(7), np.zeros(len(xy), np.int64), np.empty(8 * len(xy), np.int64)
    head = tail = 0
    for seed in range(len(seeds)):
        offers, parent = 1, -1
        while True:
            for offer in range(offers):
                patch = seeds[seed] if parent < 0 else neighbours[parent, offer]
                for n in range(6):
                    state[n] = starts[seed, n] if parent < 0 else states[parent, n]
                if parent >= 0:
                    dx, dy = xy[patch, 0] - xy[parent, 0], xy[patch, 1] - xy[parent, 1]
                    state[0] += state[2] * dx + state[3] * dy
                    state[1] += state[4] * dx + state[5] * dy
                known = likeness[patch] > 0 and abs(state[0] - states[patch, 0]) + abs(state[1] - states[patch, 1]) < 3
                if known or tries[patch] == 8:
                    continue
                tries[patch] += 1
                found = _align(image, filters, patch, state, pixels, step)
                if found > max(_MIN_LIKENESS, likeness[patch] + 0.003):
                    likeness[patch], queue[tail] = found, patch
                    tail += 1
                    for n in range(6):
                        states[patch, n] = state[n]
            if head == tail:
                break
            offers, parent = neighbours.shape[1], queue[head]
            head += 1


@inlined
def _align(image: Floats, filters: Floats, patch: int, state: Doubles, pixels: Floats, step: Doubles) -> float:
    """Improves the state by Lucas-Kanade steps. Returns the correlation, or 0 if it strays."""
    x, y, a, b, c, d = state[0], state[1], state[2], state[3], state[4], state[5]
    for turn in range(10):
        area, stretch = a * d - b * c, a * a + b * b + c * c + d * d
        reach_x, reach_y = (abs(a) + abs(b)) * _RADIUS + 1, (abs(c) + abs(d)) * _RADIUS + 1
        inside = reach_x < x < image.shape[1] - reach_x and reach_y < y < image.shape[0] - reach_y
        if not (inside and 0.1 < area < 10 and stretch < 5 * area):
            return 0.0
        for row in range(_SIDE):
            for column in range(_SIDE):
                u = x - 0.5 + a * (column - _RADIUS) + b * (row - _RADIUS)
                v = y - 0.5 + c * (column - _RADIUS) + d * (row - _RADIUS)
                left, top, one = np.uint32(u), np.uint32(v), np.uint32(1)
                upper = image[top, left] + (u - left) * (image[top, left + one] - image[top, left])
                lower = image[top + one, left] + (u - left) * (image[top + one, left + one] - image[top + one, left])
                pixels[row * _SIDE + column] = upper + (v - top) * (lower - upper)
        mean = variance = np.float32(0)
        for n in range(_SIDE * _SIDE):
            mean += _WINDOW[n] * pixels[n]
        for n in range(_SIDE * _SIDE):
            pixels[n] -= mean
            variance += _WINDOW[n] * pixels[n] * pixels[n]
        for row in range(7):
            total = np.float32(0)
            for n in range(_SIDE * _SIDE):
                total += filters[patch, row, n] * pixels[n]
            step[row] = total / np.sqrt(variance + 0.01)
        if step[0] < min(0.2 + 0.15 * turn, 0.75):
            return 0.0
        e, f, g, h = 1 + step[3], step[4], step[5], 1 + step[6]
        scale = 1 / (e * h - f * g)
        a, b, c, d = (a * h - b * g) * scale, (b * e - a * f) * scale, (c * h - d * g) * scale, (d * e - c * f) * scale
        x, y = x - a * step[1] - b * step[2], y - c * step[1] - d * step[2]
        if abs(step[1]) + abs(step[2]) + 2 * (abs(step[3]) + abs(f) + abs(g) + abs(step[6])) < 0.04:
            break
    change = (a - state[2]) ** 2 + (b - state[3]) ** 2 + (c - state[4]) ** 2 + (d - state[5]) ** 2
    if not (change < 0.2 * stretch and abs(x - state[0]) + abs(y - state[1]) < 6):
        return 0.0
    state[0], state[1], state[2], state[3], state[4], state[5] = x, y, a, b, c, d
    return step[0]
