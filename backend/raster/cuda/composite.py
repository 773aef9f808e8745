"""The GPU's kernels as one differentiable torch function."""

from typing import Any

import torch
from torch import Tensor

from backend.kernels import gpu
from backend.raster.cuda.blend import MAX_CHANNELS, TILE, Tiles, blend, blend_backward, list_entries
from backend.raster.project import BOTTOM, DEPTH, LEFT, MOMENTS, RIGHT, TOP, Shapes, pinhole, project, project_backward
from protocol.camera import Camera


def composite(
    positions: Tensor, quats_wxyz: Tensor, scales: Tensor, opacities: Tensor, channels: Tensor, camera: Camera
) -> Tensor:
    """(C + 1, H, W): the splats' `channels` (N, C) blended over nothing, then alpha."""
    assert channels.shape[1] <= MAX_CHANNELS
    return _Composite.apply(positions, quats_wxyz, scales, opacities, channels, camera)


def _packed(tensors: Any) -> list[Any]:
    """As kernels take them. Their annotations speak of arrays, for which tensors stand on a GPU."""
    return [tensor.detach().contiguous() for tensor in tensors]


def _build_tiles(ellipses: Tensor, boxes: Tensor, channels: Tensor, camera: Camera) -> tuple[Tiles, Tensor]:
    """With the splats that are drawn. Two stable sorts, by depth and then by tile, give each tile its order."""
    across, down = -(-camera.width // TILE), -(-camera.height // TILE)
    boxes = boxes // TILE
    drawn = boxes[RIGHT] >= 0
    order = ellipses[DEPTH].where(drawn, torch.inf).argsort(stable=True)
    ends = ((boxes[RIGHT] - boxes[LEFT] + 1) * (boxes[BOTTOM] - boxes[TOP] + 1) * drawn)[order].cumsum(0)
    entries, count = torch.stack([ends[-1:].sum(), drawn.sum()]).tolist()  # the step's one wait for the GPU
    order, (numbers, splats) = order[:count].int(), boxes.new_empty(2, entries)
    gpu.launch(list_entries, count, order, ends, boxes, across, numbers, splats)
    numbers, by_tile = numbers.sort(stable=True)
    starts = torch.searchsorted(numbers, torch.arange(across * down + 1, dtype=numbers.dtype, device=numbers.device))
    arrays = _packed((starts, splats[by_tile], torch.cat([ellipses[:DEPTH].T, channels], 1)))
    return Tiles(across, tuple(range(channels.shape[1])), *arrays), order


class _Composite(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *tensors, camera = arguments
        *shapes, channels = _packed(tensors)
        count, ctx.camera = len(channels), pinhole(camera)
        ellipses, boxes = channels.new_empty(7, count), channels.new_empty(4, count, dtype=torch.int32)
        gpu.launch(project, count, Shapes(*shapes), ctx.camera, ellipses, boxes)
        ctx.tiles, ctx.drawn = _build_tiles(ellipses, boxes, channels, camera)
        image = channels.new_empty(channels.shape[1] + 1, camera.height, camera.width)
        gpu.launch(blend, (len(ctx.tiles.starts) - 1) * TILE**2, ctx.tiles, image)
        ctx.save_for_backward(*tensors, image)
        return image

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        *shapes, channels, image, d_image = _packed((*ctx.saved_tensors, *d_outputs))
        *d_shapes, d_channels = _packed(map(torch.zeros_like, (*shapes, channels)))
        moments, threads = channels.new_zeros(len(channels), MOMENTS), (len(ctx.tiles.starts) - 1) * TILE**2
        gpu.launch(blend_backward, threads, ctx.tiles, image, d_image, moments, d_channels)
        gpu.launch(project_backward, len(ctx.drawn), Shapes(*shapes), ctx.camera, ctx.drawn, moments, Shapes(*d_shapes))
        return *d_shapes, d_channels, None
