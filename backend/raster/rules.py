"""The constants of classic 3DGS rendering, which every rasteriser here follows."""

NEAR = 0.01
"""Splats whose centres are nearer than this, in normalised scene units, are not drawn."""

DILATION = 0.3
"""Added to each projected variance, in square pixels."""

MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.999

MIN_TRANSMITTANCE = 1e-4
"""A pixel is finished when less light than this gets through."""

FRAME_MARGIN = 0.15
"""Projection is linearised at most this share of the frame outside it, which keeps side splats small."""
