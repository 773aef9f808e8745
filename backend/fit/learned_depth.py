"""Lets a learned depth replace stereo's guesses, as far as it has earned that on pixels that it was not fitted to."""

from dataclasses import replace

import cv2
import numpy as np

from backend.depth.fill import fill
from backend.depth.maps import DepthMap
from backend.splats.start import plausible
from protocol.arrays import Bools, Floats

_BLOCKS = 6
"""Along the longer side of the chequerboard whose dark squares are held out."""
_MIN_PIXELS = 200


def informed(own: DepthMap, prior: Floats, maps: list[DepthMap]) -> DepthMap:
    """`prior` (H, W) is inverse depth after any scale and shift. Confirmed pixels stay as they are."""
    if not (weight := trust(own, prior)):
        return own
    inverse_depth = own.planes[0] + weight * (_anchored(prior, own.planes[0], own.confirmed) - own.planes[0])
    inverse_depth = inverse_depth.clip(0.5 * own.planes[0].min(), own.planes[0].max())
    proposed = replace(own, planes=np.stack([inverse_depth, *np.gradient(inverse_depth)[::-1]]).astype(np.float32))
    rows, columns = np.nonzero(own.solid & ~own.confirmed)
    kept, planes = plausible(proposed, [other for other in maps if other is not own], rows, columns), own.planes.copy()
    planes[:, rows[kept], columns[kept]] = proposed.planes[:, rows[kept], columns[kept]]
    return replace(own, planes=planes)


def trust(own: DepthMap, prior: Floats) -> float:
    """From 0 to 1: how much of the built-in fill's squared error on held-out confirmed pixels the prior avoids."""
    rows, columns = np.indices(prior.shape) * _BLOCKS // max(prior.shape)
    held_out = own.confirmed & ((rows + columns) % 2 == 0)
    known = own.confirmed & ~held_out
    if min(held_out.sum(), known.sum()) < _MIN_PIXELS or not np.isfinite(prior).all():
        return 0.0
    filled = fill(own.planes, known, np.moveaxis(own.view.rgba, 2, 0).astype(np.float32), own.view.camera.focal)[0]
    ours, theirs = (
        np.abs(guess - own.planes[0])[held_out].mean() for guess in (filled, _anchored(prior, own.planes[0], known))
    )
    return float(max(1 - (theirs / max(ours, 1e-12)) ** 2, 0))


def _anchored(prior: Floats, inverse_depth: Floats, known: Bools) -> Floats:
    """Scaled and shifted onto the known pixels in L1, with what is left over spread smoothly from them."""
    stride = int(known.sum()) // 20_000 + 1
    given, wanted = (image[known][::stride].astype(np.float64) for image in (prior, inverse_depth))
    terms, weights = np.stack([given, np.ones_like(given)], 1), np.ones_like(given)
    for _ in range(10):
        scale, shift = np.linalg.lstsq(terms * weights[:, None], wanted * weights)[0]
        weights = np.maximum(np.abs(scale * given + shift - wanted), 1e-3 * wanted) ** -0.5
    aligned = (scale * prior + shift).astype(np.float32)
    return aligned + _spread((inverse_depth - aligned) * known, known.astype(np.float32))


def _spread(weighted: np.ndarray, weights: np.ndarray) -> Floats:
    """Means over ever wider areas, wherever narrower ones hold too little."""
    mean = weighted / np.maximum(weights, 1e-9)
    if max(weights.shape) <= 2:
        return mean
    wider = cv2.resize(_spread(cv2.pyrDown(weighted), cv2.pyrDown(weights)), weights.shape[::-1])
    return wider + np.minimum(4 * weights, 1) * (mean - wider)
