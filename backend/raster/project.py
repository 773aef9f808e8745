"""3D Gaussians to ellipses on the screen, and gradients back, for a batch of splats, one in each lane."""

from typing import NamedTuple

import numpy as np

from backend.kernels.jit import inlined, kernel
from backend.kernels.lanes import (
    WIDTH,
    Lanes,
    clamp,
    floor,
    gather,
    ints,
    lane_numbers,
    log2,
    magnitude,
    scatter,
    sqrt,
    store,
    where,
)
from backend.kernels.vectors import Vector, add, blend, cross, dot, dots, gather3, scaled, scatter3, times
from backend.raster.rules import DILATION, FRAME_MARGIN, MAX_ALPHA, MIN_ALPHA, NEAR
from protocol.arrays import Floats, Ints
from protocol.camera import Camera

LOG2_E = 1.4426950408889634

# Rows of the ellipse table. At an offset (dx, dy) from (X, Y), alpha is
# 2 ** (LOG2_OPACITY + XX dx dx + XY dx dy + YY dy dy).
X, Y, XX, XY, YY, LOG2_OPACITY, DEPTH = range(7)
# Rows of the box table: the first and last pixel that a splat can reach. RIGHT is -1 if there is none.
LEFT, RIGHT, TOP, BOTTOM = range(4)
# A splat's gradient arrives as sums over pixels of dLoss/dlog(alpha) times 1, dx, dy, dx dx, dx dy, dy dy.
MOMENTS = 6


class Shapes(NamedTuple):
    positions: Floats  # (N, 3)
    quats_wxyz: Floats  # (N, 4), of any length
    scales: Floats  # (N, 3)
    opacities: Floats  # (N,)


class Pinhole(NamedTuple):
    axes: tuple[Vector, Vector, Vector]  # the camera's right, down and forward, in the world
    centre: Vector
    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int


def pinhole(camera: Camera) -> Pinhole:
    right, down, forward, centre = map(tuple, camera.world_from_camera[:3].T.astype(np.float32))
    fx, fy, cx, cy = map(float, (camera.fx, camera.fy, camera.cx, camera.cy))
    return Pinhole((right, down, forward), centre, fx, fy, cx, cy, int(camera.width), int(camera.height))


class _Projection(NamedTuple):
    depth: Lanes
    slope_x: Lanes
    slope_y: Lanes
    held_x: Lanes  # the slopes at which projection is linearised
    held_y: Lanes
    x_from_world: Vector  # the rows of that linear map, in pixels
    y_from_world: Vector
    axes: tuple[Vector, Vector, Vector]
    scales: Vector
    spread_x: Vector  # each scaled axis on the screen
    spread_y: Vector
    conic: Vector  # xx, xy and yy of the inverse covariance


@inlined
def _quaternion(shapes: Shapes, splat: Lanes) -> tuple[Lanes, Vector, Lanes]:
    """w, xyz, and 2 over the squared length."""
    w, xyz = gather(shapes.quats_wxyz, splat * 4), gather3(shapes.quats_wxyz, splat * 4 + 1)
    return w, xyz, 2.0 / max(w * w + dot(xyz, xyz), 1e-20)


@inlined
def _project(shapes: Shapes, camera: Pinhole, splat: Lanes) -> _Projection:
    local = dots(camera.axes, add(gather3(shapes.positions, splat * 3), scaled(camera.centre, -1.0)))
    inverse = 1.0 / max(local[2], NEAR)
    slope_x, slope_y = local[0] * inverse, local[1] * inverse
    left, top = -camera.cx - FRAME_MARGIN * camera.width, -camera.cy - FRAME_MARGIN * camera.height
    held_x = clamp(slope_x, left / camera.fx, (left + (1 + 2 * FRAME_MARGIN) * camera.width) / camera.fx)
    held_y = clamp(slope_y, top / camera.fy, (top + (1 + 2 * FRAME_MARGIN) * camera.height) / camera.fy)
    x_from_world = scaled(add(camera.axes[0], scaled(camera.axes[2], 0.0 - held_x)), camera.fx * inverse)
    y_from_world = scaled(add(camera.axes[1], scaled(camera.axes[2], 0.0 - held_y)), camera.fy * inverse)

    w, (x, y, z), s = _quaternion(shapes, splat)
    axes = (
        (1.0 - s * (y * y + z * z), s * (x * y + w * z), s * (x * z - w * y)),
        (s * (x * y - w * z), 1.0 - s * (x * x + z * z), s * (y * z + w * x)),
        (s * (x * z + w * y), s * (y * z - w * x), 1.0 - s * (x * x + y * y)),
    )
    scales = gather3(shapes.scales, splat * 3)
    spread_x, spread_y = times(dots(axes, x_from_world), scales), times(dots(axes, y_from_world), scales)
    xx, yy, area = dot(spread_x, spread_x), dot(spread_y, spread_y), cross(spread_x, spread_y)
    # A sum of squares: xx * yy - xy * xy would cancel for long, thin splats.
    share = 1.0 / (dot(area, area) + DILATION * (xx + yy + DILATION))
    conic = (yy + DILATION) * share, 0.0 - dot(spread_x, spread_y) * share, (xx + DILATION) * share
    return _Projection(
        local[2], slope_x, slope_y, held_x, held_y, x_from_world, y_from_world, axes, scales, spread_x, spread_y, conic
    )


@inlined
def _reach(centre: Lanes, extents: Vector, deviations_squared: Lanes, size: int) -> tuple[Lanes, Lanes]:
    """The first and last pixel along one axis whose centre the ellipse can cover."""
    radius = sqrt(deviations_squared * (dot(extents, extents) + DILATION))
    return clamp(floor(centre - radius + 0.5), 0, size), clamp(floor(centre + radius - 0.5), -1, size - 1)


