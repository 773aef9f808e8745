"""Paints the atlas from the photos.

Each spot takes its detail from the one view that sees it best, since a mean of several would blur it. Its broad
colour is the mean of all of them, so nothing shows where one view hands over to the next.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import csr_array

from backend.kernels.jit import inlined, kernel
from backend.kernels.threads import spread
from backend.surface.evidence import decode_picture
from backend.surface.sight import Sight
from backend.surface.texture.atlas import Atlas
from backend.surface.topology import Surface, lengths, sum_at
from protocol.arrays import Bytes, Floats, Ints
from protocol.camera import Camera
from protocol.evidence import Picture
from protocol.scene import Texture

_SPARE = 0.02
"""The share of a view that is not the best. It counts where the best one turns out to be blocked."""
_CELLS = 48
"""Across a view, for its broad colour."""


class _Canvas(NamedTuple):
    faces: Ints  # (S, S)
    corners: Floats  # (F, 3, 2)
    vertices: Ints  # (F, 3)
    rgb: Bytes  # (S, S, 3)
    weights: Floats  # (S, S) of the views that have been blended in


class _Source(NamedTuple):
    vertices: Floats  # (N, 4) x and y from 0 to 1, times depth; depth; share
    rgb: Bytes
    horizon: Floats
    purity: Floats
    lift: Floats  # (h, w, 3) what brings this view's broad colour to the mean


def bake(
    surface: Surface,
    atlas: Atlas,
    views: list[tuple[Camera, Picture, Sight]],
    colours: Floats,
    means: csr_array,
) -> Texture:
    """What no view sees gets its `vertex_colours`. One photo at a time is decoded."""
    side = len(atlas.faces)
    blank = np.empty((side, side, 3), np.uint8), np.zeros((side, side), np.float32)
    canvas = _Canvas(atlas.faces, atlas.corners, surface.faces, *blank)
    for (camera, picture, sight), share in zip(views, _shares(surface, views, means), strict=True):
        x, y, depth = camera.resized(1, 1).project(surface.positions)
        vertices = np.stack([x * depth, y * depth, depth, share], 1).astype(np.float32)
        rgb = decode_picture(picture)
        if atlas.density < 0.7:
            rgb = cv2.resize(rgb, None, fx=atlas.density / 0.9, fy=atlas.density / 0.9, interpolation=cv2.INTER_AREA)
        lift = _lift(x, y, sight, colours[:, :3])
        spread(_paint, side, canvas, _Source(vertices, np.asarray(rgb, np.uint8), sight.horizon, sight.purity, lift))
    spread(_paint_rest, side, canvas, colours)

    image = cv2.cvtColor(cv2.flip(_bled(canvas.rgb, atlas.faces >= 0), 0), cv2.COLOR_RGB2BGR)
    return Texture(
        atlas.corners * np.float32(1 / side), cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 94])[1].tobytes()
    )


def _shares(surface: Surface, views: list[tuple[Camera, Picture, Sight]], means: csr_array) -> Floats:
    """(V, N): 1 for the best view of a vertex and its surroundings, fading over a few edges to `_SPARE`."""
    sharpness = [camera.focal / lengths(surface.positions - camera.centre.astype("f")) for camera, *_ in views]
    merit = np.stack([sight.quality * each for (*_, sight), each in zip(views, sharpness, strict=True)], 1)
    trend = merit
    for _ in range(12):
        trend = means @ trend
    trend = np.where(merit > 0.25 * merit.max(1, keepdims=True), trend, 0.01 * trend)
    best = (trend.argmax(1)[:, None] == np.arange(len(views))).astype(np.float32)
    return (means @ (means @ best) + _SPARE * (means @ merit) / (means @ merit.max(1, keepdims=True) + 1e-20)).T


def _lift(x: Floats, y: Floats, sight: Sight, colours: Floats) -> Floats:
    seen = sight.quality > 0
    cells = (y[seen] * _CELLS).astype(np.int32).clip(0, _CELLS - 1) * _CELLS + (x[seen] * _CELLS).clip(0, _CELLS - 1)
    gaps = np.column_stack([(colours - sight.rgb)[seen], np.ones(len(cells), np.float32)]) * sight.quality[seen, None]
    sums = sum_at(cells.astype(np.int32)[:, None], gaps, _CELLS**2).reshape(_CELLS, _CELLS, 4)
    sums = cv2.GaussianBlur(sums, (0, 0), 1) + 0.02 * cv2.GaussianBlur(sums, (0, 0), 5)
    return np.asarray(cv2.resize(sums[..., :3] / (sums[..., 3:] + 1e-6), None, fx=8, fy=8), np.float32)


def _bled(rgb: Bytes, used: np.ndarray) -> Bytes:
    """Fills the gaps between charts with the colours around them, which smaller mipmaps mix in."""
    small = np.dstack([rgb[::4, ::4], np.ones_like(used[::4, ::4])]) * used[::4, ::4, None].astype(np.float32)
    small = cv2.blur(small, (5, 5)) + 1e-3 * cv2.blur(small, (41, 41)) + 1e-6 * small.mean((0, 1))
    filling = cv2.resize((small[..., :3] / small[..., 3:]).astype(np.uint8), rgb.shape[:2])
    return np.asarray(cv2.copyTo(filling, (~used).view(np.uint8), rgb), np.uint8)


@inlined
def _blend(canvas: _Canvas, face: int, x: int, y: int) -> tuple[float, float, float]:
    """The texel's barycentric coordinates, held near the face for texels in the margin."""
    c = canvas.corners
    ux, uy, vx, vy = (
        c[face, 1, 0] - c[face, 0, 0],
        c[face, 1, 1] - c[face, 0, 1],
        c[face, 2, 0] - c[face, 0, 0],
        c[face, 2, 1] - c[face, 0, 1],
    )
    dx, dy, share = x + 0.5 - c[face, 0, 0], y + 0.5 - c[face, 0, 1], 1 / (ux * vy - vx * uy + 1e-12)
    second, third = (dx * vy - vx * dy) * share, (ux * dy - dx * uy) * share
    second, third = min(max(second, -1.0), 2.0), min(max(third, -1.0), 2.0)
    return 1 - second - third, second, third


