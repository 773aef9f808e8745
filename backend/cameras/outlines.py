"""Places a cut-out by its outline alone, such as the one photo of an object's back.

Two planes through a pair of cameras just touch the object, and so touch both outlines.
Each placed view thus gives two equations, even if it shows none of the same surface.
"""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from backend.cameras.bundle import adjust
from backend.cameras.graph import Links
from backend.cameras.model import Model, Pose
from protocol.arrays import Bytes, Doubles
from protocol.camera import Camera

_MIN_VIEWS = 5
"""Three would do for a pose. The others check it."""
_STARTS = 300
_WEIGHT = 2.0
"""Of a typical gap between outlines. There are few, but unlike those of matches their errors are independent."""


class Outlines:
    """Of the views that show a whole object by itself."""

    def __init__(self, images: list[Bytes]) -> None:
        self._alphas = [np.ascontiguousarray(rgba[..., 3]) for rgba in images]
        self._hulls = {n: hull for n, alpha in enumerate(self._alphas) if (hull := _hull(alpha)) is not None}

    def contradict(self, model: Model) -> bool:
        """Whether some view is grossly wrong, as when one side of a symmetric part was taken for the other."""
        return bool(np.abs(self._gaps(model)).max(initial=0) > 0.05 * len(self._alphas[0]))

    def extend(self, model: Model, links: Links, wanted: set[int], points: Doubles) -> Model:
        """Adds what it can of the wanted views. All outlines then have a say in the cameras, beside the matches."""
        others = [_cone(model, view, self._hulls[view]) for view in model.poses if view in self._hulls][:12]
        larger = model.copy()
        for view in sorted(wanted & self._hulls.keys()) if len(others) >= _MIN_VIEWS else []:
            if pose := _search(model, view, _rays(model, view, self._hulls[view]), others, self._alphas[view], points):
                larger.poses[view] = pose
        for _ in range(3 * (len(larger.poses) > len(model.poses))):  # the better they turn out, the more they count
            weight = _WEIGHT / max(float(np.sqrt(np.mean(self._gaps(larger) ** 2))), 0.1)
            larger = adjust(larger, larger.triangulate(links, 0.6), 0.3, 4, partial(self._gaps, weight=weight))
        return larger

    def _gaps(self, model: Model, weight: float = 1) -> Doubles:
        """In pixels, for every pair of placed views."""
        views = [view for view in model.poses if view in self._hulls]
        if len(views) < 2:
            return np.zeros(0)
        centres, rays = map(np.array, zip(*(_cone(model, view, self._hulls[view]) for view in views), strict=True))
        angles = [_tangent_gaps(centres[:n], rays[:n], centres[n], rays[n]) for n in range(1, len(views))]
        return np.concatenate(angles).ravel() * model.optics(views[0]).focal[0] * weight


