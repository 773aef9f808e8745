"""Compares one view's depths with what the other views found."""

from backend.depth.canvas import BORDER, layer, offset, set_layer, set_triple, triple
from backend.depth.sources import Sources, Texels, land, locate, outside_silhouette, parallax
from backend.kernels.jit import inlined, kernel
from backend.kernels.lanes import WIDTH, Lanes, any_lane, floats, gather, lane_numbers, magnitude, where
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


@inlined
def _contradicted(texels: Texels, sources: Sources, x: Lanes, y: Lanes, inverse_depth: Lanes) -> Lanes:
    """Whether some source sees through those points, or too few have them in frame for them to be on the subject."""
    wrong, framing = inverse_depth < 0.0, floats(0.0)
    for source in range(len(sources.starts)):
        landing = land(sources, source, x, y, inverse_depth)
        texel = locate(sources, source, landing.x, landing.y)[0]
        anchor = gather(texels.anchors, texel)
        blocking = (anchor > 0.0) & ((inverse_depth * landing.nearness - anchor) * parallax(sources, source) > 2.0)
        wrong = wrong | (landing.framed & (blocking | outside_silhouette(texels, texel)))
        framing += floats(landing.framed)
    return wrong | (framing < 0.6 * len(sources.starts))


@kernel
def carve_rows(
    first: int, last: int, surface: Floats, guessed: Floats, texels: Texels, sources: Sources, depths: Floats
) -> None:
    """Moves each guess that another view sees through to the first of the inverse `depths` that none does.

    For a cut-out that is the front of its visual hull, the best there is to say about a side that one view sees.
    """
    for y in range(first, last):
        for x in range(0, surface.shape[2] - 2 * BORDER, WIDTH):
            at, columns, row = offset(surface, x, y), floats(lane_numbers() + x) + 0.5, floats(y + 0.5)
            plane = triple(surface, at)
            lost = (layer(guessed, 0, at) > 0.0) & _contradicted(texels, sources, columns, row, plane[0])
            for inverse_depth in depths:
                if not any_lane(lost):
                    break
                found = lost & (_contradicted(texels, sources, columns, row, floats(inverse_depth)) ^ True)
                plane = where(found, inverse_depth, plane[0]), where(found, 0.0, plane[1]), where(found, 0.0, plane[2])
                lost = lost ^ found
            set_triple(surface, at, plane)
