"""A sparse signed distance field: blocks of voxels, only where some depth map has a surface."""

from dataclasses import dataclass

import numpy as np

from backend.depth.maps import DepthMap
from backend.kernels.jit import kernel
from backend.kernels.lanes import WIDTH, clamp, floats, floor, gather, ints, lane_numbers, load, sqrt, store, where
from backend.kernels.threads import each, spread
from backend.kernels.vectors import gather3
from backend.surface.crop import Box
from backend.surface.space import Space, to_scene
from backend.surface.trust import weights_of
from protocol.arrays import Floats, Ints
from protocol.errors import FewviewError

SIDE = 8
"""Voxels along a block's edge."""
BAND = 2.5
"""How far a depth has a say on either side of its surface, in voxels."""


@dataclass(frozen=True, eq=False)
class Volume:
    space: Space
    blocks: Ints
    """(B, 3): each block's first voxel over SIDE, in the order of `block_keys`."""
    sums: Floats
    """(B, 2, SIDE, SIDE, SIDE): the weighted distances, positive outside, and the weights."""


def block_keys(blocks: np.ndarray) -> np.ndarray:
    """One sortable number for each row of three."""
    return (blocks.astype(np.int64) + 2**20) @ np.array([2**42, 2**21, 1])


def no_surface(box: Box | None) -> FewviewError:
    return FewviewError("The crop box holds no surface." if box else "The views agree on too little surface.")


def fuse(maps: list[DepthMap], voxel_pixels: float, max_blocks: int, box: Box | None = None) -> Volume:
    """Voxels are `voxel_pixels` wide on the nearer parts of the scene, or as much wider as `max_blocks` demands."""
    weights = each(lambda depth_map: weights_of(depth_map, maps), maps)
    samples = np.concatenate(each(_every_other_point, maps, weights))
    if box:
        samples = samples[Box(box.centre, 1.05 * box.axes).holds(samples[:, :3])]
    if not len(samples):
        raise no_surface(box)
    points, pixel_size = samples[:, :3], float(np.percentile(samples[::7, 3], 30))
    middle, farthest = np.percentile(np.linalg.norm(points, axis=1), [50, 99])
    radius = float(min(farthest, 1.4 * middle))  # an object by itself is not contracted at all
    space = Space(max(voxel_pixels * pixel_size, radius * 1e-5), radius)
    while len(blocks := _blocks_around(space.to_grid(points))) > max_blocks:
        space = Space(space.voxel * max((len(blocks) / max_blocks) ** 0.4, 1.05), radius)

    sums = np.zeros((len(blocks), 2, SIDE, SIDE, SIDE), np.float32)
    for depth_map, weight in zip(maps, weights, strict=True):
        camera = depth_map.view.camera
        pixel_from_scene = (camera.pixel_from_camera @ camera.camera_from_world[:3]).astype(np.float32)
        lens = np.array([camera.fx, camera.fy, camera.cx, camera.cy], np.float32)
        pixels = np.dstack([*depth_map.planes, weight, depth_map.solid])
        spread(_integrate, len(blocks), space, blocks, pixel_from_scene, lens, np.ascontiguousarray(pixels), sums)
    return Volume(space, blocks, sums)


def _every_other_point(depth_map: DepthMap, weights: Floats) -> Floats:
    """(N, 4): positions, and the width of a pixel there."""
    rows, columns = (2 * axis for axis in np.nonzero(weights[::2, ::2]))
    widths = 1 / (depth_map.planes[0, rows, columns] * np.float32(depth_map.view.camera.focal))
    return np.column_stack([depth_map.points(rows, columns), widths])


def _blocks_around(cells: np.ndarray) -> Ints:
    corners = 2.0 * np.array(list(np.ndindex(2, 2, 2))) - 1
    keys = [np.unique(block_keys(np.floor((cells + 2 * corner) / SIDE))) for corner in corners]
    return ((np.unique(np.concatenate(keys))[:, None] >> [42, 21, 0] & 2**21 - 1) - 2**20).astype(np.int32)


@kernel
def _integrate(
    first: int, last: int, space: Space, blocks: Ints, matrix: Floats, lens: Floats, pixels: Floats, sums: Floats
) -> None:
    """Adds one view. `pixels` is (H, W, 5): plane, weight and solid."""
    height, width, _ = pixels.shape
    for block in range(first, last):
        for start in range(0, SIDE**3, WIDTH):
            index = lane_numbers() + start
            cell = (
                floats((index >> 6) + blocks[block, 0] * SIDE),
                floats((index >> 3 & 7) + blocks[block, 1] * SIDE),
                floats((index & 7) + blocks[block, 2] * SIDE),
            )
            (x, y, z), length = to_scene(space, cell)
            depth = x * matrix[2, 0] + y * matrix[2, 1] + z * matrix[2, 2] + matrix[2, 3]
            u = (x * matrix[0, 0] + y * matrix[0, 1] + z * matrix[0, 2] + matrix[0, 3]) / depth
            v = (x * matrix[1, 0] + y * matrix[1, 1] + z * matrix[1, 2] + matrix[1, 3]) / depth
            framed = (depth > 0.0) & (u > 0.0) & (u < width) & (v > 0.0) & (v < height)
            column, row = floor(clamp(u, 0, width - 1)), floor(clamp(v, 0, height - 1))
            pixel = ints(row * width + column) * 5
            inverse, by_x, by_y = gather3(pixels, pixel)
            inverse += by_x * (u - column - 0.5) + by_y * (v - row - 0.5)

            # The distance to the pixel's plane, which unlike that along the ray is the same from every view.
            a, b, c = by_x * lens[0], by_y * lens[1], inverse - by_x * (u - lens[2]) - by_y * (v - lens[3])
            facing = max(inverse / sqrt(a * a + b * b + c * c), 0.3)
            distance = (1.0 / max(inverse, 1e-12) - depth) * facing / (BAND * length)
            weight = gather(pixels, pixel + 3) * facing * clamp(2.0 + 2.0 * distance, 0.0, 1.0)
            # The nearest surface decides, which keeps creases sharp, and seeing past a thin thing does not erase it.
            weight = weight * (0.2 + 2.0 / (1.0 + 60.0 * distance * distance))
            empty = gather(pixels, pixel + 4) < 0.5
            distance, weight = where(empty, 1.0, clamp(distance, -1.0, 1.0)), where(empty, 0.5, weight)
            at = 2 * block * SIDE**3 + start
            store(sums, at, load(sums, at) + where(framed, weight * distance, 0.0))
            store(sums, at + SIDE**3, load(sums, at + SIDE**3) + where(framed, weight, 0.0))