def _search(
    model: Model, view: int, own: Doubles, others: list[tuple[Doubles, Doubles]], alpha: Bytes, points: Doubles
) -> Pose | None:
    """None unless one pose fits far better than any other, and keeps the known points inside the outline."""
    focal = float(model.optics(view).focal[0])
    middle = np.median(points, axis=0)
    rotations, offsets = _starts(model, own, others, middle)

    def misses(rotations: Doubles, offsets: Doubles) -> Doubles:
        centres, rays = middle - (rotations @ offsets[..., None])[..., 0], own @ rotations.transpose(0, 2, 1)
        return focal * np.concatenate([_tangent_gaps(centres, rays, *other) for other in others], 1)

    def moved(steps: Doubles) -> tuple[Doubles, Doubles]:
        """Turning is about the object, so that it stays in the frame."""
        return rotations @ Rotation.from_rotvec(steps[..., :3]).as_matrix(), offsets + steps[..., 3:] * offsets[:, 2:]

    for turn in range(16):
        errors = misses(rotations, offsets)
        if turn in (4, 8):
            kept = np.argsort(np.abs(errors).mean(1))[: len(errors) // 3]
            rotations, offsets, errors = rotations[kept], offsets[kept], errors[kept]
        slopes = np.stack([(misses(*moved(step)) - errors) / 1e-4 for step in 1e-4 * np.eye(6)], 1)
        normal = slopes @ slopes.transpose(0, 2, 1) + (0.05 * focal * 0.7**turn) ** 2 * np.eye(6)
        rotations, offsets = moved(-np.linalg.solve(normal, slopes @ errors[..., None])[..., 0].clip(-0.25, 0.25))

    gaps = misses(rotations, offsets)
    errors = np.sqrt((gaps**2).mean(1))
    poses = [Pose(rotation, middle - rotation @ offset) for rotation, offset in zip(rotations, offsets, strict=True)]
    cameras = [replace(model, poses={view: pose}).camera(view) for pose in poses]
    errors[[_share_inside(camera, alpha, points) < 0.95 for camera in cameras]] = np.inf
    best = errors.argmin()
    elsewhere = np.linalg.norm(rotations - rotations[best], axis=(1, 2)) > 0.15
    clear = errors[best] < len(alpha) / 400 and (errors[elsewhere] > 2 * errors[best] + 0.3).all()
    return poses[best] if clear and np.count_nonzero(gaps[best]) >= 2 * _MIN_VIEWS else None


def _hull(alpha: Bytes) -> Doubles | None:
    """The corners of the outline's convex hull, some repeated to make up their number. None if the frame cuts it."""
    solid = alpha >= 128
    if not solid.any() or solid[[0, -1]].any() or solid[:, [0, -1]].any():
        return None
    fine = cv2.resize(alpha, None, fx=3, fy=3, interpolation=cv2.INTER_LINEAR) >= 128
    outlines = cv2.findContours(fine.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    corners = cv2.convexHull(np.concatenate(outlines)).reshape(-1, 2).astype(np.float64)
    turns = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    return (corners[(corners @ [np.cos(turns), np.sin(turns)]).argmax(0)] + 0.5) / 3


def _rays(model: Model, view: int, hull: Doubles) -> Doubles:
    rays = model.optics(view).rays(hull)
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _cone(model: Model, view: int, hull: Doubles) -> tuple[Doubles, Doubles]:
    """Its tip and its rays, in the world."""
    return model.poses[view].centre, _rays(model, view, hull) @ model.poses[view].rotation.T


def _starts(
    model: Model, own: Doubles, others: list[tuple[Doubles, Doubles]], middle: Doubles
) -> tuple[Doubles, Doubles]:
    """Cameras all around, held about as upright as the others, and where in their frames the object is."""
    down = np.mean([pose.rotation[:, 1] for pose in model.poses.values()], axis=0)
    forward = np.random.default_rng(0).normal(size=(_STARTS, 3))
    right = np.cross(down, forward)
    rotations = np.stack([right, np.cross(forward, right), forward], 2)
    radius = np.mean([np.linalg.norm(centre - middle) * np.linalg.norm(rays.std(0)) for centre, rays in others])
    offset = own.mean(0) * radius / np.linalg.norm(own.std(0))
    return rotations / np.linalg.norm(rotations, axis=1, keepdims=True), np.tile(offset, (_STARTS, 1))


def _tangent_gaps(centres: Doubles, rays: Doubles, other_centre: Doubles, other_rays: Doubles) -> Doubles:
    """(N, 2): how far the outermost rays of two cones are from sharing a plane, as angles seen from the first."""
    axes = centres - other_centre
    axes /= np.linalg.norm(axes, axis=1, keepdims=True) + 1e-30
    sideways = np.cross(axes, other_rays.mean(0))
    spread = np.linalg.norm(sideways, axis=1, keepdims=True) + 1e-30
    plane = np.stack([sideways, np.cross(sideways, axes)], 2) / spread[..., None]
    ours, theirs = (np.arctan2(*np.moveaxis(cone @ plane, 2, 0)) for cone in (rays, other_rays))
    gaps = np.stack([ours.min(1) - theirs.min(1), ours.max(1) - theirs.max(1)], 1)
    # Where the line between the cameras goes through the object, no plane touches it.
    return gaps * spread * (np.ptp(theirs, axis=1, keepdims=True) < 3)


def _share_inside(camera: Camera, alpha: Bytes, points: Doubles) -> float:
    """Of the points, how many are within a few pixels of the cut-out."""
    pixels = np.column_stack(camera.project(points)[:2])
    columns, rows = pixels.clip(0, np.array(alpha.shape[::-1]) - 1).astype(int).T
    return float((cv2.dilate(alpha, np.ones((9, 9), np.uint8))[rows, columns] > 0).mean())
