"""Carries the scene's major planes, such as its floor, on into what only one view shows."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from backend.cameras.pairs import baseline
from backend.depth.maps import DepthMap
from backend.kernels.threads import each
from protocol.arrays import Bools, Bytes, Doubles, Floats
from protocol.camera import Camera

_SAMPLES, _TRIALS, _MAX_PLANES = 24_000, 96, 32
_MIN_SHARE = 0.004
"""Of all confirmed pixels."""
_TOLERANCE = 0.8
"""In pixels of parallax."""
_MAX_TILT = np.cos(np.radians(25))
_BINS = 24
"""For each channel of a colour."""
_LIKELY = 0.4
_UNMATCHED_SHARE = 0.2
"""How far unconfirmed pixels count against their colour. That of the sky is confirmed only along outlines."""
_CONFIDENCE = 0.35
_REACH = 0.5
"""From a plane's confirmed pixels, as a share of their extent."""


def continue_major_planes(maps: list[DepthMap], random: np.random.Generator) -> list[DepthMap]:
    """Unconfirmed pixels go onto a plane if they adjoin it, have its colours, and hide nothing from other views."""
    equations = _find(maps, random)
    return each(lambda own: _continued(own, equations, maps), maps)


def _parallax(own: DepthMap, maps: list[DepthMap]) -> float:
    return own.view.camera.focal * baseline(own.view.camera, maps[own.neighbours[0]].view.camera)


def _find(maps: list[DepthMap], random: np.random.Generator) -> list[Doubles]:
    """Equations (4,), positive on the side that is seen. By RANSAC, in which each pixel proposes its own plane."""
    step, columns = sum(int(own.confirmed.sum()) for own in maps) // _SAMPLES + 1, []
    for own in maps:
        pixels = np.unravel_index(np.flatnonzero(own.confirmed)[::step], own.confirmed.shape)
        points, normals = own.points(*pixels), own.normals(*pixels)
        # How far a point may be off a plane like its own, for its depth to be within the tolerance.
        height = np.abs(((points - own.view.camera.centre) * normals).sum(1))
        slack = height * np.minimum(_TOLERANCE / (_parallax(own, maps) * own.planes[0][pixels]), 0.02) + 1e-9
        columns.append((np.column_stack([points, np.ones(len(points))]) / slack[:, None], normals))
    points, normals = map(np.concatenate, zip(*columns, strict=True))

    def supporters(equations: np.ndarray, among: np.ndarray | slice = slice(None)) -> Bools:
        return (np.abs(equations @ points[among].T) < 1) & (equations[..., :3] @ normals[among].T > _MAX_TILT)

    enough, found = max(_MIN_SHARE * len(points), 50), list[Doubles]()
    while len(found) < _MAX_PLANES and len(points) > enough:
        seeds, voters = (random.integers(len(points), size=count) for count in (_TRIALS, 2000))
        offsets = -(normals[seeds] * points[seeds, :3]).sum(1) / points[seeds, 3]
        proposals = np.column_stack([normals[seeds], offsets])
        equation = proposals[supporters(proposals, voters).sum(1).argmax()]
        for _ in range(4):
            held = points[supporters(equation)]
            better = np.linalg.eigh(held.T @ held)[1][:, 0]
            equation = better * np.sign(better[:3] @ equation[:3]) / (np.linalg.norm(better[:3]) + 1e-30)
        if (taken := supporters(equation)).sum() < enough:
            break
        found.append(equation)
        points, normals = points[~taken], normals[~taken]
    return found


def _in_view(equation: Doubles, camera: Camera) -> Floats | None:
    """The plane's inverse depth as weights of x, y and 1. None from behind."""
    *normal, height = equation @ camera.world_from_camera
    return (normal @ np.linalg.inv(camera.pixel_from_camera) / -height).astype(np.float32) if height > 1e-6 else None


