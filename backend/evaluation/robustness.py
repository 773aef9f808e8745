"""Inter-model robustness (D²GS): how far apart the splats of fits with different seeds are. Lower is steadier."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial.transform import Rotation

from backend.splats.gaussians import Gaussians
from protocol.arrays import Doubles

_SAMPLES = 3000
_STRATA = 5
_MIN_THICKNESS = 0.1
"""As a share of a splat's length. The shape term grows without bound as a splat gets flatter."""


@dataclass(frozen=True, eq=False)
class Mixture:
    means: Doubles  # (N, 3)
    covariances: Doubles  # (N, 3, 3)
    weights: Doubles  # (N,), with a sum of 1

    @classmethod
    def of(cls, gaussians: Gaussians) -> "Mixture":
        """A sample in equal strata of distance from the cameras, of which the kth nearest gives k shares."""
        own, random = gaussians.select(~gaussians.backdrop), np.random.default_rng(0)
        strata = np.array_split(own.positions.norm(dim=1).argsort().cpu().numpy(), _STRATA)
        shares = np.arange(1, _STRATA + 1) * _SAMPLES // sum(range(_STRATA + 1))
        rows = np.concatenate(
            [random.permutation(stratum)[:share] for stratum, share in zip(strata, shares, strict=True)]
        )
        means, quats, scales, opacities = (
            tensor.cpu().double().numpy()[rows]
            for tensor in (own.positions, own.quats_wxyz, own.log_scales.exp(), own.opacity_logits.sigmoid())
        )
        scales = np.maximum(scales, _MIN_THICKNESS * scales.max(1, keepdims=True))
        axes = Rotation.from_quat(quats, scalar_first=True).as_matrix() * scales[:, None]
        return cls(means, axes @ axes.mT, opacities / opacities.sum())


def pair_costs(a: Mixture, b: Mixture) -> Doubles:
    """|m_a - m_b|² + tr(Δ inv(Σ_b) Δ) / 4 with Δ = Σ_a - Σ_b, multiplied out so that no pair needs its own matrix."""
    from ot import dist

    products = (a.covariances @ a.covariances).reshape(-1, 9) @ np.linalg.inv(b.covariances).reshape(-1, 9).T
    first, second = (np.trace(each.covariances, axis1=1, axis2=2) for each in (a, b))
    return dist(a.means, b.means) + (products - 2 * first[:, None] + second).clip(min=0) / 4


def inter_model_robustness(models: list[Mixture]) -> float:
    """ln(Σ S² / Σ S) over the pairs' transport costs S. Those are exact: the paper gives no weight for its entropy."""
    from ot import emd2

    costs = np.array(
        [emd2(a.weights, b.weights, pair_costs(a, b), numItermax=10**8) for a, b in combinations(models, 2)]
    )
    costs = costs.clip(min=1e-30)
    return float(np.log((costs**2).sum() / costs.sum()))
