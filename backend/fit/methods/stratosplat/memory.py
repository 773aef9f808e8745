"""The layered depth image, which remembers each surface once however many views see it."""

import numpy as np
import torch

from backend.depth.maps import DepthMap
from backend.splats.gaussians import Gaussians
from protocol.arrays import Floats
from protocol.camera import Camera

_SAME_LAYER = 0.01
"""The difference in distance, as a share of it, within which a point joins a layer."""
_SPAN = 100.0
"""More than any range of log distances, so that one number sorts by cell and then by distance."""


class LayeredDepth:
    """The cells are equal steps of angle from the reference camera's axis, so the canvas has no edge."""

    def __init__(self, reference: Camera, cell_pixels: float, first: Gaussians) -> None:
        self._reference, self._cell = reference, cell_pixels / reference.focal
        self.splats, self._counts = first, torch.ones(len(first))

    def _keys(self, splats: Gaussians) -> np.ndarray:
        local = (splats.positions.numpy() - self._reference.centre) @ self._reference.rotation
        off_axis = np.maximum(np.hypot(local[:, 0], local[:, 1]), 1e-12)
        cells = np.floor(local[:, :2].T * (np.arctan2(off_axis, local[:, 2]) / off_axis / self._cell))
        return (cells[0] * np.ceil(7 / self._cell) + cells[1]) * _SPAN + np.log(np.linalg.norm(local, axis=1) + 1e-12)

    def add(self, new: Gaussians) -> None:
        """Averages each splat's place and colour into the layer that it is close to, or opens a layer for it."""
        keys, wanted = self._keys(self.splats), self._keys(new)
        order = np.argsort(keys, kind="stable")
        ordered = np.r_[-np.inf, keys[order], np.inf]
        after = np.searchsorted(ordered, wanted)
        nearest = after - (wanted - ordered[after - 1] < ordered[after] - wanted)
        close = np.abs(ordered[nearest] - wanted) < _SAME_LAYER

        layers, joining = torch.tensor(order[nearest[close] - 1]), new.select(torch.tensor(close))
        self._counts.index_add_(0, layers, torch.ones(len(layers)))
        for old, values in ((self.splats.positions, joining.positions), (self.splats.rgb, joining.rgb)):
            old.index_add_(0, layers, (values - old[layers]) / self._counts[layers, None])
        self.splats = self.splats.joined(new.select(torch.tensor(~close)))
        self._counts = torch.cat([self._counts, torch.ones(len(new) - len(layers))])

    def guide(self, camera: Camera) -> Floats:
        """(H, W): the depth of the nearest remembered point in each pixel, or infinity."""
        x, y, depth = camera.project(self.splats.positions.numpy())
        framed, nearest = camera.frames(x, y, depth), np.full((camera.height, camera.width), np.inf, np.float32)
        np.minimum.at(nearest, (y[framed].astype(int), x[framed].astype(int)), depth[framed])
        return nearest


def by_overlap(maps: list[DepthMap]) -> list[int]:
    """The view that shares most with the others, then always the one that shares most with those before it."""
    samples = [own.points(*(axis[:: own.solid.size // 2000 + 1] for axis in np.nonzero(own.solid))) for own in maps]
    shared = np.array([[other.look_up(points).framed.mean() for other in maps] for points in samples])
    order = [int(shared.sum(0).argmax())]
    while left := [index for index in range(len(maps)) if index not in order]:
        order.append(max(left, key=lambda index: shared[index, order].sum()))
    return order
