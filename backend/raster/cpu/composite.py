"""The CPU kernels as one differentiable torch function."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from backend.kernels.threads import spread
from backend.raster.cpu.blend import blend, blend_backward, sum_per_splat
from backend.raster.cpu.project import MOMENTS, Pinhole, Shapes, project, project_backward
from backend.raster.cpu.tiles import build_tiles
from protocol.camera import Camera


def composite(
    positions: Tensor, quats_wxyz: Tensor, scales: Tensor, opacities: Tensor, channels: Tensor, camera: Camera
) -> Tensor:
    """(C + 1, H, W): the splats' `channels` (N, C) blended over nothing, then alpha."""
    return _Composite.apply(positions, quats_wxyz, scales, opacities, channels, camera)


def _pinhole(camera: Camera) -> Pinhole:
    right, down, forward, centre = map(tuple, camera.world_from_camera[:3].T.astype(np.float32))
    fx, fy, cx, cy = map(float, (camera.fx, camera.fy, camera.cx, camera.cy))
    return Pinhole((right, down, forward), centre, fx, fy, cx, cy, int(camera.width), int(camera.height))


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _Composite(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *tensors, camera = arguments
        *shapes, channels = _arrays(*tensors)
        ctx.camera = _pinhole(camera)
        ctx.tiles = build_tiles(*project(Shapes(*shapes), ctx.camera), channels, camera.width, camera.height)
        image = torch.empty(channels.shape[1] + 1, camera.height, camera.width)
        spread(blend, len(ctx.tiles.starts) - 1, ctx.tiles, image.numpy())
        ctx.save_for_backward(*tensors, image)
        return image

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        *shapes, channels, image, d_image = _arrays(*ctx.saved_tensors, *d_outputs)
        gradients = [torch.zeros(array.shape) for array in (*shapes, channels)]
        *d_shapes, d_channels, moments = _arrays(*gradients, torch.zeros(len(channels), MOMENTS))
        sums = np.empty((len(ctx.tiles.splats), MOMENTS + channels.shape[1]), np.float32)
        spread(blend_backward, len(ctx.tiles.starts) - 1, ctx.tiles, image, d_image, sums)
        sum_per_splat(ctx.tiles, sums, moments, d_channels)
        project_backward(Shapes(*shapes), ctx.camera, ctx.tiles.drawn, moments, Shapes(*d_shapes))
        return *gradients, None
