"""Cameras in the making, and the depths of their patches.

A patch is a point by definition: it lies on its own view's ray, at one inverse depth. Links say where it is seen.
"""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from backend.cameras.graph import Links, by_source
from backend.cameras.patches import Link
from backend.cameras.projection import Terms, carry, unproject
from protocol.arrays import Doubles
from protocol.camera import Camera, Lens


@dataclass(frozen=True, eq=False)
class Optics:
    """A lens: what is believed before any match, and the changes that matches have led to."""

    start: Camera
    doubts: Doubles
    """The standard deviation of each change. 0 holds it fixed."""
    changes: Doubles
    """The log of the focal length's factor, the principal point's shift in x and y, k1 and k2."""
    play: Doubles
    """The standard deviation of each change between photos from one camera, as it focuses and steadies the image."""

    @property
    def focal(self) -> Doubles:
        return np.array([self.start.fx, self.start.fy]) * np.exp(self.changes[0])

    @property
    def middle(self) -> Doubles:
        return self.changes[1:3] + np.array([self.start.cx, self.start.cy])

    @cached_property
    def terms(self) -> Terms:
        fx, fy, cx, cy, k1, k2 = map(float, (*self.focal, *self.middle, *self.changes[3:]))
        return fx, fy, cx, cy, k1, k2

    def rays(self, pixels: Doubles) -> Doubles:
        """(N, 3), with z = 1."""
        unproject(self.terms, np.ascontiguousarray(pixels), rays := np.empty((len(pixels), 3)))
        return rays

    def zoomed(self, factor: float) -> "Optics":
        return replace(self, changes=self.changes + np.log([factor, 1, 1, 1, 1]))


@dataclass(frozen=True, eq=False)
class Pose:
    rotation: Doubles
    """world_from_camera."""
    centre: Doubles

    def is_near(self, other: "Pose") -> bool:
        """For relative poses: within a few degrees, in direction and in turn."""
        return bool(self.centre @ other.centre > 0.98 and np.linalg.norm(self.rotation - other.rotation) < 0.08)


@dataclass
class Model:
    lenses: list[Optics]
    lens_of: list[int]
    """For each view, the place of its lens. Photos from one camera share one."""
    poses: dict[int, Pose]
    """Of the views placed so far."""
    depths: list[Doubles]
    """For each view, the inverse depth of each patch, or NaN."""
    kin: list[int]
    """For each lens, a number that it shares with the other states of the same lens."""
    fixed: frozenset[int] = frozenset()

    def copy(self) -> "Model":
        return replace(self, lenses=[*self.lenses], poses=dict(self.poses), depths=deepcopy(self.depths))

    def loosened(self, zooming: bool) -> "Model":
        """With a lens for each view, which stays near those of its kin, or may have another focal length."""
        lenses = [self.optics(view) for view in range(len(self.lens_of))]
        if zooming:
            lenses = [replace(each, play=np.r_[each.doubts[0], each.play[1:]]) for each in lenses]
        return replace(self.copy(), lenses=lenses, lens_of=list(range(len(lenses))), kin=self.lens_of)

    def optics(self, view: int) -> Optics:
        return self.lenses[self.lens_of[view]]

    def camera(self, view: int) -> Camera:
        optics, pose, matrix = self.optics(view), self.poses[view], np.eye(4)
        matrix[:3] = np.column_stack([pose.rotation, pose.centre])
        fx, fy, cx, cy, k1, k2 = optics.terms
        return Camera(optics.start.width, optics.start.height, fx, fy, cx, cy, matrix, Lens(k1=k1, k2=k2))

    def among_placed(self, links: Links) -> Links:
        return {pair: link for pair, link in links.items() if pair[0] in self.poses and pair[1] in self.poses}

    def between(self, source: int, target: int) -> tuple[Terms, Terms, Doubles, Doubles]:
        """The two lenses, the turn and the step that the kernels of `projection` take."""
        a, b = self.poses[source], self.poses[target]
        turn, step = b.rotation.T @ a.rotation, (a.centre - b.centre) @ b.rotation
        return self.optics(source).terms, self.optics(target).terms, turn, step

    def points(self, view: int, link: Link) -> Doubles:
        rays = self.optics(view).rays(link.source) @ self.poses[view].rotation.T
        return self.poses[view].centre + rays / np.maximum(self.depths[view][link.patches], 1e-9)[:, None]

    def pair_depths(self, source: int, target: int, pixels: Doubles, seen_at: Doubles) -> Doubles:
        """The inverse depth that each match gives by itself."""
        _, _, turn, step = self.between(source, target)
        far, seen = self.optics(source).rays(pixels) @ turn.T, self.optics(target).rays(seen_at)[:, :2]
        gap, motion = seen * far[:, 2:] - far[:, :2], step[:2] - seen * step[2]
        return np.maximum((gap * motion).sum(1) / (squares(motion) + 1e-18), 0)

    def carried(self, source: int, target: int, pixels: Doubles, depths: Doubles) -> Doubles:
        """Where the target sees the source's pixels at those inverse depths."""
        carry(*self.between(source, target), np.ascontiguousarray(pixels), depths, found := np.empty(pixels.shape))
        return found

    def errors(self, pair: tuple[int, int], link: Link, depths: Doubles | None = None) -> Doubles:
        """In weighted pixels."""
        depths = self.depths[pair[0]][link.patches] if depths is None else depths
        return np.sqrt(squares(weighted(link, self.carried(*pair, link.source, depths) - link.target)))

    def triangulate(self, links: Links, tolerance: float) -> Links:
        """Gives the patches of these links the depth that most of their views agree on, and returns what agrees."""
        agreeing: Links = {}
        for source, own in by_source(self.among_placed(links)).items():
            strongest = sorted(own, key=lambda pair: -len(own[pair]))[:4]
            options = np.full((len(strongest), len(self.depths[source])), np.nan)
            for row, pair in zip(options, strongest, strict=True):
                row[own[pair].patches] = self.pair_depths(*pair, own[pair].source, own[pair].target)
            votes = np.zeros_like(options)
            for pair, link in own.items():
                errors = np.array([self.errors(pair, link, row[link.patches]) for row in options])
                votes[:, link.patches] += np.maximum(1 - (errors / (2 * tolerance)) ** 2, 0)
            self.depths[source] = np.where(
                votes.max(0) > 0, np.take_along_axis(options, votes.argmax(0)[None], 0)[0], np.nan
            )
            agreeing |= self.inliers(own, 2 * tolerance)
        return agreeing

    def inliers(self, links: Links, tolerance: float) -> Links:
        kept = {pair: link[self.errors(pair, link) < tolerance] for pair, link in links.items()}
        return {pair: link for pair, link in kept.items() if len(link) >= 5}


def squares(vectors: Doubles) -> Doubles:
    return vectors[:, 0] ** 2 + vectors[:, 1] ** 2


def weighted(link: Link, offsets: Doubles) -> Doubles:
    return link.weights[:, :, 0] * offsets[:, :1] + link.weights[:, :, 1] * offsets[:, 1:]