@kernel
def project(first: int, last: int, shapes: Shapes, camera: Pinhole, ellipses: Floats, boxes: Ints) -> None:
    """Fills those batches of the ellipse table (7, N in whole batches) and of the box table (4, the same)."""
    for batch in range(first, last):
        _project_batch(shapes, camera, batch * WIDTH, ellipses, boxes)


@inlined
def _project_batch(shapes: Shapes, camera: Pinhole, first: int, ellipses: Floats, boxes: Ints) -> None:
    count, row = len(shapes.opacities), ellipses.shape[1]
    splat = min(lane_numbers() + first, count - 1)
    seen, opacity = _project(shapes, camera, splat), gather(shapes.opacities, splat)
    x, y = seen.slope_x * camera.fx + camera.cx, seen.slope_y * camera.fy + camera.cy
    log2_opacity = log2(clamp(opacity, MIN_ALPHA, MAX_ALPHA))
    store(ellipses, X * row + first, x)
    store(ellipses, Y * row + first, y)
    store(ellipses, XX * row + first, seen.conic[0] * (-0.5 * LOG2_E))
    store(ellipses, XY * row + first, seen.conic[1] * -LOG2_E)
    store(ellipses, YY * row + first, seen.conic[2] * (-0.5 * LOG2_E))
    store(ellipses, LOG2_OPACITY * row + first, log2_opacity)
    store(ellipses, DEPTH * row + first, seen.depth)

    deviations_squared = max(log2_opacity - np.log2(MIN_ALPHA), 0.0) * (2 / LOG2_E)
    left, right = _reach(x, seen.spread_x, deviations_squared, camera.width)
    top, bottom = _reach(y, seen.spread_y, deviations_squared, camera.height)
    drawn = (lane_numbers() + first < count) & (seen.depth > NEAR) & (opacity > MIN_ALPHA) & (seen.conic[0] > 0.0)
    drawn = drawn & (left < right + 1.0) & (top < bottom + 1.0)
    store(boxes, LEFT * row + first, ints(left))
    store(boxes, RIGHT * row + first, where(drawn, ints(right), -1))
    store(boxes, TOP * row + first, ints(top))
    store(boxes, BOTTOM * row + first, ints(bottom))


@kernel
def project_backward(
    first: int, last: int, shapes: Shapes, camera: Pinhole, drawn: Ints, moments: Floats, gradients: Shapes
) -> None:
    """Fills the rows of `gradients` that those batches of `drawn` list, from `moments` (N, MOMENTS)."""
    for batch in range(first, last):
        _backward_batch(shapes, camera, drawn, batch * WIDTH, moments, gradients)


@inlined
def _backward_batch(shapes: Shapes, camera: Pinhole, drawn: Ints, first: int, moments: Floats, out: Shapes) -> None:
    splat = gather(drawn, min(lane_numbers() + first, len(drawn) - 1))
    seen = _project(shapes, camera, splat)
    (m1, mx, my), (mxx, mxy, myy) = gather3(moments, splat * MOMENTS), gather3(moments, splat * MOMENTS + 3)
    # The clamp at MAX_ALPHA lets the gradient through, as in 3DGS: an opaque splat must be able to fade again.
    scatter(out.opacities, splat, m1 / min(gather(shapes.opacities, splat), MAX_ALPHA))

    # With conic Q and second moments S, the gradient of the 2x3 spread matrix is Q S Q times that matrix.
    a, b, c = seen.conic
    p, q, r, s = a * mxx + b * mxy, a * mxy + b * myy, b * mxx + c * mxy, b * mxy + c * myy
    d_spread_x = add(scaled(seen.spread_x, p * a + q * b), scaled(seen.spread_y, p * b + q * c))
    d_spread_y = add(scaled(seen.spread_x, p * b + q * c), scaled(seen.spread_y, r * b + s * c))
    along_x, along_y = dots(seen.axes, seen.x_from_world), dots(seen.axes, seen.y_from_world)
    scatter3(out.scales, splat * 3, add(times(d_spread_x, along_x), times(d_spread_y, along_y)))

    # Turning the splat one way equals turning the linear map the other, so the torque comes from the map.
    d_x_from_world = blend(seen.axes, times(d_spread_x, seen.scales))
    d_y_from_world = blend(seen.axes, times(d_spread_y, seen.scales))
    torque = add(cross(d_x_from_world, seen.x_from_world), cross(d_y_from_world, seen.y_from_world))
    w, xyz, norm = _quaternion(shapes, splat)
    scatter(out.quats_wxyz, splat * 4, 0.0 - dot(torque, xyz) * norm)
    scatter3(out.quats_wxyz, splat * 4 + 1, scaled(add(scaled(torque, w), cross(torque, xyz)), norm))

    inverse = 1.0 / seen.depth
    d_held_x = where(magnitude(seen.held_x - seen.slope_x) > 0.0, 0.0, dot(d_x_from_world, camera.axes[2]))
    d_held_y = where(magnitude(seen.held_y - seen.slope_y) > 0.0, 0.0, dot(d_y_from_world, camera.axes[2]))
    d_slope_x = (a * mx + b * my - d_held_x * inverse) * camera.fx
    d_slope_y = (b * mx + c * my - d_held_y * inverse) * camera.fy
    shrinking = dot(d_x_from_world, seen.x_from_world) + dot(d_y_from_world, seen.y_from_world)
    d_depth = 0.0 - d_slope_x * seen.slope_x - d_slope_y * seen.slope_y - shrinking
    scatter3(out.positions, splat * 3, blend(camera.axes, scaled((d_slope_x, d_slope_y, d_depth), inverse)))
