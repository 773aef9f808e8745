"""The kernels that list each tile's splats and blend them. Lanes are one wide here."""

from typing import NamedTuple

from backend.kernels.jit import inlined, kernel
from backend.kernels.lanes import Lanes, add_atomically, any_lane, broadcast, floats, load, stack_room, store
from backend.raster.pixels import alpha_at, pull_on
from backend.raster.project import BOTTOM, LEFT, LOG2_OPACITY, MOMENTS, RIGHT, TOP, XX, XY, YY, X, Y
from backend.raster.rules import MIN_TRANSMITTANCE
from protocol.arrays import Floats, Ints, Longs

TILE = 8
"""Small, since most splats are a few pixels wide and a pixel tries all of its tile's."""
MAX_CHANNELS = 64
_CHANNELS = LOG2_OPACITY + 1


class Tiles(NamedTuple):
    across: int
    channels: tuple[int, ...]  # their numbers; as a tuple, so that kernels are compiled for each count
    starts: Longs  # (tiles + 1,) each tile's first entry
    splats: Ints  # (entries,) each tile's splats, nearest first
    records: Floats  # (N, 6 + C): each splat's ellipse, then its channels


@kernel
def list_entries(
    first: int, last: int, order: Ints, ends: Longs, boxes: Ints, across: int, tiles: Ints, splats: Ints
) -> None:
    """For each splat in `order`, the tiles in its box (4, N), which is in tiles. Its entries stop at its `ends`."""
    for turn in range(first, last):
        splat, entry = order[turn], ends[turn]
        for row in range(boxes[TOP, splat], boxes[BOTTOM, splat] + 1):
            for column in range(boxes[LEFT, splat], boxes[RIGHT, splat] + 1):
                entry -= 1
                tiles[entry], splats[entry] = row * across + column, splat


@inlined
def _pixel(thread: int, tiles: Tiles) -> tuple[int, int, int]:
    """A thread's tile, x and y."""
    tile = thread // (TILE * TILE)
    return tile, tile % tiles.across * TILE + thread % TILE, tile // tiles.across * TILE + thread // TILE % TILE


@inlined
def _alpha(tiles: Tiles, at: int, x: Lanes, y: Lanes, light: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    records = tiles.records
    dx, dy = x - broadcast(records, at + X), y - broadcast(records, at + Y)
    xx, xy, yy = broadcast(records, at + XX), broadcast(records, at + XY), broadcast(records, at + YY)
    return alpha_at((xx, xy, yy, broadcast(records, at + LOG2_OPACITY)), dx, dy, light), dx, dy


@kernel
def blend(first: int, last: int, tiles: Tiles, image: Floats) -> None:
    """Fills `image` (C + 1, H, W) with the blended channels, then alpha."""
    count, sums, (_, height, width) = len(tiles.channels), stack_room(MAX_CHANNELS), image.shape
    for thread in range(first, last):
        tile, x, y = _pixel(thread, tiles)
        if x >= width or y >= height:
            continue
        light = floats(1.0)
        for channel in range(count):
            store(sums, channel, 0.0)
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            at = tiles.splats[entry] * (_CHANNELS + count)
            weight = light * _alpha(tiles, at, floats(x) + 0.5, floats(y) + 0.5, light)[0]
            if any_lane(weight > 0.0):
                for channel in range(count):
                    store(sums, channel, load(sums, channel) + weight * load(tiles.records, at + _CHANNELS + channel))
                light -= weight
                if not any_lane(light > MIN_TRANSMITTANCE):
                    break
        for channel in range(count):
            store(image, (channel * height + y) * width + x, load(sums, channel))
        store(image, (count * height + y) * width + x, 1.0 - light)


@kernel
def blend_backward(
    first: int, last: int, tiles: Tiles, image: Floats, d_image: Floats, moments: Floats, d_channels: Floats
) -> None:
    """Adds to each splat's `moments` (N, MOMENTS) and to the gradient of its channels (N, C)."""
    count, d_pixel, (_, height, width) = len(tiles.channels), stack_room(MAX_CHANNELS), image.shape
    for thread in range(first, last):
        tile, x, y = _pixel(thread, tiles)
        if x >= width or y >= height:
            continue
        pixel, layer, light = y * width + x, height * width, floats(1.0)
        to_come = load(d_image, count * layer + pixel) * (load(image, count * layer + pixel) - 1.0)
        for channel in range(count):
            store(d_pixel, channel, load(d_image, channel * layer + pixel))
            to_come += load(d_pixel, channel) * load(image, channel * layer + pixel)
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            splat = tiles.splats[entry]
            at = splat * (_CHANNELS + count)
            alpha, dx, dy = _alpha(tiles, at, floats(x) + 0.5, floats(y) + 0.5, light)
            if any_lane(alpha > 0.0):
                weight, own_part = light * alpha, floats(0.0)
                for channel in range(count):
                    d_channel = weight * load(d_pixel, channel)
                    own_part += d_channel * load(tiles.records, at + _CHANNELS + channel)
                    add_atomically(d_channels, splat * count + channel, d_channel)
                to_come, light = to_come - own_part, light - weight
                pull = pull_on(alpha, own_part, to_come)
                for moment, factor in enumerate((floats(1.0), dx, dy, dx * dx, dx * dy, dy * dy)):
                    add_atomically(moments, splat * MOMENTS + moment, pull * factor)
                if not any_lane(light > MIN_TRANSMITTANCE):
                    break
