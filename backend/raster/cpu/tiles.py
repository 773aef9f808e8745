"""Lists each tile's splats from front to back. Tiles fit a core's fastest cache and are drawn independently."""

from typing import NamedTuple

import numpy as np

from backend.kernels.jit import inlined, kernel
from backend.kernels.threads import spread
from backend.raster.project import BOTTOM, DEPTH, LEFT, RIGHT, TOP
from protocol.arrays import Floats, Ints, Longs

TILE_WIDTH, TILE_HEIGHT = 64, 32
BLOCK = 4
"""A tile is stored as blocks of 4 by 4 pixels, each one set of lanes."""

# A record has the ellipse table's first six rows, then the blocks that the splat covers, then its channels.
BLOCKS, CHANNELS = 6, 7


class Tiles(NamedTuple):
    """One entry for each splat in each tile that it touches. Within a tile, entries are in the splats' order."""

    across: int
    channels: tuple[int, ...]  # their numbers; as a tuple, so that kernels are compiled for each count
    starts: Ints  # (tiles + 1,) each tile's first entry
    splats: Ints  # (entries,)
    records: Floats  # (entries, CHANNELS + C): all that drawing needs, side by side in memory
    by_depth: Ints  # (entries,) each tile's entries, nearest first
    drawn: Ints  # the splats that have any entry


def build_tiles(ellipses: Floats, boxes: Ints, channels: Floats, width: int, height: int) -> Tiles:
    across, down = -(-width // TILE_WIDTH), -(-height // TILE_HEIGHT)
    drawn = np.flatnonzero(boxes[RIGHT] >= 0).astype(np.int32)
    starts, splats = _assign(boxes, drawn, across, down)
    records, by_depth = np.empty((len(splats), CHANNELS + channels.shape[1]), np.float32), np.empty_like(splats)
    tiles = Tiles(across, tuple(range(channels.shape[1])), starts, splats, records, by_depth, drawn)
    spread(_fill, across * down, tiles, ellipses, boxes, channels)
    return tiles


@inlined
def corner(tile: int, tiles: Tiles) -> tuple[int, int]:
    return tile % tiles.across * TILE_WIDTH, tile // tiles.across * TILE_HEIGHT


@inlined
def covered_blocks(tiles: Tiles, entry: int) -> tuple[int, int, int, int]:
    """First and last column, first and last row."""
    packed = int(tiles.records[entry, BLOCKS])
    return packed & 15, packed >> 4 & 15, packed >> 8 & 15, packed >> 12


@kernel
def _assign(boxes: Ints, drawn: Ints, across: int, down: int) -> tuple[Ints, Ints]:
    # Counting marks only the corners of each splat's rectangle of tiles, and sums them up afterwards.
    marks = np.zeros((down + 1, across + 1), np.int32)
    for splat in drawn:
        left, right, top, bottom = _tile_range(boxes, splat)
        marks[top, left] += 1
        marks[top, right] -= 1
        marks[bottom, left] -= 1
        marks[bottom, right] += 1
    starts = np.zeros(across * down + 1, np.int32)
    for row in range(down):
        count = 0
        for column in range(across):
            count += marks[row, column]
            marks[row + 1, column] += marks[row, column]
            starts[row * across + column + 1] = starts[row * across + column] + count

    cursors, splats = starts.copy(), np.empty(starts[-1], np.int32)
    for splat in drawn:
        left, right, top, bottom = _tile_range(boxes, splat)
        for row in range(top, bottom):
            for tile in range(np.uint32(row * across + left), np.uint32(row * across + right)):
                splats[np.uint32(cursors[tile])] = splat
                cursors[tile] += 1
    return starts, splats


@inlined
def _tile_range(boxes: Ints, splat: int) -> tuple[np.uint32, np.uint32, np.uint32, np.uint32]:
    """Columns and rows, ends excluded. Unsigned indices spare numba its check for negative ones."""
    box = boxes[:, np.uint32(splat)]
    left, right = np.uint32(box[LEFT] // TILE_WIDTH), np.uint32(box[RIGHT] // TILE_WIDTH + 1)
    return left, right, np.uint32(box[TOP] // TILE_HEIGHT), np.uint32(box[BOTTOM] // TILE_HEIGHT + 1)


@kernel
def _fill(first: int, last: int, tiles: Tiles, ellipses: Floats, boxes: Ints, channels: Floats) -> None:
    for tile in range(first, last):
        keys = np.empty((2, tiles.starts[tile + 1] - tiles.starts[tile]), np.int64)
        _pack(tiles, tile, ellipses, boxes, channels, keys[0])
        _sort_by_upper_half(keys, np.zeros((4, 256), np.uint32))
        for turn in range(keys.shape[1]):
            tiles.by_depth[tiles.starts[tile] + turn] = keys[0, turn] & 0xFFFFFFFF


@inlined
def _pack(tiles: Tiles, tile: int, ellipses: Floats, boxes: Ints, channels: Floats, keys: Longs) -> None:
    """Writes the tile's records, and for each a key of its depth and its entry."""
    first, last = tiles.starts[tile], tiles.starts[tile + 1]
    x, y = corner(tile, tiles)
    depth_bits = ellipses[DEPTH].view(np.uint32)  # positive floats sort as their bits do
    for entry in range(first, last):
        row, splat = np.uint32(entry), np.uint32(tiles.splats[entry])
        for field in range(BLOCKS):
            tiles.records[row, field] = ellipses[field, splat]
        left, right = max(boxes[LEFT, splat] - x, 0), min(boxes[RIGHT, splat] - x, TILE_WIDTH - 1)
        top, bottom = max(boxes[TOP, splat] - y, 0), min(boxes[BOTTOM, splat] - y, TILE_HEIGHT - 1)
        tiles.records[row, BLOCKS] = left // BLOCK | right // BLOCK << 4 | top // BLOCK << 8 | bottom // BLOCK << 12
        for channel in range(len(tiles.channels)):
            tiles.records[row, CHANNELS + channel] = channels[splat, channel]
        keys[entry - first] = np.int64(depth_bits[splat]) << 32 | entry


@inlined
def _sort_by_upper_half(keys: Longs, cursors: np.ndarray) -> None:
    """A stable radix sort of keys[0], with keys[1] as room."""
    for index in range(keys.shape[1]):
        for byte in range(4):
            cursors[byte, keys[0, index] >> 32 + 8 * byte & 255] += 1
    for byte in range(4):
        before = 0
        for digit in range(256):
            cursors[byte, digit], before = before, before + cursors[byte, digit]
        for index in range(keys.shape[1]):
            key = keys[byte & 1, index]
            digit = key >> 32 + 8 * byte & 255
            keys[~byte & 1, cursors[byte, digit]] = key
            cursors[byte, digit] += 1
