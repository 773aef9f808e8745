"""The tensors that the fit changes."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from backend.cameras.frame import SceneFrame
from protocol.scene import SH_DC, Splats


@dataclass
class Gaussians:
    """N splats in the normalised scene frame. Every field has one row for each."""

    positions: Tensor  # (N, 3)
    quats_wxyz: Tensor  # (N, 4), of any length
    log_scales: Tensor  # (N, 3)
    opacity_logits: Tensor  # (N,)
    rgb: Tensor  # (N, 3), sRGB, the mean over all directions
    sh_rest: Tensor  # (N, K - 1, 3)
    backdrop: Tensor  # (N,) bool
    features: Tensor = field(default_factory=lambda: torch.empty(0))  # (N, F), for the fit's own use; none by default

    def __post_init__(self) -> None:
        if self.features.ndim == 1 and not len(self.features):
            self.features = self.positions.new_zeros((*self.positions.shape[:1], 0))

    def __len__(self) -> int:
        return len(self.positions)

    def to(self, device: torch.device) -> "Gaussians":
        return self.map(lambda tensor: tensor.to(device))

    def map(self, change: Callable[[Tensor], Tensor]) -> "Gaussians":
        return Gaussians(**{name: change(tensor) for name, tensor in vars(self).items()})

    def select(self, rows: Tensor | slice) -> "Gaussians":
        """Those rows, cut off from autograd."""
        return self.map(lambda tensor: tensor.detach()[rows])

    def joined(self, other: "Gaussians") -> "Gaussians":
        return Gaussians(**{name: torch.cat([tensor, getattr(other, name)]) for name, tensor in vars(self).items()})

    def rotate(self, local: Tensor) -> Tensor:
        """One vector (N, 3) for each splat, from its own axes into the world's."""
        w, xyz = normalize(self.quats_wxyz, dim=1).split([1, 3], dim=1)
        return local + 2 * torch.linalg.cross(xyz, torch.linalg.cross(xyz, local) + w * local)

    def shortest_axes(self) -> Tensor:
        return self.rotate(one_hot(self.log_scales.argmin(1), 3).to(self.positions.dtype))

    def export(self, frame: SceneFrame) -> Splats:
        """A copy in the caller's frame and units."""
        own = self.map(lambda tensor: tensor.detach().cpu())
        return Splats(
            origin=frame.origin,
            positions=(own.positions * frame.unit).numpy(),
            log_scales=(own.log_scales.clamp(min=-30) + torch.tensor(frame.unit).log()).numpy(),
            quats_wxyz=normalize(own.quats_wxyz, dim=1).numpy(),
            opacity_logits=own.opacity_logits.clamp(-15, 15).numpy(),
            sh=torch.cat([(own.rgb[:, None] - 0.5) / SH_DC, own.sh_rest], 1).numpy(),
            backdrop=own.backdrop.clone().numpy(),
        )
