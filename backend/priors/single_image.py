"""Depth from one photo, up to a scale and a shift, by Depth Anything V2 (Yang et al., 2024)."""

from pathlib import Path

import torch
from torch.nn.functional import interpolate

from backend.priors.weights import Model, imagenet_input, load
from protocol.arrays import Bytes, Floats

DEPTH_ANYTHING = Model("depth-anything/Depth-Anything-V2-Small-hf", "transformers")
_PIXELS = 518 * 686
"""What it sees of a 4:3 photo at the size it was trained for."""


class SingleImageDepth:
    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import DepthAnythingForDepthEstimation

        self._network, self._device = load(DepthAnythingForDepthEstimation, folder).to(device), device

    def __call__(self, rgb: Bytes) -> Floats:
        """(H, W): inverse depth, after an unknown scale and shift."""
        sides, patch = rgb.shape[:2], self._network.config.patch_size
        size = [max(round(side * (_PIXELS / rgb[..., 0].size) ** 0.5 / patch), 1) * patch for side in sides]
        image = interpolate(imagenet_input(rgb, self._device), size, mode="bicubic", antialias=True)
        return interpolate(self._network(image).predicted_depth[None], sides, mode="bilinear")[0, 0].cpu().numpy()
