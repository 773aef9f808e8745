"""SparseSurf's losses on the photos' frozen features."""

from dataclasses import dataclass

import torch
from torch import Tensor

from backend.fit.geometry import carry, cosine, in_frame, sample
from protocol.camera import Camera

_MAX_MISMATCH = 0.5
_SCALE_WEIGHTS = 2 / 3, 1 / 3
HIDDEN = 1.02
"""A point this many times as deep as a view's surface is behind it."""


@dataclass
class Input:
    camera: Camera
    features: list[Tensor]
    """Each (C, h, w) over the whole frame: a fine scale and a coarse one."""
    depth: Tensor
    """(1, h, w): the latest render, which says what this view cannot see."""


def distillation(rendered: Tensor, lift: Tensor, target: Tensor) -> Tensor:
    """1 - cos between the splats' features (F, ...), lifted by a fixed matrix (C, F), and the photo's (C, ...)."""
    return 1 - cosine(torch.tensordot(lift, rendered, 1), target)


def alignment(own: Input, others: list[Input], pixels: Tensor, depth: Tensor, shown: Tensor) -> Tensor:
    """1 - cos between the features at `pixels` and where their `depth` puts them in the other inputs."""
    references, total = [sample(scale, own.camera, pixels) for scale in own.features], depth.new_zeros(())
    for other in others:
        landed, there = carry(other.camera, own.camera, pixels, depth)
        surface = sample(other.depth, other.camera, landed.detach(), "nearest")[0]
        seen = shown & in_frame(other.camera, landed, there) & (there < HIDDEN * surface)
        for weight, reference, scale in zip(_SCALE_WEIGHTS, references, other.features, strict=True):
            mismatch = 1 - cosine(reference, sample(scale, other.camera, landed))
            total = total + weight * (mismatch * (seen & (mismatch < _MAX_MISMATCH))).mean()
    return total / max(len(others), 1)
