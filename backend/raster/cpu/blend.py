"""Alpha blending of a tile's splats, one block of sixteen pixels at a time, and its gradient without atomics."""

import numpy as np

from backend.kernels.jit import inlined, kernel
from backend.kernels.lanes import WIDTH, Lanes, broadcast, floats, lane_numbers, load, store, total
from backend.raster.cpu.tiles import BLOCK, CHANNELS, TILE_HEIGHT, TILE_WIDTH, Tiles, corner, covered_blocks
from backend.raster.pixels import Terms, alpha_at, pull_on
from backend.raster.project import LOG2_OPACITY, MOMENTS, XX, XY, YY, X, Y
from protocol.arrays import Floats

_ACROSS, _DOWN = TILE_WIDTH // BLOCK, TILE_HEIGHT // BLOCK
# A block holds its transmittance, then in the backward pass what is still to come, then the channels.
_LIGHT, _TO_COME = 0, WIDTH
_STEPS = np.arange(_ACROSS, dtype=np.float32) * BLOCK


@kernel
def _scratch(vectors: int) -> Floats:
    """Room that starts on a cache line: lanes that straddle two take twice as long."""
    room = np.empty((vectors + 1) * WIDTH, np.float32)
    return room[-(np.int64(room.ctypes.data) // 4) % WIDTH :]


@inlined
def _ellipse(tiles: Tiles, entry: int, x: int, y: int) -> tuple[Lanes, Lanes, Terms]:
    """The offsets of the tile's first block from the splat's centre, and the terms of its exponent."""
    records, at = tiles.records, entry * tiles.records.shape[1]
    dx = floats((lane_numbers() & 3) + x) + 0.5 - broadcast(records, at + X)
    dy = floats((lane_numbers() >> 2) + y) + 0.5 - broadcast(records, at + Y)
    xx, xy, yy = broadcast(records, at + XX), broadcast(records, at + XY), broadcast(records, at + YY)
    return dx, dy, (xx, xy, yy, broadcast(records, at + LOG2_OPACITY))


@inlined
def _place(column: int, row: int, stride: int) -> int:
    """Where a tile's pixel lies in its blocks."""
    return (row // BLOCK * _ACROSS + column // BLOCK) * stride + row % BLOCK * BLOCK + column % BLOCK


@kernel
def blend(first: int, last: int, tiles: Tiles, image: Floats) -> None:
    """Fills `image` (C + 1, H, W) with the blended channels, then alpha."""
    blocks = _scratch(_ACROSS * _DOWN * len(image))
    for tile in range(first, last):
        _blend_tile(tiles, tile, image, blocks)


@inlined
def _blend_tile(tiles: Tiles, tile: int, image: Floats, blocks: Floats) -> None:
    count = len(tiles.channels)
    stride = (count + 1) * WIDTH
    blocks[:] = 0
    for block in range(_ACROSS * _DOWN):
        store(blocks, block * stride + _LIGHT, 1.0)
    x, y = corner(tile, tiles)
    for turn in range(tiles.starts[tile], tiles.starts[tile + 1]):
        entry = tiles.by_depth[turn]
        channels = entry * tiles.records.shape[1] + CHANNELS
        first_dx, first_dy, terms = _ellipse(tiles, entry, x, y)
        left, right, top, bottom = covered_blocks(tiles, entry)
        for row in range(top, bottom + 1):
            dx, dy = first_dx + broadcast(_STEPS, left), first_dy + broadcast(_STEPS, row)
            for block in range(row * _ACROSS + left, row * _ACROSS + right + 1):
                at = block * stride
                light = load(blocks, at + _LIGHT)
                weight = light * alpha_at(terms, dx, dy, light)
                dx += BLOCK
                store(blocks, at + _LIGHT, light - weight)
                for channel in range(count):
                    at += WIDTH
                    store(blocks, at, load(blocks, at) + weight * broadcast(tiles.records, channels + channel))
    for row in range(min(TILE_HEIGHT, image.shape[1] - y)):
        for column in range(min(TILE_WIDTH, image.shape[2] - x)):
            at = _place(column, row, stride)
            image[count, y + row, x + column] = 1 - blocks[at + _LIGHT]
            for channel in range(count):
                image[channel, y + row, x + column] = blocks[at + (channel + 1) * WIDTH]


@kernel
def blend_backward(first: int, last: int, tiles: Tiles, image: Floats, d_image: Floats, sums: Floats) -> None:
    """Fills `sums` (entries, MOMENTS + C) with each entry's moments and the gradient of its channels."""
    blocks = _scratch((_ACROSS * _DOWN + 1) * (len(image) + 1))
    for tile in range(first, last):
        _backward_tile(tiles, tile, image, d_image, sums, blocks)


@inlined
def _backward_tile(tiles: Tiles, tile: int, image: Floats, d_image: Floats, sums: Floats, blocks: Floats) -> None:
    count = len(tiles.channels)
    stride = (count + 2) * WIDTH
    blocks[:] = 0
    d_channels = _ACROSS * _DOWN * stride
    x, y = corner(tile, tiles)
    for row in range(min(TILE_HEIGHT, image.shape[1] - y)):
        for column in range(min(TILE_WIDTH, image.shape[2] - x)):
            at = _place(column, row, stride)
            to_come = d_image[count, y + row, x + column] * (image[count, y + row, x + column] - np.float32(1))
            for channel in range(count):
                blocks[at + (channel + 2) * WIDTH] = d_image[channel, y + row, x + column]
                to_come += d_image[channel, y + row, x + column] * image[channel, y + row, x + column]
            blocks[at + _LIGHT], blocks[at + _TO_COME] = 1, to_come

    for turn in range(tiles.starts[tile], tiles.starts[tile + 1]):
        entry = tiles.by_depth[turn]
        channels = entry * tiles.records.shape[1] + CHANNELS
        first_dx, first_dy, terms = _ellipse(tiles, entry, x, y)
        left, right, top, bottom = covered_blocks(tiles, entry)
        m1 = mx = my = mxx = mxy = myy = floats(0.0)
        for row in range(top, bottom + 1):
            dx, dy = first_dx + broadcast(_STEPS, left), first_dy + broadcast(_STEPS, row)
            for block in range(row * _ACROSS + left, row * _ACROSS + right + 1):
                at = block * stride
                light = load(blocks, at + _LIGHT)
                alpha = alpha_at(terms, dx, dy, light)
                weight, d_weight = light * alpha, floats(0.0)
                for channel in range(count):
                    d_pixel, slot = load(blocks, at + (channel + 2) * WIDTH), d_channels + channel * WIDTH
                    d_weight += d_pixel * broadcast(tiles.records, channels + channel)
                    store(blocks, slot, load(blocks, slot) + weight * d_pixel)
                to_come = load(blocks, at + _TO_COME) - weight * d_weight
                store(blocks, at + _TO_COME, to_come)
                store(blocks, at + _LIGHT, light - weight)
                pull = pull_on(alpha, weight * d_weight, to_come)
                pull_x, pull_y = pull * dx, pull * dy
                m1, mx, my = m1 + pull, mx + pull_x, my + pull_y
                mxx, mxy, myy = mxx + pull_x * dx, mxy + pull_x * dy, myy + pull_y * dy
                dx += BLOCK
        sums[entry, 0], sums[entry, 1], sums[entry, 2] = total(m1), total(mx), total(my)
        sums[entry, 3], sums[entry, 4], sums[entry, 5] = total(mxx), total(mxy), total(myy)
        for channel in range(count):
            sums[entry, MOMENTS + channel] = total(load(blocks, d_channels + channel * WIDTH))
            store(blocks, d_channels + channel * WIDTH, 0.0)


@kernel
def sum_per_splat(tiles: Tiles, sums: Floats, moments: Floats, d_channels: Floats) -> None:
    """Adds up each splat's entries, in a fixed order, so that results do not depend on the number of threads."""
    for entry in range(len(sums)):
        splat = np.uint32(tiles.splats[entry])
        for moment in range(MOMENTS):
            moments[splat, moment] += sums[entry, moment]
        for channel in range(len(tiles.channels)):
            d_channels[splat, channel] += sums[entry, MOMENTS + channel]
