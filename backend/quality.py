"""How much work each quality level stands for. It is the same on every device."""

from dataclasses import dataclass

from protocol.settings import Quality


@dataclass(frozen=True)
class Effort:
    views: int
    """The most that are used, unless the job asks for another number."""
    total_pixels: int
    """Views are shrunk below `Quality.pixels` if together they exceed this."""
    picture_pixels: int
    """The most of one photo that its texture is taken from."""
    stereo_rounds: int
    splat_spacing: float
    """In pixels of each view."""
    max_splats: int
    """The spacing widens to keep the start near this."""
    steps: int
    """For three views. More views get more."""
    voxel_pixels: float
    faces: int
    texture_side: int
    """The most texels across. A texture is smaller if the photos hold no more detail."""


EFFORTS = {
    Quality.DRAFT: Effort(20, 2_500_000, 2_000_000, 2, 3.0, 150_000, 90, 2.5, 60_000, 2048),
    Quality.STANDARD: Effort(24, 6_000_000, 13_000_000, 3, 2.0, 300_000, 210, 1.6, 200_000, 4096),
    Quality.HIGH: Effort(48, 15_000_000, 52_000_000, 5, 1.5, 1_000_000, 600, 1.3, 600_000, 8192),
}
