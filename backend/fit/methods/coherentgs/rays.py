"""The representation: each pixel's splat stays on its ray, and decoders give its depth and opacity."""

from dataclasses import dataclass, replace
from math import log

import numpy as np
import torch
from torch import Tensor

from backend.depth.maps import DepthMap
from backend.fit.geometry import rays, sample
from backend.fit.methods.coherentgs.decoder import Decoder, depth_layers
from backend.fit.methods.coherentgs.flow import Matches
from backend.fit.part import Drawn, Part, Step
from backend.splats.discs import discs
from backend.splats.gaussians import Gaussians
from backend.splats.start import joined, plausible

SIGMA = 0.6
"""A splat's size in the pixels of its own view."""
_DEPTH_REACH, _OPACITY_REACH = 50.0, 100.0
_FLOW_WEIGHT = 0.01


class Sheet:
    """One view's pixels."""

    def __init__(self, own: DepthMap, maps: list[DepthMap], opacity: float, device: torch.device) -> None:
        rows, columns = np.nonzero(own.solid)
        kept = plausible(own, maps, rows, columns)
        rows, columns = rows[kept], columns[kept]
        self.camera = camera = own.view.camera
        self.start = discs(own, rows, columns, SIGMA, log(opacity / (1 - opacity)), backdrop=False)
        self.start.log_scales[:] = self.start.log_scales[:, 1:2].clone()
        self.depth = 1 / torch.tensor(own.planes[0], device=device)
        self.layers = torch.tensor(depth_layers(own.planes[0]), device=device)
        self.pixels = torch.tensor(rows * camera.width + columns, device=device)
        self.centre = self.depth.new_tensor(camera.centre)
        self.rays = (self.start.positions.to(device) - self.centre) / self.of_splats(self.depth)[:, None]

    def of_splats(self, image: Tensor) -> Tensor:
        return image.flatten().index_select(0, self.pixels)

    def decode(self, decoder: Decoder | None, place: float) -> Tensor:
        """(H, W) from -1 to 1: each pixel takes its own layer's channel."""
        if decoder is None:
            return torch.zeros_like(self.depth)
        return decoder(place, *self.depth.shape).gather(0, self.layers[None])[0].tanh()


@dataclass(frozen=True)
class Tuning:
    decoders: tuple[Decoder | None, Decoder | None]
    """For depth and for opacity."""
    rises: tuple[int, int]
    """The steps in which each one's rate climbs to its peak."""
    peaks: tuple[float, float]
    sized_until: int
    """Until this step, sizes follow from depths. After it they are fitted."""
    sized_every: int
    unit: float
    """The length that the published constants assume."""


class OnRays(Part):
    """Shapes the first rows of the splats. Any after those of `start` are ordinary."""

    def __init__(self, sheets: list[Sheet], matches: list[Matches], tuning: Tuning, device: torch.device) -> None:
        self.sheets, self._tuning, self.start = sheets, tuning, joined(sheet.start for sheet in sheets)
        self._fixed, self._depths = self.start.to(device), [sheet.depth for sheet in sheets]
        self._matches = [(pair, torch.tensor(pair.pixels, device=device)) for pair in matches]
        groups = [{"params": list(decoder.to(device).parameters()) if decoder else []} for decoder in tuning.decoders]
        self._optimiser = torch.optim.AdamW(groups)

    def shape(self, gaussians: Gaussians, number: int) -> Gaussians:
        (for_depth, for_opacity), self._depths, positions, changes = self._tuning.decoders, [], [], []
        for index, sheet in enumerate(self.sheets):
            place = index / (len(self.sheets) - 1)
            depth = sheet.depth + _DEPTH_REACH * self._tuning.unit * sheet.decode(for_depth, place)
            self._depths.append(depth := torch.maximum(depth, 0.1 * sheet.depth))
            positions.append(torch.addcmul(sheet.centre, sheet.rays, sheet.of_splats(depth)[:, None]))
            changes.append(sheet.of_splats(_OPACITY_REACH * sheet.decode(for_opacity, place)))
        count, logits = len(self._fixed), self._fixed.opacity_logits + torch.cat(changes)
        return replace(
            gaussians,
            positions=torch.cat([*positions, gaussians.positions[count:]]),
            opacity_logits=torch.cat([logits, gaussians.opacity_logits[count:]]),
            rgb=torch.cat([self._fixed.rgb, gaussians.rgb[count:]]),
        )

    def loss(self, drawn: Drawn, step: Step) -> Tensor:
        """The flow loss: L1 between the world points of this view's matches, as a mean over all of its pixels."""
        total = drawn.alpha.new_zeros(())
        for pair, pixels in self._matches:
            if pair.views[0] == step.view:
                first, second = (self._points(view, at) for view, at in zip(pair.views, pixels, strict=True))
                total = total + pair.share * (first - second).abs().mean()
        return _FLOW_WEIGHT * total / self._tuning.unit

    def _points(self, view: int, pixels: Tensor) -> Tensor:
        sheet = self.sheets[view]
        local = rays(sheet.camera, pixels) * sample(self._depths[view][None], sheet.camera, pixels)
        return local.T @ local.new_tensor(sheet.camera.rotation.T) + sheet.centre

    def after_update(self, step: Step) -> None:
        tuning = self._tuning
        for group, rise, peak in zip(self._optimiser.param_groups, tuning.rises, tuning.peaks, strict=True):
            group["lr"] = cyclic_rate(step.number, rise, peak)
        self._optimiser.step()
        self._optimiser.zero_grad()
        if step.number <= tuning.sized_until and step.number % tuning.sized_every == 0:
            pairs = zip(self.sheets, self._depths, strict=True)
            sizes = torch.cat([SIGMA * sheet.of_splats(depth) / sheet.camera.fy for sheet, depth in pairs])
            step.optimiser.gaussians.log_scales[: len(sizes)] = sizes.log()[:, None]


def cyclic_rate(number: int, rise: int, peak: float, base: float = 1e-6) -> float:
    """A triangle wave whose height halves with each cycle."""
    cycle, within = divmod(number, 2 * rise)
    return base + (peak - base) * (1 - abs(within / rise - 1)) / 2**cycle
