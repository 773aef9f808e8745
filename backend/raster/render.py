"""The rasteriser interface. The tensors' device chooses the implementation."""

from dataclasses import dataclass
from math import isqrt

import torch
from torch import Tensor
from torch.nn.functional import normalize

from backend.raster.cpu import composite as cpu
from backend.raster.cuda import composite as cuda
from backend.raster.harmonics import higher_bands
from backend.splats.gaussians import Gaussians
from protocol.camera import Camera


@dataclass(frozen=True)
class Rendering:
    """Every map is premultiplied by `alpha`: divide by it for the mean over what a pixel shows."""

    rgb: Tensor  # (3, H, W)
    alpha: Tensor  # (1, H, W)
    depth: Tensor | None = None  # (1, H, W), of the splats' centres along the camera's axis
    normals: Tensor | None = None  # (3, H, W), each splat's shortest axis, in the world, facing the camera
    features: Tensor | None = None  # (F, H, W)

    def over(self, background: Tensor) -> Tensor:
        """(3, H, W): the picture in front of a colour (3, 1, 1)."""
        return self.rgb + (1 - self.alpha) * background


def render(
    gaussians: Gaussians,
    camera: Camera,
    *,
    opacities: Tensor | None = None,
    depth: bool = False,
    normals: bool = False,
    features: Tensor | None = None,
) -> Rendering:
    """Draws colour, alpha and the maps asked for. `opacities` (N,) replace the splats' own; `features` are (N, F)."""
    positions = gaussians.positions
    channels = {"rgb": _colours(gaussians, camera)}
    if depth:
        channels["depth"] = _from_eye(gaussians, camera) @ positions.new_tensor(camera.rotation[:, 2:])
    if normals:
        axes = gaussians.shortest_axes()
        channels["normals"] = torch.where((axes * _from_eye(gaussians, camera)).sum(1, keepdim=True) > 0, -axes, axes)
    if features is not None:
        channels["features"] = features

    image = (cuda if positions.is_cuda else cpu).composite(
        positions,
        gaussians.quats_wxyz,
        gaussians.log_scales.exp(),
        gaussians.opacity_logits.sigmoid() if opacities is None else opacities,
        torch.cat(list(channels.values()), 1) if len(channels) > 1 else channels["rgb"],
        camera,
    )
    *maps, alpha = image.split([values.shape[1] for values in channels.values()] + [1])
    return Rendering(alpha=alpha, **dict(zip(channels, maps, strict=True)))


def _from_eye(gaussians: Gaussians, camera: Camera) -> Tensor:
    return gaussians.positions - gaussians.positions.new_tensor(camera.centre)


def _colours(gaussians: Gaussians, camera: Camera) -> Tensor:
    rgb = gaussians.rgb
    if degree := isqrt(gaussians.sh_rest.shape[1] + 1) - 1:
        basis = higher_bands(normalize(_from_eye(gaussians, camera), dim=1), degree)
        rgb = rgb + (basis[:, :, None] * gaussians.sh_rest).sum(1)
    return rgb.relu()
