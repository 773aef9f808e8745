"""Per-pixel descriptors that stay the same from view to view."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from backend.priors.weights import Model, imagenet_input, load
from backend.views.view import View

RESNET = Model("microsoft/resnet-50", "transformers")
Extractor = Callable[[list[View]], list[list[Tensor]]]
"""For each view, features (C, h, w) at a fine scale and at a coarse one. They are compared by their cosine."""
_OPPONENTS = np.array([[1, 1, 1], [1.2, -1.2, 0], [0.7, 0.7, -1.4]], np.float32) / 255
_BLUR = 0.6
_NOISE = 0.02
_CHANNELS = 32


def window_features(views: list[View]) -> list[list[Tensor]]:
    """3 by 3 opponent colours less their mean, so a cosine is a correlation. Wider windows suffer from slant."""

    def describe(image: np.ndarray) -> Tensor:
        height, width, _ = image.shape
        padded = np.pad(cv2.GaussianBlur(image, (0, 0), _BLUR), ((1, 1), (1, 1), (0, 0)), "edge")
        taps = np.stack([padded[y : y + height, x : x + width] for y, x in np.ndindex(3, 3)], 2)
        contrast = (taps - taps.mean(2, keepdims=True)).reshape(height, width, -1)
        # Where a photo is plain the constant outweighs its noise, and all depths look alike.
        return torch.from_numpy(np.dstack([contrast, np.full((height, width), _NOISE, np.float32)])).permute(2, 0, 1)

    images = [(view.rgba[..., :3] * (view.rgba[..., 3:] / np.float32(255))) @ _OPPONENTS.T for view in views]
    halves = [cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for image in images]
    return [[describe(image), describe(half)] for image, half in zip(images, halves, strict=True)]


class LearnedFeatures:
    """The first layer and the first stage of a ResNet, which still have a pixel's precision."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import ResNetModel

        network = load(ResNetModel, folder).to(device)
        self._stem, self._stage, self._device = network.embedder.embedder, network.encoder.stages[0], device
        self._stem.convolution.stride = 1, 1

    def __call__(self, views: list[View]) -> list[list[Tensor]]:
        bases, features = None, []
        for view in views:
            fine = self._stem(imagenet_input(view.rgba[..., :3], self._device))
            scales = [scale[0].permute(1, 2, 0) for scale in (fine, self._stage(avg_pool2d(fine, 2)))]
            bases = bases or [_principal_axes(scale) for scale in scales]  # all views must share them
            reduced = [(scale - mean) @ axes for scale, (mean, axes) in zip(scales, bases, strict=True)]
            features.append([scale.permute(2, 0, 1) for scale in reduced])
        return features


def _principal_axes(features: Tensor) -> tuple[Tensor, Tensor]:
    rows = features[::3, ::3].flatten(0, 1)
    return rows.mean(0), torch.linalg.eigh(rows.T.cov())[1][:, -_CHANNELS:]
