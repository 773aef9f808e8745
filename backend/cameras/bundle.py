"""Bundle adjustment, by Levenberg-Marquardt with a Cauchy loss.

COLMAP's adjuster can only free a lens parameter or fix it. Three photos need what lies between: a belief about
each, which the matches overrule where they can.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from backend.cameras.graph import Links, Pair, by_source
from backend.cameras.model import Model, Pose, squares, weighted
from backend.cameras.patches import Link
from backend.cameras.projection import linearise
from protocol.arrays import Doubles

_Eliminated = dict[int, tuple[np.ndarray, np.ndarray, Doubles]]
_INDEPENDENT = 0.5
"""What a match is worth when judging certainty. They are far finer than a pixel, but neighbours err together."""


def settle(model: Model, links: Links, scales: tuple[float, ...], steps: int = 12) -> Model:
    """Chooses the matches that agree and adjusts to them, once for each scale of error."""
    for scale in scales:
        model = adjust(model, model.triangulate(links, 1.5 * scale), scale, steps)
    return model


def adjust(
    model: Model, links: Links, scale: float, steps: int, extra: Callable[[Model], Doubles] | None = None
) -> Model:
    """Errors beyond `scale` count for little. `extra` gives more errors, which depend on the cameras alone."""

    def total(model: Model) -> float:
        return cost_of(model, links, scale) + (float((extra(model) ** 2).sum()) if extra else 0)

    free = _free(model)
    best, cost, damping, misses = model, total(model), 1e-8, 0
    for _ in range(steps):
        matrix, gradient, eliminated = _normal_equations(model, links, scale)
        matrix, gradient, change = matrix[np.ix_(free, free)], gradient[free], np.zeros(len(free))
        if extra:
            errors = extra(model)
            slopes = (
                np.array([extra(_moved(model, step, {}, 1e-6)) - errors for step in np.eye(len(free))[free]]) / 1e-6
            )
            matrix, gradient = matrix + slopes @ slopes.T, gradient + slopes @ errors
        change[free] = np.linalg.solve(matrix + np.diag(damping * np.diag(matrix) + 1e-9), -gradient)
        zoom = np.abs(change[6 * len(model.lens_of) :: 5]).max()
        model = _moved(model, change, eliminated, min(0.25 / (zoom + 1e-30), 1))
        gain = cost - total(model)
        # Focal length trades against angles along a curved valley. A good step leaves it, and the next ones return.
        if gain > 0:
            best, cost, damping, misses = model, cost - gain, max(damping / 10, 1e-10), 0
        elif (misses := misses + 1) == 3 or not np.isfinite(gain):
            model, damping, misses = best, damping * 300, 0
        if abs(gain) < 1e-3 * cost and zoom < 2e-3:
            break
    return best


def doubt_of(model: Model, links: Links) -> float:
    """The standard deviation of the least certain angle between two linked views, in degrees."""
    free, covariance = _free(model), np.zeros((len(_free(model)),) * 2)
    matrix = _normal_equations(model, links, 0.3)[0][np.ix_(free, free)]
    beliefs = np.pad(_beliefs(model), (6 * len(model.lens_of), 0))[np.ix_(free, free)]
    matrix = (matrix - beliefs) * _INDEPENDENT + beliefs
    covariance[np.ix_(free, free)] = np.linalg.inv(matrix + np.diag(1e-9 * np.diag(matrix) + 1e-9))
    turns = np.array([_columns(model, view)[:3] for view in by_source(links)])
    table = covariance[turns[:, None], turns].sum(2)
    return float(np.degrees(np.sqrt((np.diag(table)[:, None] + np.diag(table) - 2 * table).max())))


def _free(model: Model) -> np.ndarray:
    free = np.zeros(6 * len(model.lens_of) + 5 * len(model.lenses), bool)
    for view in model.poses.keys() - model.fixed:
        free[_columns(model, view)] = [True] * 6 + list(model.optics(view).doubts > 0)
    return free


def cost_of(model: Model, links: Links, scale: float) -> float:
    matches = sum(np.log1p((model.errors(pair, link) / scale) ** 2).sum() for pair, link in links.items()) * scale**2
    changes = np.concatenate([optics.changes for optics in model.lenses])
    return float(matches + changes @ _beliefs(model) @ changes)


def _beliefs(model: Model) -> Doubles:
    """The inverse covariance of all lenses' changes. Those of one kin differ by no more than their play."""
    kin = np.equal.outer(model.kin, model.kin)
    doubts = np.maximum(np.concatenate([optics.doubts for optics in model.lenses]), 1e-6)
    play = np.concatenate([optics.play for optics in model.lenses]) + 1e-3 * doubts
    together = np.kron(kin / kin.sum(1), np.eye(5))
    return together / np.repeat(kin.sum(1), 5) / doubts**2 + (np.eye(len(play)) - together) / play**2


