"""Cameras in the making, and the depths of their patches.

A patch is a point by definition: it lies on its own view's ray, at one inverse depth. Links say where it is seen.
"""

from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from backend.cameras.patches import Link
from protocol.arrays import Doubles
from protocol.camera import Camera, Lens

Links: TypeAlias = dict[tuple[int, int], Link]
"""By source view and target view."""


@dataclass(frozen=True, eq=False)
class Optics:
    """A lens: what is believed before any match, and the changes that matches have led to."""

    start: Camera
    doubts: Doubles
    """The standard deviation of each change. 0 holds it fixed."""
    changes: Doubles
    """The log of the focal length's factor, the principal point's shift in x and y, k1 and k2."""

    @property
    def focal(self) -> Doubles:
        return np.array([self.start.fx, self.start.fy]) * np.exp(self.changes[0])

    @property
    def middle(self) -> Doubles:
        return self.changes[1:3] + np.array([self.start.cx, self.start.cy])

    def bulge(self, squared: Doubles) -> Doubles:
        return 1 + squared * (self.changes[3] + self.changes[4] * squared)

    def pixels(self, slopes: Doubles) -> Doubles:
        """From x / z and y / z, both (N, 2)."""
        return slopes * self.bulge(squares(slopes))[:, None] * self.focal + self.middle

    def rays(self, pixels: Doubles) -> Doubles:
        """(N, 3), with z = 1."""
        bent = (pixels - self.middle) / self.focal
        squared, factor = squares(bent), np.ones(len(bent))
        for _ in range(4 if self.changes[3:].any() else 0):  # Newton's method
            r2 = squared * factor**2
            slope = np.maximum(1 + r2 * (3 * self.changes[3] + 5 * self.changes[4] * r2), 0.2)
            factor = (factor - (factor * self.bulge(r2) - 1) / slope).clip(0.3, 3)
        return np.column_stack([bent * factor[:, None], np.ones(len(bent))])

    def zoomed(self, factor: float) -> "Optics":
        return replace(self, changes=self.changes + np.log([factor, 1, 1, 1, 1]))


@dataclass(frozen=True, eq=False)
class Pose:
    rotation: Doubles
    """world_from_camera."""
    centre: Doubles


@dataclass
class Model:
    lenses: list[Optics]
    lens_of: list[int]
    """For each view, the place of its lens. Photos from one camera share one."""
    poses: dict[int, Pose]
    """Of the views placed so far."""
    depths: list[Doubles]
    """For each view, the inverse depth of each patch, or NaN."""
    fixed: frozenset[int] = frozenset()

    def copy(self) -> "Model":
        return Model([*self.lenses], [*self.lens_of], dict(self.poses), deepcopy(self.depths), self.fixed)

    def optics(self, view: int) -> Optics:
        return self.lenses[self.lens_of[view]]

    def camera(self, view: int) -> Camera:
        optics, pose, matrix = self.optics(view), self.poses[view], np.eye(4)
        matrix[:3] = np.column_stack([pose.rotation, pose.centre])
        (fx, fy), (cx, cy), (k1, k2) = optics.focal.tolist(), optics.middle.tolist(), optics.changes[3:].tolist()
        return Camera(optics.start.width, optics.start.height, fx, fy, cx, cy, matrix, Lens(k1=k1, k2=k2))

    def among_placed(self, links: Links) -> Links:
        return {pair: link for pair, link in links.items() if pair[0] in self.poses and pair[1] in self.poses}

    def line(self, source: int, target: int, pixels: Doubles) -> tuple[Doubles, Doubles]:
        """In the target's frame, a source pixel's point is in the direction `far + inverse depth * step`."""
        a, b = self.poses[source], self.poses[target]
        return self.optics(source).rays(pixels) @ (a.rotation.T @ b.rotation), (a.centre - b.centre) @ b.rotation

    def points(self, view: int, link: Link) -> Doubles:
        rays = self.optics(view).rays(link.source) @ self.poses[view].rotation.T
        return self.poses[view].centre + rays / np.maximum(self.depths[view][link.patches], 1e-9)[:, None]

    def pair_depths(self, source: int, target: int, pixels: Doubles, seen_at: Doubles) -> Doubles:
        """The inverse depth that each match gives by itself."""
        (far, step), seen = self.line(source, target, pixels), self.optics(target).rays(seen_at)[:, :2]
        gap, motion = seen * far[:, 2:] - far[:, :2], step[:2] - seen * step[2]
        return np.maximum((gap * motion).sum(1) / (squares(motion) + 1e-18), 0)

    def offsets(self, source: int, target: int, pixels: Doubles, seen_at: Doubles, depths: Doubles) -> Doubles:
        """(N, 2): from where each point is seen to where it should be. Large behind the target, or without a depth."""
        far, step = self.line(source, target, pixels)
        local = far + depths[:, None] * step
        slopes = (local[:, :2] / np.maximum(local[:, 2:], 1e-6)).clip(-5, 5)
        return np.where(local[:, 2:] > 0, self.optics(target).pixels(slopes) - seen_at, 1e3)

    def errors(self, pair: tuple[int, int], link: Link, depths: Doubles | None = None) -> Doubles:
        """In weighted pixels."""
        depths = self.depths[pair[0]][link.patches] if depths is None else depths
        return np.sqrt(squares(weighted(link, self.offsets(*pair, link.source, link.target, depths))))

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
                repeated = link[np.tile(np.arange(len(link)), len(options))]
                errors = self.errors(pair, repeated, options[:, link.patches].ravel()).reshape(len(options), -1)
                votes[:, link.patches] += np.maximum(1 - (errors / (2 * tolerance)) ** 2, 0)
            self.depths[source] = np.where(
                votes.max(0) > 0, np.take_along_axis(options, votes.argmax(0)[None], 0)[0], np.nan
            )
            agreeing |= self.inliers(own, 2 * tolerance)
        return agreeing

    def inliers(self, links: Links, tolerance: float) -> Links:
        kept = {pair: link[self.errors(pair, link) < tolerance] for pair, link in links.items()}
        return {pair: link for pair, link in kept.items() if len(link) >= 5}


def by_source(links: Links) -> dict[int, Links]:
    groups: dict[int, Links] = defaultdict(dict)
    for pair, link in links.items():
        groups[pair[0]][pair] = link
    return groups


def squares(vectors: Doubles) -> Doubles:
    return vectors[:, 0] ** 2 + vectors[:, 1] ** 2


def weighted(link: Link, offsets: Doubles) -> Doubles:
    return link.weights[:, :, 0] * offsets[:, :1] + link.weights[:, :, 1] * offsets[:, 1:]
