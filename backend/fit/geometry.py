"""Camera geometry on tensors, for losses. Pixel centres are at 0.5, as everywhere."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, normalize, pad

from backend.cameras.pairs import transfer
from protocol.camera import Camera


def pixel_centres(camera: Camera, device: torch.device) -> Tensor:
    """(2, H, W): x and y."""
    x, y = (torch.arange(side, device=device) + 0.5 for side in (camera.width, camera.height))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def rays(camera: Camera, pixels: Tensor) -> Tensor:
    """(3, ...): the points at depth 1 behind `pixels` (2, ...), in the camera's frame."""
    x, y = (pixels[0] - camera.cx) / camera.fx, (pixels[1] - camera.cy) / camera.fy
    return torch.stack([x, y, torch.ones_like(x)])


def carry(target: Camera, source: Camera, pixels: Tensor, depth: Tensor) -> tuple[Tensor, Tensor]:
    """Where `source`'s `pixels` (2, ...) at `depth` (...) land in `target`, and their depth there."""
    homogeneous = torch.stack([pixels[0] * depth, pixels[1] * depth, depth, torch.ones_like(depth)])
    landed = torch.tensordot(depth.new_tensor(transfer(target, source)), homogeneous, 1)
    return landed[:2] / landed[2].clamp(min=1e-4), landed[2]


def in_frame(camera: Camera, pixels: Tensor, depth: Tensor) -> Tensor:
    return (depth > 0) & (pixels[0] > 0) & (pixels[0] < camera.width) & (pixels[1] > 0) & (pixels[1] < camera.height)


def sample(image: Tensor, camera: Camera, pixels: Tensor, mode: str = "bilinear") -> Tensor:
    """(C, ...): an image (C, H, W) of the camera's frame, at any resolution, read at its `pixels` (2, ...)."""
    grid = torch.stack([pixels[0] * (2 / camera.width) - 1, pixels[1] * (2 / camera.height) - 1], -1)
    found = grid_sample(image[None], grid.reshape(1, 1, -1, 2), mode, "border", align_corners=False)
    return found.reshape(len(image), *pixels.shape[1:])


def lattice(camera: Camera, stride: int, turn: int) -> tuple[Camera, tuple[slice, slice]]:
    """Every `stride`th pixel, from a corner that changes with `turn`: their camera, and their rows and columns."""
    top, left = divmod(turn % stride**2, stride)
    width, height = len(range(left, camera.width, stride)), len(range(top, camera.height, stride))
    cx, cy = (camera.cx - left - 0.5) / stride + 0.5, (camera.cy - top - 0.5) / stride + 0.5
    coarse = replace(camera, width=width, height=height, fx=camera.fx / stride, fy=camera.fy / stride, cx=cx, cy=cy)
    return coarse, (slice(top, None, stride), slice(left, None, stride))


def normals_of(depth: Tensor, camera: Camera) -> Tensor:
    """(3, H, W): the normals of a depth map (H, W), in the camera's frame and facing it. Zero along the border."""
    points = rays(camera, pixel_centres(camera, depth.device)) * depth
    across, down = points[:, 1:-1, 2:] - points[:, 1:-1, :-2], points[:, 2:, 1:-1] - points[:, :-2, 1:-1]
    return pad(normalize(torch.linalg.cross(down, across, dim=0), dim=0, eps=1e-20), (1, 1, 1, 1))


def cosine(a: Tensor, b: Tensor) -> Tensor:
    """Between vectors that run along the first axis."""
    return (a * b).sum(0) * ((a * a).sum(0) * (b * b).sum(0) + 1e-12).rsqrt()


def mean_in(values: Tensor, weights: Tensor) -> Tensor:
    """Zero if the weights are. Selecting by a mask instead would make the host wait for a GPU."""
    return (values * weights).sum() / weights.sum().clamp(min=1)
