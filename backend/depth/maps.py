"""What stereo knows about one view."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backend.cameras.pairs import baseline
from backend.views.view import View
from protocol.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Sighting:
    """Where N points fall in a view. Those outside its frame are given pixel (0, 0)."""

    framed: Bools
    rows: np.ndarray
    columns: np.ndarray
    depth: Floats


@dataclass(frozen=True, eq=False)
class DepthMap:
    view: View
    planes: Floats
    """(3, H, W): inverse depth, and its change per pixel in x and y. Positive everywhere, by guessing if need be."""
    confirmed: Bools
    """(H, W): where another view sees the same surface."""
    neighbours: tuple[int, ...] = ()
    """The places, in the list of maps, of the views that this one was matched with."""
    confidence: Floats | None = None
    """(H, W), from 0 to 1: how well a confirmed pixel matched, or a little if a guess carries on a major plane.
    None means that confirmed pixels are certain."""

    @cached_property
    def solid(self) -> Bools:
        return self.view.rgba[..., 3] >= 128

    @cached_property
    def certainty(self) -> Floats:
        """`confidence`, also for a map that was given none."""
        return self.confirmed.astype(np.float32) if self.confidence is None else self.confidence

    @cached_property
    def clearance(self) -> float:
        """A distance from the camera within which it sees next to nothing."""
        return 1 / float(np.percentile(self.planes[0, ::4, ::4], 95))

    def planes_at(self, width: int, height: int) -> Floats:
        """The planes at the pixel centres of another resolution."""
        step_x, step_y = self.view.camera.width / width, self.view.camera.height / height
        x, y = (np.arange(width) + 0.5) * step_x, (np.arange(height) + 0.5) * step_y
        planes = self.planes.take(y.astype(int), 1).take(x.astype(int), 2)
        planes[0] += planes[1] * (x % 1 - 0.5).astype("f") + planes[2] * (y % 1 - 0.5).astype("f")[:, None]
        planes[1] *= step_x
        planes[2] *= step_y
        return planes

    def points(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        """(N, 3): those pixels in the scene."""
        x, y = columns.astype(np.float32) + 0.5, rows.astype(np.float32) + 0.5
        return self.view.camera.unproject(x, y, 1 / self.planes[0, rows, columns])

    def normals(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        """(N, 3): unit normals in the scene, facing the camera."""
        camera, (inverse_depth, by_x, by_y) = self.view.camera, self.planes[:, rows, columns]
        on_axis = inverse_depth - by_x * (columns + 0.5 - camera.cx) - by_y * (rows + 0.5 - camera.cy)
        normals = -np.stack([by_x * camera.fx, by_y * camera.fy, on_axis], 1) @ camera.rotation.T
        return (normals / np.linalg.norm(normals, axis=1, keepdims=True)).astype(np.float32)

    def nearest(self, maps: list["DepthMap"]) -> list["DepthMap"]:
        """The other maps, but so few that checking against them stays linear in the number of views."""
        others = [other for other in maps if other is not self]
        return sorted(others, key=lambda other: baseline(self.view.camera, other.view.camera))[:20]

    def look_up(self, points: Floats) -> Sighting:
        x, y, depth = self.view.camera.project(points)
        framed = self.view.camera.frames(x, y, depth)
        rows, columns = np.where(framed, y, 0).astype(np.intp), np.where(framed, x, 0).astype(np.intp)
        return Sighting(framed, rows, columns, np.where(framed, depth, np.float32(1)))

    def lead(self, seen: Sighting, owner: "DepthMap") -> Floats:
        """How far `owner`'s points are in front of this view's surface, in pixels of parallax between the two."""
        parallax = self.view.camera.focal * baseline(self.view.camera, owner.view.camera)
        return (1 / seen.depth - self.planes[0][seen.rows, seen.columns]) * parallax


def pixel_size(maps: list[DepthMap], percentile: float = 50) -> float:
    """The width of a pixel at that percentile of the scene's depths."""
    per_unit = [each.planes[0][each.confirmed][::7] * each.view.camera.focal for each in maps]
    return 1 / float(np.percentile(np.concatenate(per_unit), 100 - percentile))