@inlined
def _mix(values: Floats, canvas: _Canvas, face: int, blend: tuple[float, float, float], channel: int) -> float:
    a, b, c = (
        np.uint32(canvas.vertices[face, 0]),
        np.uint32(canvas.vertices[face, 1]),
        np.uint32(canvas.vertices[face, 2]),
    )
    return values[a, channel] * blend[0] + values[b, channel] * blend[1] + values[c, channel] * blend[2]


@inlined
def _nearest(image: np.ndarray, u: float, v: float) -> tuple[np.uint32, np.uint32]:
    return np.uint32(v * image.shape[0]), np.uint32(u * image.shape[1])


@kernel
def _paint(first: int, last: int, canvas: _Canvas, source: _Source) -> None:
    for y in range(first, last):
        for x in range(canvas.faces.shape[1]):
            face = canvas.faces[y, x]
            if face >= 0 and _mix(source.vertices, canvas, face, (1.0, 1.0, 1.0), 3) > 0:
                _paint_texel(canvas, source, face, x, y)


@inlined
def _paint_texel(canvas: _Canvas, source: _Source, face: int, x: int, y: int) -> None:
    blend = _blend(canvas, face, x, y)
    share = max(_mix(source.vertices, canvas, face, blend, 3), 1e-4) ** 2
    if share < 0.004 * canvas.weights[y, x]:
        return
    nearness = 1 / _mix(source.vertices, canvas, face, blend, 2)
    u, v = (
        _mix(source.vertices, canvas, face, blend, 0) * nearness,
        _mix(source.vertices, canvas, face, blend, 1) * nearness,
    )
    if not (0 < u < 0.99999 and 0 < v < 0.99999 and nearness > source.horizon[_nearest(source.horizon, u, v)]):
        return
    weight = share * source.purity[_nearest(source.purity, u, v)]
    canvas.weights[y, x] += weight
    say, cell, rgb = weight / canvas.weights[y, x], _nearest(source.lift, u, v), source.rgb
    u, v = (
        min(max(u * rgb.shape[1] - 0.5, 0), rgb.shape[1] - 1.01),
        min(max(v * rgb.shape[0] - 0.5, 0), rgb.shape[0] - 1.01),
    )
    left, top, right, bottom = np.uint32(u), np.uint32(v), np.uint32(u + 1), np.uint32(v + 1)
    u, v = u - left, v - top
    for channel in range(3):
        upper = rgb[top, left, channel] * (1 - u) + rgb[top, right, channel] * u
        lower = rgb[bottom, left, channel] * (1 - u) + rgb[bottom, right, channel] * u
        _tint(canvas, x, y, channel, upper * (1 - v) + lower * v + source.lift[cell[0], cell[1], channel], say)


@kernel
def _paint_rest(first: int, last: int, canvas: _Canvas, colours: Floats) -> None:
    for y in range(first, last):
        for x in range(canvas.faces.shape[1]):
            face = canvas.faces[y, x]
            if face >= 0 and (canvas.weights[y, x] == 0 or _mix(colours, canvas, face, (1.0, 1.0, 1.0), 3) > 0):
                blend = _blend(canvas, face, x, y)
                say = _mix(colours, canvas, face, blend, 3) if canvas.weights[y, x] > 0 else 1.0
                for channel in range(3):
                    _tint(canvas, x, y, channel, _mix(colours, canvas, face, blend, channel), min(max(say, 0.0), 1.0))


@inlined
def _tint(canvas: _Canvas, x: int, y: int, channel: int, level: float, say: float) -> None:
    canvas.rgb[y, x, channel] = np.uint8(canvas.rgb[y, x, channel] * (1 - say) + min(max(level, 0), 255) * say + 0.5)
