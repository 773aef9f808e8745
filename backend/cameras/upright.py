"""Stands a found scene on the ground, as a person would: +Z up, the subject in the middle and about 2 units wide."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import minimize

from backend.cameras.model import Model, Pose
from backend.images.decoding import size_within
from protocol.arrays import Bytes, Doubles

_SUBJECT_WIDTH = 2.0


@dataclass(frozen=True, eq=False)
class Similarity:
    rotation: Doubles
    scale: float
    origin: Doubles
    """The point that goes to zero."""

    def apply(self, points: Doubles) -> Doubles:
        return (points - self.origin) @ self.rotation.T * self.scale

    def move(self, model: Model) -> Model:
        model = model.copy()
        for view, pose in model.poses.items():
            model.poses[view] = Pose(self.rotation @ pose.rotation, self.apply(pose.centre))
        model.depths = [depths / self.scale for depths in model.depths]
        return model


def centred(rotation: Doubles, scale: float | None, subject: Doubles) -> Similarity:
    """With the subject's points around the Z axis, and their foot at Z = 0."""
    turned = subject @ rotation.T
    middle = np.median(turned, axis=0)
    radius = np.percentile(np.linalg.norm(turned - middle, axis=1), 80)
    middle[2] = np.percentile(turned[np.linalg.norm(turned - middle, axis=1) <= 1.5 * radius, 2], 3)
    return Similarity(rotation, scale or float(_SUBJECT_WIDTH / 2 / radius), middle @ rotation)


def level_rotation(model: Model, points: Doubles, images: dict[int, Bytes]) -> Doubles:
    """Takes up to +Z, and the right of the middle camera to +X, so that the front view shows the front."""
    rotations = np.array([pose.rotation for pose in model.poses.values()])
    centres = np.array([pose.centre for pose in model.poses.values()])
    edges = [_edges(model, view, image) for view, image in list(images.items())[:: len(images) // 8 + 1]]
    up = _find_up(rotations, centres, _planes(points, centres), np.concatenate(edges))
    right = rotations[np.linalg.norm(centres - centres.mean(0), axis=1).argmin(), :, 0]
    forward = np.cross(up, right)
    forward /= np.linalg.norm(forward)
    return np.array([np.cross(forward, up), forward, up])


def _find_up(rotations: Doubles, centres: Doubles, planes: list[tuple[Doubles, float]], edges: Doubles) -> Doubles:
    """The direction that best explains how people hold cameras, and the floors, walls and edges that they show."""
    walk = (centres - centres.mean(0)) / np.linalg.norm(centres - centres.mean(0))
    edges = edges[np.argsort(-np.linalg.norm(edges, axis=1))[:600]]
    lengths = np.linalg.norm(edges, axis=1)

    def likelihood(ups: Doubles, blur: float) -> Doubles:
        """For unit vectors (N, 3). Sharp evidence is blurred by that angle, so that a coarse search finds it."""
        rolls, drops, sights = np.moveaxis(ups @ rotations, 2, 0)
        total = -np.log1p((rolls / 0.07) ** 2).mean(0) * min(len(rotations), 6) ** 0.5
        total -= (((np.arctan2(sights, -drops) + 0.35) / 0.55) ** 2).mean(0) / 2
        total -= 1.5 * ((ups @ walk.T) ** 2).sum(1)
        for normal, share in planes:
            facing, weight = ups @ normal, min(share / 0.3, 1)
            total += 3 * weight / (1 + (2 - 2 * facing) / (0.03 + blur) ** 2)
            total += weight / (1 + (facing / (0.03 + blur)) ** 2)
        upright = 1 / (1 + ((ups @ edges.T) / (lengths * (0.012 + blur))) ** 2)
        return total + 14 * upright @ lengths / (lengths.sum() + 2 * len(rotations))

    def unit(vector: Doubles) -> Doubles:
        return vector / np.linalg.norm(vector, axis=-1, keepdims=True)

    ups = unit(np.random.default_rng(0).normal(size=(6000, 3)))
    ups = ups[(ups @ rotations[:, :, 1].mean(0)) < 0.3]
    scores, peaks = likelihood(ups, 0.025), []
    for _ in range(3):
        start = ups[scores.argmax()]
        simplex = {"initial_simplex": start + 0.03 * np.eye(4, 3), "xatol": 1e-3, "fatol": 1e-3}
        peaks.append(
            minimize(lambda up: -likelihood(unit(up[None]), 0)[0], start, method="Nelder-Mead", options=simplex)
        )
        scores[ups @ start > 0.97] = -np.inf
    return unit(min(peaks, key=lambda peak: peak.fun).x)


def _planes(points: Doubles, centres: Doubles) -> list[tuple[Doubles, float]]:
    """The largest few: each one's normal, towards the cameras, and its share of the points."""
    random = np.random.default_rng(0)
    planes: list[tuple[Doubles, float]] = []
    points = random.permutation(points)[:1500]
    count, tolerance = len(points), 0.02 * np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))
    while len(planes) < 4 and len(points) > 30:
        a, b, c = points[random.integers(len(points), size=(3, 400))]
        normals = np.cross(b - a, c - a)
        near = np.abs(points @ normals.T - (a * normals).sum(1)) < tolerance * np.linalg.norm(normals, axis=1)
        on_plane = near[:, near.sum(0).argmax()]
        if on_plane.sum() < max(0.08 * count, 10):
            break
        middle = points[on_plane].mean(0)
        normal = np.linalg.svd(points[on_plane] - middle, full_matrices=False)[2][2]
        planes.append((normal * np.sign(normal @ (centres.mean(0) - middle)), float(on_plane.sum() / count)))
        points = points[np.abs((points - middle) @ normal) > 2 * tolerance]
    return planes


def _edges(model: Model, view: int, grey: Bytes) -> Doubles:
    """For each straight edge, the normal of the plane through it and the camera, as long as its share of the frame."""
    size = size_within(grey.shape[1], grey.shape[0], 200_000)
    found = cv2.createLineSegmentDetector().detect(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))[0]
    ends = (np.reshape([] if found is None else found, (-1, 2, 2)) + 0.5) * np.divide(grey.shape[::-1], size)
    lengths = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) / max(grey.shape)
    ends, lengths = ends[lengths > 0.03], lengths[lengths > 0.03]
    normals = np.cross(model.optics(view).rays(ends[:, 0]), model.optics(view).rays(ends[:, 1]))
    return (normals * (lengths / np.linalg.norm(normals, axis=1))[:, None]) @ model.poses[view].rotation.T
