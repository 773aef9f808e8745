"""A watertight solid from an open surface, after Kazhdan et al., "Poisson Surface Reconstruction" (2006).

The field is free at the walls of its box, so a floor that spans the box becomes a solid base.
"""

from itertools import product

import numpy as np
from scipy import fft, ndimage
from skimage.measure import marching_cubes

from backend.kernels.threads import THREADS
from backend.surface.crop import Box
from backend.surface.topology import Surface, lengths, sum_at, unit
from protocol.arrays import Floats

_MAX_CELLS = 12_000_000
_BLUR = 0.7
"""In cells."""
_LEAN = 0.12
"""How much more it takes to count as inside, away from the surface. It keeps guesses from swelling."""
_FLATNESS = 1.5
"""How far a floor may be from its plane, in cells."""


def close(surface: Surface, box: Box | None, voxel: float) -> Surface:
    cropped, box = box is not None, box or _box_around(surface.positions, voxel)
    sides = 2 * np.linalg.norm(box.axes, axis=0)
    cell = max(voxel, (sides.prod() / _MAX_CELLS) ** (1 / 3), sides.max() / 1000)
    shape = np.array([fft.next_fast_len(max(int(side / cell), 8), real=True) for side in sides])
    mirrored = np.linalg.det(box.axes) < 0
    cells = Surface(((box.to_local(surface.positions) + 1) * shape / 2 - 0.5).astype(np.float32), surface.faces)
    areas = cells.vertex_areas() * np.float32(-1 if mirrored else 1)
    *flow, density = _splat(cells.positions, np.column_stack([areas, lengths(areas)]), shape)

    inside = _integrate(flow)
    # The field is not level along an open surface, so the contour follows its local value there.
    level = (inside * density).sum() / density.sum() + _LEAN
    weight, local = (ndimage.gaussian_filter(each, 2.5, truncate=3) for each in (density, density * inside))
    inside -= (local + 2e-3 * level) / (weight + 2e-3)
    if cropped and (floor := _floor(cells.positions, areas)) is not None:  # it goes on where the subject hid it
        x, y, z = np.indices(tuple(shape), np.float32, sparse=True)
        heights = floor[0] * x + floor[1] * y + floor[2] * z + floor[3]
        inside = np.maximum(inside, -0.3 * (heights + _FLATNESS))

    inside = np.copysign(np.maximum(np.abs(inside), 2e-3), inside)  # keeps vertices off the corners
    walled = np.pad(inside, 1, "edge")
    walled[[0, -1]], walled[:, [0, -1]], walled[..., [0, -1]] = (
        -np.abs(each) for each in (walled[[0, -1]], walled[:, [0, -1]], walled[..., [0, -1]])
    )
    positions, faces, *_ = marching_cubes(walled, 0, gradient_direction="descent" if mirrored else "ascent")
    return Surface(box.to_scene((positions - 0.5) * 2 / shape - 1), np.ascontiguousarray(faces, np.int32))


def _box_around(points: Floats, voxel: float) -> Box:
    """Along the points' own axes, and without the farthest few."""
    sample = points[:: len(points) // 20_000 + 1]
    axes = np.linalg.eigh(np.cov(sample.T))[1]
    low, high = np.percentile(sample @ axes, [1, 99], axis=0)
    return Box(axes @ (low + high) / 2, axes * ((high - low) / 2 + 0.06 * (high - low).max() + 4 * voxel))


def _floor(points: Floats, areas: Floats) -> Floats | None:
    """The equation of a plane that holds much of the surface and has next to none of it beneath."""
    sizes = lengths(areas).astype(np.float64)
    chosen = np.random.default_rng(0).choice(len(points), 4000, p=sizes / sizes.sum())
    points, normals = points[chosen], unit(areas[chosen])
    heights = points @ normals[:300].T - (points[:300] * normals[:300]).sum(1)
    seed = (np.abs(heights) < _FLATNESS).sum(0).argmax()
    normal, heights = normals[seed], heights[:, seed]
    for _ in range(4):
        if (held := np.abs(heights) < 2 * _FLATNESS).sum() < 3:
            return None
        middle = points[held].mean(0)
        axis = np.linalg.svd(points[held] - middle, full_matrices=False)[2][2]
        normal = axis * np.sign(axis @ normal)
        heights = (points - middle) @ normal
    is_floor = (np.abs(heights) < _FLATNESS).mean() > 0.15 and (heights < -2 * _FLATNESS).mean() < 0.01
    return np.append(normal, -middle @ normal).astype(np.float32) if is_floor else None


def _splat(cells: Floats, values: Floats, shape: np.ndarray) -> Floats:
    """(C, *shape): the values (N, C), each shared among the eight cells around it."""
    within = (np.abs(cells - (shape - 1) / 2) <= shape / 2).all(1)
    floors, values = np.floor(cells[within]), values[within]
    steps = np.array(list(product((0, 1), repeat=3)))[:, None]
    shares = (1 - np.abs(floors + steps - cells[within])).prod(2, keepdims=True)
    places = np.ravel_multi_index(tuple((floors + steps).astype(int).reshape(-1, 3).T), tuple(shape), "clip")
    shared = (shares * values).reshape(len(places), -1).astype(np.float32)
    return sum_at(places.astype(np.int32)[:, None], shared, int(shape.prod())).T.reshape(-1, *shape)


def _integrate(flow: list[Floats]) -> Floats:
    """The field whose gradient is nearest to minus `flow`."""
    outflow, stiffness = np.zeros_like(flow[0]), np.float32(0)
    for axis, part in enumerate(flow):
        between = np.moveaxis(part, axis, 0)
        between, along = (between[1:] + between[:-1]) / 2, np.moveaxis(outflow, axis, 0)
        along[:-1] += between
        along[1:] -= between
        waves = 2 - 2 * np.cos(np.pi * np.arange(len(along), dtype=np.float32) / len(along))
        stiffness = stiffness + waves.reshape([-1 if each == axis else 1 for each in range(3)])
    response = np.exp(-0.5 * _BLUR**2 * stiffness) / np.where(stiffness > 0, stiffness, np.inf)
    return fft.idctn(fft.dctn(outflow, workers=THREADS) * response, workers=THREADS)
