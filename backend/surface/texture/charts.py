"""Cuts a mesh into charts: nearly flat pieces, each laid out by looking straight at it."""

from typing import NamedTuple

import numpy as np

from backend.kernels.jit import kernel
from backend.kernels.vectors import dot
from backend.surface.topology import Surface, lengths, point, sum_at, unit
from protocol.arrays import Floats, Ints

_MAX_TILT = 0.45
"""The cosine between a chart's axis and the surface's general direction."""
_MAX_FACE_TILT = 0.08
"""The same for a single face, which must not fold over."""
_MAX_DENSITY_RATIO = 1.7


class Faces(NamedTuple):
    across: Ints  # (F, 3) the face beyond each edge, or -1
    normals: Floats  # (F, 3)
    trends: Floats  # (F, 3) the normals, smoothed
    centres: Floats  # (F, 3)
    densities: Floats  # (F,) the texels that a unit of length deserves


def lay_out(surface: Surface, faces: Faces, groups: Ints, reach: float) -> tuple[Ints, Floats]:
    """Each face's chart, and its corners (F, 3, 2) there in texels, from 0 up.

    A chart keeps to one of the `groups` (F,), and to `reach` texels around its first face. Group -1 is not joined.
    """
    areas = lengths(surface.areas())
    charts, seeds, axes = _grow(faces, groups, np.argsort(-areas * faces.densities**2).astype(np.int32), reach)
    weights = np.stack([areas, areas * faces.densities], 1)
    area, weighted = sum_at(charts[:, None], weights, len(seeds)).T + 1e-30

    right = unit(np.cross(axes, np.eye(3, dtype=np.float32)[np.abs(axes).argmin(1)]))
    plane = np.stack([right, np.cross(axes, right)], 2) * (weighted / area)[:, None, None]
    corners = (surface.positions.take(surface.faces, 0) - faces.centres[seeds].take(charts, 0)[:, None]) @ plane.take(
        charts, 0
    )

    # Each chart is turned to lie flat, which packs best.
    flat = np.ascontiguousarray(corners).view(np.complex64)[..., 0]
    moments = (np.stack([sum(flat.T), sum((flat * flat).T)], 1) * (areas[:, None] / 3)).view(np.float32)
    mean, square = sum_at(charts[:, None], moments, len(seeds)).view(np.complex64).T / area
    flat *= np.exp(-0.5j * np.angle(square - mean * mean)).astype(np.complex64)[charts, None]
    corners = flat.view(np.float32).reshape(-1, 3, 2)
    lowest = np.full((2, len(seeds)), np.inf, np.float32)
    for axis in range(2):
        np.minimum.at(lowest[axis], np.repeat(charts, 3), corners[..., axis].ravel())
    return charts, corners - lowest.T[charts, None]


@kernel
def _grow(faces: Faces, groups: Ints, order: Ints, reach: float) -> tuple[Ints, Ints, Floats]:
    """Each face's chart, and each chart's first face and axis."""
    axes = np.empty_like(faces.normals)
    charts, seeds, queue, count = np.full_like(order, -1), np.empty_like(order), np.empty_like(order), 0
    for seed in order:
        if charts[seed] >= 0:
            continue
        axis, density = point(faces.trends, seed), faces.densities[seed]
        if dot(axis, point(faces.normals, seed)) <= 0.5:
            axis = point(faces.normals, seed)
        axes[count, 0], axes[count, 1], axes[count, 2] = axis
        x, y, z = point(faces.centres, seed)
        charts[seed], seeds[count], queue[0], done, queued = count, seed, seed, 0, 1
        while done < queued and groups[seed] >= 0:
            for edge in range(3):
                face = faces.across[queue[done], edge]
                if face < 0 or charts[face] >= 0 or groups[face] != groups[seed]:
                    continue
                offset = faces.centres[face, 0] - x, faces.centres[face, 1] - y, faces.centres[face, 2] - z
                ratio = faces.densities[face] / density
                if (
                    dot(axis, point(faces.normals, face)) > _MAX_FACE_TILT
                    and dot(axis, point(faces.trends, face)) > _MAX_TILT
                    and max(ratio, 1 / ratio) < _MAX_DENSITY_RATIO
                    and dot(offset, offset) * density**2 < reach**2
                ):
                    charts[face], queue[queued] = count, face
                    queued += 1
            done += 1
        count += 1
    return charts, seeds[:count], axes[:count]
