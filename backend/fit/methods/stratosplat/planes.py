"""Neural multi-plane Gaussians: where rays meet a stack of planes, a small network says what splat is there."""

from dataclasses import dataclass
from math import pi

import numpy as np
import torch
from torch import Tensor, nn

from backend.depth.maps import DepthMap
from backend.fit.part import Part, Step
from backend.splats.gaussians import Gaussians
from protocol.arrays import Doubles

BIAS = -4.6, 1.4
"""Added to the opacity logit of a ray's nearest hit and of its farthest, so that near planes do not hide far ones."""
_MIN_INCIDENCE = 0.2
_MARGIN = 0.2
"""The share of the frame beyond each edge through which rays are cast too."""
_OCTAVES = 8


def layer_normal(points: np.ndarray) -> Doubles:
    """The direction in which the points vary least."""
    return np.linalg.svd(points - points.mean(0), full_matrices=False)[2][-1].astype(np.float64)


@dataclass(frozen=True, eq=False)
class Hits:
    positions: np.ndarray  # (N, 3)
    footprints: np.ndarray  # (N,), the distance between neighbouring rays there
    bias: np.ndarray  # (N,)


def cast(maps: list[DepthMap], normal: Doubles, heights: Doubles, stride: float) -> Hits:
    """Every view's rays, `stride` pixels apart, on the planes normal·p = height. No spot is hit by two views."""
    parts = []
    for index, own in enumerate(maps):
        camera = own.view.camera
        sides = (np.arange(-_MARGIN * side, (1 + _MARGIN) * side, stride) for side in (camera.width, camera.height))
        x, y = (axis.ravel() for axis in np.meshgrid(*sides))
        rays = camera.unproject(x, y, np.ones_like(x)) - camera.centre
        rays = rays[np.abs(rays @ normal) > _MIN_INCIDENCE * np.linalg.norm(rays, axis=1)]
        depths = (heights - normal @ camera.centre) / (rays @ normal)[:, None]
        near, far = depths.min(1, keepdims=True), depths.max(1, keepdims=True)
        bias = BIAS[0] + (BIAS[1] - BIAS[0]) * (depths - near) / (far - near + 1e-12)
        positions, kept = camera.centre + rays[:, None] * depths[..., None], depths > 0.8 * own.clearance
        for earlier in (each.view.camera for each in maps[:index]):
            x, y, depth = earlier.project(positions)
            off_centre = np.maximum(np.abs(x / earlier.width - 0.5), np.abs(y / earlier.height - 0.5))
            kept &= (depth <= 0) | (off_centre > 0.5 + _MARGIN)
        parts.append((positions[kept], depths[kept] * stride / camera.focal, bias[kept]))
    return Hits(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


class NeuralPlanes(Part):
    """Adds the virtual splats to the explicit ones. Their centres are fixed, so what is exported is what was fitted."""

    def __init__(self, hits: Hits, colour: Tensor, width: int, depth: int, rate: float, device: torch.device) -> None:
        self._positions, footprints, self._bias = (
            torch.tensor(array, dtype=torch.float32, device=device) for array in vars(hits).values()
        )
        self._log_footprints, self._colour = footprints.log()[:, None], colour.clamp(0.02, 0.98).logit().to(device)
        centred = self._positions - self._positions.mean(0)
        angles = (centred / (centred.abs().max() + 1e-9))[:, :, None] * (
            pi * 2 ** torch.arange(_OCTAVES, device=device)
        )
        self._code = torch.cat([angles.sin(), angles.cos()], 2).flatten(1)
        hidden = [
            layer for index in range(depth) for layer in (nn.Linear(width if index else 6 * _OCTAVES, width), nn.ReLU())
        ]
        last = nn.Linear(width, 11)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        self._network = nn.Sequential(*hidden, last).to(device)
        self._optimiser = torch.optim.Adam(self._network.parameters(), lr=rate)

    def shape(self, gaussians: Gaussians, number: int) -> Gaussians:
        rgb, logits, sizes, turns = self._network(self._code).split([3, 1, 3, 4], 1)
        count = len(rgb)
        virtual = Gaussians(
            positions=self._positions,
            quats_wxyz=turns + turns.new_tensor([1, 0, 0, 0]),
            log_scales=self._log_footprints + nn.functional.logsigmoid(sizes),
            opacity_logits=logits[:, 0] - 3 + self._bias,
            rgb=(rgb + self._colour).sigmoid(),
            sh_rest=rgb.new_zeros(count, gaussians.sh_rest.shape[1], 3),
            backdrop=rgb.new_ones(count, dtype=torch.bool),
        )
        return gaussians.joined(virtual)

    def after_update(self, step: Step) -> None:
        self._optimiser.step()
        self._optimiser.zero_grad()
