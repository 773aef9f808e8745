"""The image loss of 3DGS: 0.8 L1 + 0.2 (1 - SSIM)."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d

from backend.fit.photometric_cpu import C1, C2, SSIM_SHARE, WINDOW, loss_and_gradient


def photometric_loss(image: Tensor, target: Tensor) -> Tensor:
    """For (C, H, W) images from 0 to 1. SSIM has an 11 pixel Gaussian window and zero padding."""
    return by_convolution(image, target) if image.is_cuda else _Fused.apply(image, target)


def by_convolution(image: Tensor, target: Tensor) -> Tensor:
    return (1 - SSIM_SHARE) * (image - target).abs().mean() + SSIM_SHARE * (1 - ssim(image, target))


def ssim(image: Tensor, target: Tensor) -> Tensor:
    moments = torch.cat([image, target, image * image + target * target, image * target])
    window = image.new_tensor(WINDOW).expand(len(moments), 1, 1, -1)
    moments = conv2d(moments, window, padding="same", groups=len(moments))
    a, b, squares, product = conv2d(moments, window.mT, padding="same", groups=len(moments)).chunk(4)
    means = a * a + b * b
    return ((2 * a * b + C1) * (2 * (product - a * b) + C2) / ((means + C1) * (squares - means + C2))).mean()


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, image: Tensor, target: Tensor) -> Tensor:
        loss, gradient = loss_and_gradient(image.detach().numpy(), target.numpy())
        ctx.gradient = torch.from_numpy(gradient)
        return torch.tensor(loss)

    @staticmethod
    def backward(ctx: Any, *d_loss: Tensor) -> tuple[Tensor, None]:
        return ctx.gradient * d_loss[0], None
