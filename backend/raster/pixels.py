"""What one splat does to a pixel, and its gradient. Every rasteriser blends with these.

The backward pass also runs from front to back. It starts from each pixel's final value and subtracts what has been
passed, so the forward pass stores nothing per splat and pixel.
"""

from typing import TypeAlias

import numpy as np

from backend.kernels.jit import inlined
from backend.kernels.lanes import Lanes, where
from backend.raster.rules import MIN_ALPHA, MIN_TRANSMITTANCE

Terms: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]
"""XX, XY, YY and LOG2_OPACITY of an ellipse."""

_LOG2_MIN_ALPHA = float(np.log2(MIN_ALPHA))


@inlined
def alpha_at(terms: Terms, dx: Lanes, dy: Lanes, light: Lanes) -> Lanes:
    """At that offset from the splat's centre. `light` is the share that has got through so far."""
    xx, xy, yy, log2_opacity = terms
    power = min(dx * (xx * dx + xy * dy) + (yy * dy * dy + log2_opacity), log2_opacity)
    # The fourth root of 2 ** power, fitted from -8 to 0: alpha is right to a relative 1e-3 with half the work.
    root = 1.0 + power * (0.17297911 + power * (0.014688567 + power * (7.4935586e-4 + power * 1.8917716e-5)))
    square = root * root
    return where((power > _LOG2_MIN_ALPHA) & (light > MIN_TRANSMITTANCE), square * square, 0.0)


@inlined
def pull_on(alpha: Lanes, own_part: Lanes, to_come: Lanes) -> Lanes:
    """dLoss/dlog(alpha), from the splat's own part of the loss's change and that of all behind it."""
    return own_part - to_come * alpha / (1.0 - alpha)