def _colour_bins(rgba: Bytes) -> np.ndarray:
    lab = cv2.cvtColor(cv2.GaussianBlur(rgba[..., :3], (3, 3), 0.8), cv2.COLOR_RGB2Lab)
    light, green_red, blue_yellow = np.moveaxis(lab.astype(np.int16), 2, 0)
    tint = ((np.arange(256) - 128) // 4 + _BINS // 2).clip(0, _BINS - 1).astype(np.int16)
    return ((light * _BINS >> 8) * _BINS + tint[green_red]) * _BINS + tint[blue_yellow]


def _likelihood(bins: np.ndarray, on_plane: Bools, says: Floats) -> Floats:
    """For each pixel, the share of those with its colour that are on the plane."""

    def density(weights: np.ndarray) -> np.ndarray:
        counts = np.bincount(bins[::2, ::2].ravel(), weights[::2, ::2].ravel(), _BINS**3)
        return gaussian_filter(counts.reshape(3 * [_BINS]), (1.0, 0.6, 0.6), output=np.float32, truncate=2.5).ravel()

    return np.asarray(cv2.blur((density(on_plane) / (density(says) + 1)).take(bins), (5, 5)), np.float32)


def _continued(own: DepthMap, equations: list[Doubles], maps: list[DepthMap]) -> DepthMap:
    camera, guessed, bins = own.view.camera, own.solid & ~own.confirmed, _colour_bins(own.view.rgba)
    planes, best = own.planes.copy(), np.full(guessed.shape, _LIKELY, np.float32)
    says, tolerance = own.confirmed + np.float32(_UNMATCHED_SHARE) * guessed, 2 * _TOLERANCE / _parallax(own, maps)
    x, y = camera.pixel_centres()

    def lying_on(plane: Floats, part: tuple[slice, slice]) -> tuple[Floats, Bools]:
        inverse = x[part] * plane[0] + y[part] * plane[1] + plane[2]
        return inverse, own.confirmed[part] & (np.abs(own.planes[0][part] - inverse) < tolerance)

    for plane in (_in_view(equation, camera) for equation in equations):
        if plane is None:
            continue
        coarse = cv2.erode(lying_on(plane, np.s_[::4, ::4])[1].view(np.uint8), np.ones((3, 3), np.uint8))
        if coarse.mean() < _MIN_SHARE / 4:
            continue
        reach, (left, top, width, height) = 4 * _REACH * float(coarse.sum()) ** 0.5 + 8, cv2.boundingRect(coarse)
        part = np.s_[
            max(4 * top - int(reach), 0) : 4 * (top + height) + int(reach),
            max(4 * left - int(reach), 0) : 4 * (left + width) + int(reach),
        ]
        inverse, on_plane = lying_on(plane, part)
        core = cv2.erode(on_plane.view(np.uint8), np.ones((7, 7), np.uint8))
        likelihood = _likelihood(bins[part], on_plane, says[part])
        wanted = guessed[part] & (likelihood > best[part]) & (inverse > 0.6 * inverse[core > 0].min(initial=np.inf))
        wanted &= cv2.distanceTransform(1 - core, cv2.DIST_L2, 3) < reach
        wanted[wanted] = _harmless(camera.unproject(x[part][wanted], y[part][wanted], 1 / inverse[wanted]), own, maps)
        count, labels = cv2.connectedComponents((wanted | on_plane).view(np.uint8), connectivity=4)
        wanted &= (np.bincount(labels[core > 0], minlength=count) > 50)[labels]
        for layer, value in zip(planes, (inverse[wanted], *plane[:2]), strict=True):
            layer[part][wanted] = value
        best[part][wanted] = likelihood[wanted]
    return replace(own, planes=planes, confidence=np.where(best > _LIKELY, np.float32(_CONFIDENCE), own.certainty))


def _harmless(points: Floats, own: DepthMap, maps: list[DepthMap]) -> Bools:
    """Whether no neighbouring view sees through those points."""
    harmless = np.ones(len(points), bool)
    for other in (maps[index] for index in own.neighbours):
        seen = other.look_up(points)
        pixels = seen.rows, seen.columns
        harmless &= ~(seen.framed & ((other.confirmed[pixels] & (other.lead(seen, own) > 2)) | ~other.solid[pixels]))
    return harmless
