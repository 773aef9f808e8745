"""Carries the scene's major planes, such as its floor, on into what only one view shows."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from backend.cameras.pairs import baseline
from backend.depth.maps import DepthMap
from backend.kernels.threads import each
from protocol.arrays import Bools, Bytes, Doubles, Floats
from protocol.camera import Camera

_SAMPLES, _TRIALS, _MAX_PLANES = 24_000, 96, 8
_MIN_SHARE = 0.02
"""Of all confirmed pixels."""
_TOLERANCE = 0.8
"""In pixels of parallax."""
_MAX_TILT = np.cos(np.radians(25))
_BINS = 24
"""For each channel of a colour."""
_LIKELY = 0.5
_REACH = 0.25
"""From the plane's confirmed pixels, as a share of the picture's size."""


@dataclass(frozen=True, eq=False)
class _Plane:
    equation: Doubles
    """(4,): positive on the side that is seen."""
    likelihoods: Floats
    """For each colour's bin, how likely a pixel of it is to be on the plane."""


def continue_major_planes(maps: list[DepthMap], random: np.random.Generator) -> list[DepthMap]:
    """Unconfirmed pixels go onto a plane if they adjoin it, have its colours, and hide nothing from other views."""
    bins = each(lambda own: _colour_bins(own.view.rgba), maps)
    parallaxes = [
        own.view.camera.focal * baseline(own.view.camera, maps[own.neighbours[0]].view.camera) for own in maps
    ]
    planes = _find(maps, bins, parallaxes, random)
    return each(lambda *own: _continued(own[0], own[1], own[2], planes, maps), maps, bins, parallaxes)


def _colour_bins(rgba: Bytes) -> np.ndarray:
    lab = cv2.cvtColor(cv2.GaussianBlur(rgba[..., :3], (3, 3), 0.8), cv2.COLOR_RGB2Lab)
    light, green_red, blue_yellow = cv2.split(lab)
    tint = ((np.arange(256) - 128) // 4 + _BINS // 2).clip(0, _BINS - 1).astype(np.int16)
    return ((light.astype(np.int16) * _BINS >> 8) * _BINS + tint[green_red]) * _BINS + tint[blue_yellow]


def _find(
    maps: list[DepthMap], bins: list[np.ndarray], parallaxes: list[float], random: np.random.Generator
) -> list[_Plane]:
    """By RANSAC, in which each confirmed pixel proposes its own plane."""
    step, columns = sum(int(own.confirmed.sum()) for own in maps) // _SAMPLES + 1, []
    for own, own_bins, parallax in zip(maps, bins, parallaxes, strict=True):
        pixels = np.unravel_index(np.flatnonzero(own.confirmed)[::step], own.confirmed.shape)
        points, normals = own.points(*pixels), own.normals(*pixels)
        # How far a point may be off a plane like its own, for its depth to be within the tolerance.
        height = np.abs(((points - own.view.camera.centre) * normals).sum(1))
        slack = height * np.minimum(_TOLERANCE / (parallax * own.planes[0][pixels]), 0.02) + 1e-9
        columns.append((np.column_stack([points, np.ones(len(points))]) / slack[:, None], normals, own_bins[pixels]))
    points, normals, colours = map(np.concatenate, zip(*columns, strict=True))

    def density(chosen: np.ndarray | slice) -> np.ndarray:
        counts = np.bincount(colours[chosen], minlength=_BINS**3).reshape(3 * [_BINS])
        return gaussian_filter(counts.astype(np.float32), (1.0, 0.6, 0.6)).ravel()

    def supporters(equations: np.ndarray, among: np.ndarray | slice) -> Bools:
        return (np.abs(equations @ points[among].T) < 1) & (equations[..., :3] @ normals[among].T > _MAX_TILT)

    free, everything, planes = np.ones(len(points), bool), density(slice(None)), list[_Plane]()
    while len(planes) < _MAX_PLANES and free.sum() > max(_MIN_SHARE * len(points), 50):
        seeds, voters = (random.choice(np.flatnonzero(free), count) for count in (_TRIALS, 2000))
        offsets = -(normals[seeds] * points[seeds, :3]).sum(1) / points[seeds, 3]
        proposals = np.column_stack([normals[seeds], offsets])
        equation = proposals[supporters(proposals, voters).sum(1).argmax()]
        for _ in range(4):
            held = points[free & supporters(equation, slice(None))]
            better = np.linalg.eigh(held.T @ held)[1][:, 0]
            equation = better * np.sign(better[:3] @ equation[:3]) / (np.linalg.norm(better[:3]) + 1e-30)
        if (held := free & supporters(equation, slice(None))).mean() < _MIN_SHARE:
            break
        on_plane = np.abs(points @ equation) < 3
        planes.append(_Plane(equation, density(on_plane) / (everything + 0.3)))
        free &= ~held
    return planes


def _in_view(equation: Doubles, camera: Camera) -> tuple[Floats, float, float] | None:
    """The plane's inverse depth at each pixel, and its slopes. None from behind."""
    *normal, height = equation @ camera.world_from_camera
    if height < 1e-6:
        return None
    by_x, by_y, at_corner = map(float, -(normal @ np.linalg.inv(camera.pixel_from_camera)) / height)
    x, y = (np.arange(side, dtype=np.float32) + np.float32(0.5) for side in (camera.width, camera.height))
    return np.add.outer(y * np.float32(by_y), x * np.float32(by_x) + np.float32(at_corner)), by_x, by_y


def _continued(
    own: DepthMap, bins: np.ndarray, parallax: float, planes: list[_Plane], maps: list[DepthMap]
) -> DepthMap:
    camera, guessed = own.view.camera, own.solid & ~own.confirmed
    result, best = own.planes.copy(), np.full(guessed.shape, _LIKELY, np.float32)
    for plane in planes:
        if not (seen := _in_view(plane.equation, camera)):
            continue
        inverse, by_x, by_y = seen
        on_plane = own.confirmed & (np.abs(own.planes[0] - inverse) * parallax < 2 * _TOLERANCE)
        core = cv2.erode(on_plane.view(np.uint8), np.ones((5, 5), np.uint8))
        if core.mean() < _MIN_SHARE / 4:
            continue
        likelihood = cv2.blur(plane.likelihoods[bins], (5, 5))
        wanted = guessed & (likelihood > best) & (inverse > 0.6 * inverse[core > 0].min())
        wanted &= cv2.distanceTransform(1 - core, cv2.DIST_L2, 3) < _REACH * core.size**0.5
        rows, columns = np.nonzero(wanted)
        points = camera.unproject(columns.astype("f") + 0.5, rows.astype("f") + 0.5, 1 / inverse[rows, columns])
        for other in (maps[index] for index in own.neighbours):
            there = other.look_up(points)
            pixels = there.rows, there.columns
            blocking = (other.confirmed[pixels] & (other.lead(there, own) > 2)) | ~other.solid[pixels]
            wanted[rows, columns] &= ~(there.framed & blocking)
        count, labels = cv2.connectedComponents((wanted | on_plane).view(np.uint8), connectivity=4)
        wanted &= np.bincount(labels[core > 0], minlength=count)[labels] > 50
        result[0, wanted], result[1, wanted], result[2, wanted] = inverse[wanted], by_x, by_y
        best[wanted] = likelihood[wanted]
    return replace(own, planes=result, continued=best > _LIKELY)
