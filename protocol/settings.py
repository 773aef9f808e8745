"""Everything a user can choose about a job."""

from dataclasses import dataclass
from enum import StrEnum

from .errors import FewviewError


class Method(StrEnum):
    AUTO = "auto"
    PLAIN = "3dgs"


class Quality(StrEnum):
    DRAFT = "draft"
    STANDARD = "standard"
    HIGH = "high"

    @property
    def pixels(self) -> int:
        """The most that is used of one view, and so the most worth rendering or sending."""
        return {Quality.DRAFT: 200_000, Quality.STANDARD: 500_000, Quality.HIGH: 1_500_000}[self]


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


@dataclass(frozen=True)
class Settings:
    method: Method = Method.AUTO
    quality: Quality = Quality.STANDARD
    device: Device = Device.AUTO
    seed: int = 0
    sh_degree: int | None = None
    """How much colour may change with the direction of view. None leaves it to the method."""

    def __post_init__(self) -> None:
        if self.sh_degree not in (None, 0, 1, 2, 3):
            raise FewviewError(f"The SH degree must be 0, 1, 2 or 3, not {self.sh_degree}.")
        if not 0 <= self.seed < 2**63:
            raise FewviewError(f"The seed must be between 0 and 2^63 - 1, not {self.seed}.")
