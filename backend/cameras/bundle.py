"""Bundle adjustment, by Levenberg-Marquardt with a Cauchy loss.

COLMAP's adjuster can only free a lens parameter or fix it. Three photos need what lies between: a belief about
each, which the matches overrule where they can.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from backend.cameras.model import Links, Model, Optics, Pose, by_source, squares
from backend.cameras.patches import Link
from protocol.arrays import Doubles

_BELIEF = 1.0
"""The weight of what is believed about a lens. Errors of nearby patches are alike, so they count for less than one."""


def adjust(model: Model, links: Links, scale: float, steps: int, only: int | None = None) -> Model:
    """Errors beyond `scale` count for little. With `only`, the other views and their lenses stay as they are."""
    views = len(model.lens_of)
    free = np.zeros(6 * views + 5 * len(model.lenses), bool)
    for view in ({only} if only is not None else model.poses.keys()) - model.fixed:
        free[_columns(model, view)[:6]] = True
        if only is None or [model.lens_of[other] for other in model.poses].count(model.lens_of[view]) == 1:
            free[_columns(model, view)[6:]] = model.optics(view).doubts > 0
    cost, damping = cost_of(model, links, scale), 1e-5
    for _ in range(steps):
        matrix, gradient, eliminated = _normal_equations(model, links, scale)
        matrix, change = matrix[np.ix_(free, free)], np.zeros(len(free))
        for _ in range(6):
            change[free] = np.linalg.solve(matrix + np.diag(damping * np.diag(matrix) + 1e-9), -gradient[free])
            moved = _moved(model, change, eliminated)
            if (lower := cost_of(moved, links, scale)) < cost:
                break
            damping *= 10
        else:
            break
        model, gain, cost, damping = moved, cost - lower, lower, max(damping / 10, 1e-10)
        if gain < 5e-4 * cost:
            break
    return model


def cost_of(model: Model, links: Links, scale: float) -> float:
    matches = sum(np.log1p((model.errors(pair, link) / scale) ** 2).sum() for pair, link in links.items()) * scale**2
    return float(matches + sum(_stiffness(optics) @ optics.changes**2 for optics in model.lenses))


def _stiffness(optics: Optics) -> Doubles:
    return _BELIEF / np.maximum(optics.doubts, 1e-6) ** 2


def _columns(model: Model, view: int) -> np.ndarray:
    lens = 6 * len(model.lens_of) + 5 * model.lens_of[view]
    return np.r_[6 * view : 6 * view + 6, lens : lens + 5]


def _normal_equations(
    model: Model, links: Links, scale: float
) -> tuple[Doubles, Doubles, dict[int, tuple[np.ndarray, Doubles, Doubles]]]:
    """For the cameras alone, and for each view how its depths follow from their change."""
    poses = np.zeros(6 * len(model.lens_of))
    stiffness = np.concatenate([poses, *map(_stiffness, model.lenses)])
    matrix, gradient = np.diag(stiffness), stiffness * np.concatenate([poses, *(each.changes for each in model.lenses)])
    eliminated = {}
    for source, own in by_source(links).items():
        used = np.unique([_columns(model, view) for pair in own for view in pair])
        count = len(model.depths[source])
        coupling, curvature, slope = np.zeros((len(used), count)), np.zeros(count), np.zeros(count)
        for pair, link in own.items():
            table = _linearised(model, *pair, link)
            table /= np.sqrt(1 + squares(table[-1].T) / scale**2)
            columns = np.concatenate([_columns(model, view) for view in pair])
            flat = table.reshape(len(table), -1)
            products, with_depth = flat @ flat.T, (table * table[-2]).sum(1)
            np.add.at(matrix, np.ix_(columns, columns), products[:-2, :-2])
            np.add.at(gradient, columns, products[:-2, -1])
            for half in (slice(0, 11), slice(11, 22)):  # apart, because both may name one lens
                coupling[np.ix_(np.searchsorted(used, columns[half]), link.patches)] += with_depth[half]
            curvature[link.patches] += with_depth[-2]
            slope[link.patches] += with_depth[-1]
        response = coupling / (curvature + 1e-9)
        matrix[np.ix_(used, used)] -= response @ coupling.T
        gradient[used] -= response @ slope
        eliminated[source] = used, response, slope / (curvature + 1e-9)
    return matrix, gradient, eliminated


def _linearised(model: Model, source: int, target: int, link: Link) -> Doubles:
    """(24, 2, N), weighted: the error's derivatives by each view's 11 numbers and by depth, then the error."""
    a, b, depths = model.poses[source], model.poses[target], model.depths[source][link.patches]
    rays = model.optics(source).rays(link.source)
    turned = rays @ a.rotation.T
    towards = turned + depths[:, None] * (a.centre - b.centre)
    local = towards @ b.rotation
    slopes = local[:, :2] / local[:, 2:]
    by_slope, by_lens = _lens_derivatives(model.optics(target), slopes)
    by_local = np.concatenate([by_slope, -(by_slope * slopes.T[:, None]).sum(0)[None]]) / local[:, 2]
    by_world = np.tensordot(b.rotation, by_local, 1)

    # The source's lens moves the ray that goes through the patch.
    ((p, q), (r, s)), by_own_lens = _lens_derivatives(model.optics(source), rays[:, :2])
    x, y = by_own_lens[:, :1], by_own_lens[:, 1:]
    by_x, by_y = np.tensordot(a.rotation.T[:2], by_world, 1) / (q * r - p * s)
    table = np.concatenate([
        np.cross(turned.T[:, None], by_world, axis=0),
        by_world * depths,
        by_x * (s * x - r * y) + by_y * (p * y - q * x),
        np.cross(by_world, towards.T[:, None], axis=0),
        by_world * -depths,
        by_lens,
        np.tensordot(a.centre - b.centre, by_world, 1)[None],
        (model.optics(target).pixels(slopes) - link.target).T[None],
    ])  # fmt: skip
    weights = np.ascontiguousarray(link.weights.T)
    return table[:, :1] * weights[0] + table[:, 1:] * weights[1]


def _lens_derivatives(optics: Optics, slopes: Doubles) -> tuple[Doubles, Doubles]:
    """Of the pixel, by the slopes (2, 2, N) and by the lens's changes (5, 2, N)."""
    squared, focal, slopes = squares(slopes), optics.focal[:, None], np.ascontiguousarray(slopes.T)
    bulge, straight = optics.bulge(squared), focal * slopes
    growth = 2 * optics.changes[3] + 4 * optics.changes[4] * squared
    shifts = np.broadcast_to(np.eye(2)[..., None], (2, 2, len(squared)))
    by_slope = shifts * focal * bulge + slopes[:, None] * straight * growth
    return by_slope, np.stack([straight * bulge, *shifts, straight * squared, straight * squared**2])


def _moved(model: Model, change: Doubles, eliminated: dict[int, tuple[np.ndarray, Doubles, Doubles]]) -> Model:
    model, (moves, zooms) = model.copy(), np.split(change, [6 * len(model.lens_of)])
    for view, pose in model.poses.items():
        turn, shift = moves.reshape(-1, 2, 3)[view]
        model.poses[view] = Pose(Rotation.from_rotvec(turn).as_matrix() @ pose.rotation, pose.centre + shift)
    for index, zoom in enumerate(zooms.reshape(-1, 5)):
        model.lenses[index] = replace(model.lenses[index], changes=model.lenses[index].changes + zoom)
    for source, (used, response, own) in eliminated.items():
        model.depths[source] -= own + change[used] @ response
    return model
