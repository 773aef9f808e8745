"""Compares one view's depths with what the other views found."""

from backend.depth.canvas import BORDER, layer, offset, set_layer
from backend.depth.sources import Sources, land, locate, parallax
from backend.kernels.jit import kernel
from backend.kernels.lanes import WIDTH, floats, gather, lane_numbers, magnitude
from protocol.arrays import Floats


@kernel
def count_agreement(first: int, last: int, surface: Floats, others: Floats, sources: Sources, counts: Floats) -> None:
    """Counts the sources whose inverse depths, `others`, are within one pixel of parallax."""
    for y in range(first, last):
        for x in range(0, surface.shape[2] - 2 * BORDER, WIDTH):
            at = offset(surface, x, y)
            own, count = layer(surface, 0, at), floats(0.0)
            for source in range(len(sources.starts)):
                landing = land(sources, source, floats(lane_numbers() + x) + 0.5, floats(y + 0.5), own)
                other = gather(others, locate(sources, source, landing.x, landing.y)[0])
                gap = magnitude(own * landing.nearness - other) * parallax(sources, source)
                count += floats(landing.framed & (own > 0.0) & (other > 0.0) & (gap < 1.0))
            set_layer(counts, 0, at, count)
