"""The CUDA rasteriser: gsplat, called so that it draws what the CPU rasteriser draws."""

import torch
from torch import Tensor

from backend.raster.rules import DILATION, MAX_ALPHA, NEAR
from protocol.camera import Camera


def composite(
    positions: Tensor, quats_wxyz: Tensor, scales: Tensor, opacities: Tensor, channels: Tensor, camera: Camera
) -> Tensor:
    """(C + 1, H, W): the splats' `channels` (N, C) blended over nothing, then alpha."""
    from gsplat import rasterization

    # gsplat stops the gradient where it clamps alpha, which would freeze splats that dropout pushes past 1.
    opacities = opacities + (opacities.clamp(max=MAX_ALPHA) - opacities).detach()
    image, alpha, _ = rasterization(
        means=positions,
        quats=quats_wxyz,
        scales=scales,
        opacities=opacities,
        colors=channels,
        viewmats=positions.new_tensor(camera.camera_from_world[None]),
        Ks=positions.new_tensor(camera.pixel_from_camera[None]),
        width=camera.width,
        height=camera.height,
        near_plane=NEAR,
        eps2d=DILATION,
        packed=False,
    )
    return torch.cat([image[0], alpha[0]], dim=2).permute(2, 0, 1)
