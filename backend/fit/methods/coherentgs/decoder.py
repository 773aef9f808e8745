"""The convolutional decoder that turns a view's number into one smooth image for each depth layer."""

from math import ceil, log2, pi

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, leaky_relu, pad

LAYERS = 5
_OCTAVES = 10
_WIDTHS = 16, 16, 16, 8, 8, 8, 4, 4
"""Of the last stages, as multiples of a decoder's capacity."""


class Decoder(nn.Module):
    def __init__(self, capacity: int, side: int, spread: float) -> None:
        """Its stages double the size until it is about `side`. `spread` is that of the first weights."""
        super().__init__()
        count = max(ceil(log2(side)) - 1, 2)
        widths = [capacity * _WIDTHS[max(stage + len(_WIDTHS) - count, 0)] for stage in range(count)]
        inputs = [2 * _OCTAVES, widths[0] + 2, *widths[1:]]
        self.stages = nn.ModuleList(
            nn.Conv2d(before, after, 3 if stage else 1)
            for stage, (before, after) in enumerate(zip(inputs, [*widths, LAYERS], strict=True))
        )
        for name, parameter in self.named_parameters():
            nn.init.normal_(parameter, std=spread * name.endswith("weight"))

    def forward(self, place: float, height: int, width: int) -> Tensor:
        """(LAYERS, height, width) for the view at that `place` from 0 to 1."""
        angles = pi * place * 2.0 ** torch.arange(_OCTAVES, device=next(self.parameters()).device)
        image = torch.cat([angles.sin(), angles.cos()])[None, :, None, None]
        image = leaky_relu(self.stages[0](image.expand(-1, -1, 2, 2)), 0.2)
        corners = image.new_tensor([[[-1, 1], [-1, 1]], [[-1, -1], [1, 1]]])
        image = torch.cat([image, corners[None]], 1)
        for stage in self.stages[1:-1]:
            image = leaky_relu(stage(_padded(interpolate(image, scale_factor=2.0, mode="bilinear"))), 0.2)
        return interpolate(self.stages[-1](_padded(image)), (height, width), mode="bilinear")[0]


def _padded(image: Tensor) -> Tensor:
    return pad(image, (1, 1, 1, 1), "reflect")


def depth_layers(inverse_depth: np.ndarray) -> np.ndarray:
    """Each pixel's layer, from far to near, by Ward's clustering of a sample."""
    from scipy.cluster.hierarchy import fcluster, ward

    values = inverse_depth.ravel()[:: inverse_depth.size // 2000 + 1]
    labels = fcluster(ward(values[:, None]), LAYERS, "maxclust")
    return np.digitize(inverse_depth, np.sort([values[labels == label].min() for label in np.unique(labels)])[1:])
