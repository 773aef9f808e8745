"""PSNR and SSIM of new views, as the 3DGS evaluators compute them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from backend.cameras.frame import SceneFrame
from backend.evaluation.protocols import Split
from backend.fit.photometric import ssim
from backend.raster.render import render
from backend.splats.gaussians import Gaussians
from backend.views.view import View

_UNSEEN = 1e-3
"""CoherentGS's limit on the opacity of a pixel that no training view saw."""


@dataclass(frozen=True)
class Pair:
    image: Tensor  # (3, H, W), rendered
    truth: Tensor  # (3, H, W)
    judged: Tensor  # (H, W) bool; the two are the same colour elsewhere

    def scores(self) -> dict[str, float]:
        error = (self.image - self.truth).square().mean(0).sum() / self.judged.sum().clamp(min=1)
        return {"psnr": -10 * error.clamp(min=1e-10).log10().item(), "ssim": ssim(self.image, self.truth).item()}


@torch.no_grad()
def seen_mask(gaussians: Gaussians, view: View, frame: SceneFrame) -> Tensor:
    """(H, W): false where the splats show nothing but guesses at what no training view saw."""
    return render(gaussians.select(~gaussians.backdrop), frame.adopt(view.camera)).alpha[0] >= _UNSEEN


@torch.no_grad()
def compare(gaussians: Gaussians, view: View, frame: SceneFrame, split: Split, seen_only: bool) -> Pair:
    rgba = torch.tensor(view.rgba, device=gaussians.positions.device).permute(2, 0, 1) / 255
    background = rgba.new_full((3, 1, 1), split.rules.background)
    image = render(gaussians, frame.adopt(view.camera)).over(background).clamp(0, 1)
    truth = rgba[:3] if split.masked else torch.lerp(background, rgba[:3], rgba[3:])
    judged = rgba[3] >= (0.5 if split.masked else 0)
    if seen_only:
        judged &= seen_mask(gaussians, view, frame)
    return Pair(torch.where(judged, image, background), torch.where(judged, truth, background), judged)
