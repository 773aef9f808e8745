"""The CPU kernels as one differentiable torch function."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from backend.kernels.lanes import WIDTH
from backend.kernels.threads import spread
from backend.raster.cpu.blend import blend, blend_backward, sum_per_splat
from backend.raster.cpu.tiles import build_tiles
from backend.raster.project import MOMENTS, Shapes, pinhole, project, project_backward
from protocol.camera import Camera


def composite(
    positions: Tensor, quats_wxyz: Tensor, scales: Tensor, opacities: Tensor, channels: Tensor, camera: Camera
) -> Tensor:
    """(C + 1, H, W): the splats' `channels` (N, C) blended over nothing, then alpha."""
    return _Composite.apply(positions, quats_wxyz, scales, opacities, channels, camera)


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _Composite(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *tensors, camera = arguments
        *shapes, channels = _arrays(*tensors)
        ctx.camera = pinhole(camera)
        batches = -(-len(channels) // WIDTH)
        ellipses, boxes = np.empty((7, batches * WIDTH), np.float32), np.empty((4, batches * WIDTH), np.int32)
        spread(project, batches, Shapes(*shapes), ctx.camera, ellipses, boxes)
        ctx.tiles = build_tiles(ellipses, boxes, channels, camera.width, camera.height)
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
        batches = -(-len(ctx.tiles.drawn) // WIDTH)
        spread(project_backward, batches, Shapes(*shapes), ctx.camera, ctx.tiles.drawn, moments, Shapes(*d_shapes))
        return *gradients, None