def _columns(model: Model, view: int) -> np.ndarray:
    lens = 6 * len(model.lens_of) + 5 * model.lens_of[view]
    return np.array([*range(6 * view, 6 * view + 6), *range(lens, lens + 5)])


def _normal_equations(model: Model, links: Links, scale: float) -> tuple[Doubles, Doubles, _Eliminated]:
    """For the cameras alone, and for each view how its depths follow from their change."""
    matrix = np.pad(_beliefs(model), (6 * len(model.lens_of), 0))
    gradient = matrix[:, 6 * len(model.lens_of) :] @ np.concatenate([optics.changes for optics in model.lenses])
    eliminated = {}
    for source, own in by_source(links).items():
        # The source's columns come first, then each target's. A shared lens appears more than once.
        used = np.concatenate([_columns(model, view) for view in (source, *(pair[1] for pair in own))])
        block, count = np.zeros((len(used) + 1,) * 2), len(model.depths[source])
        coupling, curvature = np.zeros((count, len(used) + 1)), np.full(count, 1e-9)
        for first, (pair, link) in zip(range(11, len(used), 11), own.items(), strict=True):
            table, by_depth = _linearised(model, pair, link, scale)
            places, flat = np.array([*range(11), *range(first, first + 11), len(used)]), table.reshape(-1, 23)
            block[places[:, None], places] += flat.T @ flat
            with_depth = np.einsum("nr,nrc->nc", by_depth, table)
            coupling[link.patches, :11] += with_depth[:, :11]
            coupling[link.patches, first : first + 11] = with_depth[:, 11:22]
            coupling[link.patches, -1] += with_depth[:, 22]
            curvature[link.patches] += squares(by_depth)
        seen = np.flatnonzero(curvature > 1e-9)
        response = coupling[seen] / curvature[seen, None]
        block -= response.T @ coupling[seen]
        np.add.at(matrix, (used[:, None], used), block[:-1, :-1])
        np.add.at(gradient, used, block[:-1, -1])
        eliminated[source] = used, seen, response
    return matrix, gradient, eliminated


def _linearised(model: Model, pair: Pair, link: Link, scale: float) -> tuple[Doubles, Doubles]:
    """(N, 2, 23): the error's derivatives by each view's 11 numbers, then the error. And its derivatives by depth."""
    depths, table = model.depths[pair[0]][link.patches], np.empty((len(link), 2, 23))
    errors = weighted(link, model.carried(*pair, link.source, depths) - link.target)
    damped = 1 / np.sqrt(1 + squares(errors) / scale**2)[:, None]
    linearise(*model.between(*pair), link.source, depths, link.weights * damped[..., None], table)
    by_depth, table[..., 22] = table[..., 22].copy(), errors * damped
    to_world = np.eye(23)
    for first in (0, 3, 11, 14):
        to_world[first : first + 3, first : first + 3] = model.poses[pair[1]].rotation.T
    return (table.reshape(-1, 23) @ to_world).reshape(table.shape), by_depth


def _moved(model: Model, change: Doubles, eliminated: _Eliminated, share: float) -> Model:
    model, (moves, zooms) = model.copy(), np.split(share * change, [6 * len(model.lens_of)])
    turns, shifts = Rotation.from_rotvec(moves.reshape(-1, 6)[:, :3]).as_matrix(), moves.reshape(-1, 6)[:, 3:]
    model.poses = {n: Pose(turns[n] @ pose.rotation, pose.centre + shifts[n]) for n, pose in model.poses.items()}
    for index, zoom in enumerate(zooms.reshape(-1, 5)):
        model.lenses[index] = replace(model.lenses[index], changes=model.lenses[index].changes + zoom)
    for source, (used, seen, response) in eliminated.items():
        model.depths[source][seen] -= share * (response @ np.append(change[used], 1))
    return model
