"""LPIPS (Zhang et al., 2018): its authors' linear layers, on torchvision's VGG-16 weights as timm publishes them."""

from collections.abc import Generator
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import conv2d, max_pool2d

from backend.failures import needs_extra
from backend.priors.weights import Model, fetch
from protocol.events import Notice

VGG = Model("timm/vgg16.tv_in1k", "safetensors")
BLOCKS = (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)
"""The places of the convolutions among VGG-16's layers."""
_SHIFT, _SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)


class Lpips:
    def __init__(self, trunk: Path, heads: Path, device: torch.device) -> None:
        from safetensors import safe_open

        with safe_open(trunk, "pt") as file:
            self._blocks = [
                [[file.get_tensor(f"features.{n}.{kind}").to(device) for kind in ("weight", "bias")] for n in block]
                for block in BLOCKS
            ]
        linear = torch.load(heads, map_location=device, weights_only=True)
        self._heads = [linear[f"lin{index}.model.1.weight"][0] for index in range(len(BLOCKS))]

    def __call__(self, a: Tensor, b: Tensor) -> float:
        """For images (3, H, W) from -1 to 1."""
        maps, total = (
            (torch.stack([a, b]) - a.new_tensor(_SHIFT)[:, None, None]) / a.new_tensor(_SCALE)[:, None, None],
            0.0,
        )
        for index, (block, head) in enumerate(zip(self._blocks, self._heads, strict=True)):
            maps = max_pool2d(maps, 2) if index else maps
            for weight, bias in block:
                maps = conv2d(maps, weight, bias, padding=1).relu_()
            first, second = maps / (maps.norm(dim=1, keepdim=True) + 1e-10)
            total += (head * (first - second).square()).sum(0).mean().item()
        return total

    def scores(self, image: Tensor, truth: Tensor) -> dict[str, float]:
        """For images from 0 to 1, which the evaluators that descend from 3DGS pass on as they are."""
        return {"lpips": self(2 * image - 1, 2 * truth - 1), "lpips_3dgs": self(image, truth)}


def find_lpips(device: torch.device) -> Generator[Notice, None, Lpips | None]:
    # The package is wanted for its weights alone: its code would download VGG from a second place.
    if not (package := find_spec("lpips")) or not package.origin:
        yield Notice(needs_extra("LPIPS is left out. It", "lpips"))
    elif folder := (yield from fetch(VGG)):
        return Lpips(folder / "model.safetensors", Path(package.origin).parent / "weights/v0.1/vgg.pth", device)
    else:
        yield Notice(f"LPIPS is left out, because it needs the weights of {VGG.repository}.")
    return None
