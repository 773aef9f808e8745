"""The memory layout of the stereo kernels: layers with a border, so that lanes can read past an image's edge.

A surface is a plane at each pixel: its inverse depth there, and that value's change per pixel in x and y.
A plane in space is exactly linear in these terms.
"""

import numpy as np

from backend.kernels.jit import inlined
from backend.kernels.lanes import WIDTH, Lanes, load, magnitude, store
from backend.kernels.vectors import Vector
from protocol.arrays import Bytes, Floats

BORDER = 16

# The layers of a picture, from 0 to 255. SOLID is 1 where the image shows something and 0 elsewhere.
RED, GREEN, BLUE, GREY, SOLID = range(5)


def blank(layers: int, width: int, height: int) -> Floats:
    return np.zeros((layers, height + 2 * BORDER, -(-width // WIDTH) * WIDTH + 2 * BORDER), np.float32)


def inside(canvas: Floats, width: int) -> Floats:
    """A view of the canvas without its border."""
    return canvas[..., BORDER:-BORDER, BORDER : BORDER + width]


def paint(rgba: Bytes) -> Floats:
    """The picture of an image. Transparent parts are mid grey, which leaves both dark and light outlines visible."""
    height, width, _ = rgba.shape
    canvas = blank(5, width, height)
    layers, channels = inside(canvas, width), np.moveaxis(rgba, 2, 0)
    layers[:GREY] = 128 + (channels[:3] - np.float32(128)) * (channels[3] / np.float32(255))
    layers[GREY] = layers[:GREY].mean(0)
    layers[SOLID] = channels[3] >= 128
    return canvas


@inlined
def offset(canvas: Floats, x: int, y: int) -> int:
    """Of an image's pixel in the first layer."""
    return (y + BORDER) * canvas.shape[2] + x + BORDER


@inlined
def layer(canvas: Floats, index: int, at: int) -> Lanes:
    return load(canvas, index * canvas.shape[1] * canvas.shape[2] + at)


@inlined
def set_layer(canvas: Floats, index: int, at: int, value: Lanes) -> None:
    store(canvas, index * canvas.shape[1] * canvas.shape[2] + at, value)


@inlined
def triple(canvas: Floats, at: int) -> Vector:
    """The first three layers: a colour, or a plane."""
    return layer(canvas, 0, at), layer(canvas, 1, at), layer(canvas, 2, at)


@inlined
def set_triple(canvas: Floats, at: int, value: Vector) -> None:
    set_layer(canvas, 0, at, value[0])
    set_layer(canvas, 1, at, value[1])
    set_layer(canvas, 2, at, value[2])


@inlined
def shifted(plane: Vector, dx: Lanes, dy: Lanes) -> Vector:
    """The same plane, described at the pixel (dx, dy) away."""
    return plane[0] + plane[1] * dx + plane[2] * dy, plane[1], plane[2]


@inlined
def colour_distance(a: Vector, b: Vector) -> Lanes:
    return (magnitude(a[0] - b[0]) + magnitude(a[1] - b[1]) + magnitude(a[2] - b[2])) * (1 / 3)
