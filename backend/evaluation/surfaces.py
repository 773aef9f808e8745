"""Chamfer distance and F-score between a mesh and a reference."""

from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

from backend.evaluation.protocols import Rules
from protocol.errors import FewviewError

_SAMPLES = 300_000
_CANDIDATES = 4
_DEFAULT_TOLERANCE = 0.005
"""As a share of the diagonal of the reference's bounding box."""

Shape = trimesh.Trimesh | trimesh.PointCloud


def read_shape(path: Path) -> Shape:
    try:
        shape = trimesh.load(path, process=False)
    except Exception as error:  # trimesh lets its parsers' errors through
        raise FewviewError(f"{path} cannot be read as a mesh or a point cloud: {error!s:.200}") from None
    if not isinstance(shape, Shape) or not len(shape.vertices) or not np.isfinite(shape.vertices).all():
        raise FewviewError(f"{path} must hold one mesh or point cloud, with finite coordinates.")
    return shape


def surface_scores(mesh: Shape, reference: Shape, rules: Rules) -> dict[str, float]:
    """In the reference's units."""
    ours, theirs = _Sampled(mesh), _Sampled(reference)
    tolerance = rules.tolerance or _DEFAULT_TOLERANCE * float(np.linalg.norm(np.ptp(theirs.points, axis=0)))
    missing = ours.distances(theirs.points)
    completeness, recall = missing.clip(max=rules.cap or np.inf).mean(), (missing < tolerance).mean()
    scores = {"completeness": completeness, "recall": recall}
    if rules.dense:
        stray = theirs.distances(ours.points)
        accuracy, precision = stray.clip(max=rules.cap or np.inf).mean(), (stray < tolerance).mean()
        f_score = 2 * precision * recall / max(precision + recall, 1e-12)
        scores |= {
            "accuracy": accuracy,
            "precision": precision,
            "chamfer": (accuracy + completeness) / 2,
            "f_score": f_score,
        }
    return {name: float(value) for name, value in scores.items()}


class _Sampled:
    def __init__(self, shape: Shape) -> None:
        self.points, self._triangles = np.asarray(shape.vertices), None
        self._marks = self.points
        if isinstance(shape, trimesh.Trimesh):
            self.points, faces = trimesh.sample.sample_surface(shape, _SAMPLES, seed=0)[:2]
            # Every face gets a mark, or a finer mesh would have faces that no sample finds, and score worse.
            self._marks = np.concatenate([self.points, shape.triangles_center])
            self._triangles = np.concatenate([shape.triangles[faces], shape.triangles])

    def distances(self, points: np.ndarray) -> np.ndarray:
        """A mesh is measured to the faces of the nearest marks, so that their spacing adds nothing."""
        gaps, nearest = KDTree(self._marks).query(points, _CANDIDATES, workers=-1)
        best = gaps[:, 0]
        if self._triangles is not None:
            for marks in nearest.T:
                closest = trimesh.triangles.closest_point(self._triangles[marks], points)
                best = np.fmin(best, np.linalg.norm(closest - points, axis=1))
        return best
