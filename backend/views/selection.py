"""Chooses a sharp, well-spread and connected subset from more photos than a job needs."""

from collections.abc import Generator

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

from backend.images.decoding import DECODERS, decode
from backend.images.features import detect, grey_of
from backend.images.sharpness import sharpness
from backend.progress import in_batches
from protocol.arrays import Bools, Doubles, Floats
from protocol.camera import Camera
from protocol.scene import Photo

_FEATURES = 256
_SAFE_OVERLAP = 0.09
"""The share of their features that two photos match when they are about 25 degrees apart."""
_SAFE_TURN = np.radians(35)


def select(photos: list[Photo], count: int) -> Generator[float, None, list[int]]:
    """The places of `count` photos. Those with cameras come first, but leave room for the others."""
    cameras = {index: photo.camera for index, photo in enumerate(photos) if photo.camera}
    room = max(count - (len(photos) - len(cameras)), (count + 1) // 2)
    posed = [list(cameras)[n] for n in _by_cameras(list(cameras.values()), room)] if cameras else []
    if len(cameras) == len(photos):
        return posed
    rest = posed + [index for index in range(len(photos)) if index not in cameras]
    looks = yield from in_batches(_look, [photos[index] for index in rest], 0, 0.8, DECODERS)
    descriptors = np.stack([look[0] for look in looks])
    rows = yield from in_batches(lambda n: _overlaps(descriptors, n), range(len(rest)), 0.8, 1)
    overlaps = np.array(rows) + np.array(rows).T
    chosen = _by_overlap(overlaps, np.array([look[1] for look in looks]), count, list(range(len(posed))))
    return sorted(rest[n] for n in chosen)


def _by_cameras(cameras: list[Camera], count: int) -> list[int]:
    centres = np.nan_to_num([camera.centre for camera in cameras])
    axes = np.nan_to_num(
        [camera.rotation[:, 2] / (np.linalg.norm(camera.rotation[:, 2]) + 1e-30) for camera in cameras]
    )
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    apart /= apart.max() + 1e-30
    turns = np.arccos((axes @ axes.T).clip(-1, 1))
    return sorted(_farthest(apart + turns / 2, turns < _SAFE_TURN, np.ones(len(cameras)), count, []))


def _look(photo: Photo) -> tuple[Floats, float]:
    grey = grey_of(decode(photo, 400_000).rgba)
    found = detect(grey, _FEATURES, min((25_000 / grey.size) ** 0.5, 1)).descriptors[:_FEATURES]
    return np.pad(found, ((0, _FEATURES - len(found)), (0, 0))), sharpness(grey)


def _overlaps(descriptors: Floats, index: int) -> Doubles:
    """With each later photo, the share of features that have a clear match."""
    shares = np.zeros(len(descriptors))
    later = descriptors[index + 1 :]
    table = (later.reshape(-1, 128) @ descriptors[index].T).reshape(len(later), _FEATURES, _FEATURES)
    best = table.max(1)
    clear = (table > (1 - (1 - best) / 0.75**2)[:, None]).sum(1, dtype=np.int16) == 1
    shares[index + 1 :] = (clear & (best > 0.85)).sum(1) / max(descriptors[index].any(1).sum(), 50)
    return shares


def _by_overlap(overlaps: Doubles, sharp: Doubles, count: int, chosen: list[int]) -> list[int]:
    linked = overlaps >= _SAFE_OVERLAP
    # Lost overlap adds up along a path, roughly as the angle around the subject does.
    steps = np.where(overlaps > _SAFE_OVERLAP / 2, np.log(overlaps.clip(1e-3, 0.99)) ** 2, 0)
    distances = np.sqrt(shortest_path(steps, directed=False))
    groups = connected_components(steps, directed=False)[1]
    main = groups == np.bincount(groups).argmax()
    neighbours = np.argsort(-overlaps - np.eye(len(sharp)), axis=1)[:, :7]
    merit = np.minimum(sharp / (np.median(sharp[neighbours], axis=1) + 1e-9), 1.1) ** 6 * np.where(main, 1, 0.01)
    return _farthest(np.minimum(distances, distances[np.isfinite(distances)].max() + 1), linked, merit, count, chosen)


def _farthest(distances: Doubles, linked: Bools, merit: Doubles, count: int, chosen: list[int]) -> list[int]:
    """From the middle outwards in safe steps, and then into the widest gaps."""
    chosen = chosen or [int((merit / (distances.mean(1) + 1e-9)).argmax())]
    while len(chosen) < min(count, len(merit)):
        gain = (distances[chosen].min(0) + 1e-9) * (merit + 1e-9) * np.where(linked[chosen].any(0), 1, 0.1)
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
    return chosen
