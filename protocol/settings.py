"""Everything a user can choose about a job."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from .errors import FewviewError

MIN_FACES, MAX_FACES = 100, 5_000_000


class Method(StrEnum):
    AUTO = "auto"
    STEREOGS = "stereogs"
    SPARSESURF = "sparsesurf"
    D2GS = "d2gs"
    COHERENTGS = "coherentgs"
    STRATOSPLAT = "stratosplat"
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
class MeshSettings:
    faces: int | None = None
    """At most this many. None leaves it to the quality."""
    crop: list[float] | None = None
    """A box, as the top three rows of the matrix that takes the cube from -1 to 1 to it, in the cameras' frame."""
    closed: bool = False
    """Watertight, for printing or sculpting. What no view saw is then guessed."""

    def __post_init__(self) -> None:
        if self.faces is not None and not MIN_FACES <= self.faces <= MAX_FACES:
            raise FewviewError(f"The face budget must be from {MIN_FACES} to {MAX_FACES:,}, not {self.faces}.")
        if self.crop is not None:
            if len(self.crop) != 12 or not np.isfinite(self.crop).all():
                raise FewviewError("A crop box is 12 finite numbers.")
            if np.linalg.matrix_rank(np.reshape(self.crop, (3, 4))[:, :3]) < 3:
                raise FewviewError("The crop box is flat. Give it a size along each of its axes.")


@dataclass(frozen=True)
class Settings:
    method: Method = Method.AUTO
    quality: Quality = Quality.STANDARD
    device: Device = Device.AUTO
    seed: int = 0
    sh_degree: int | None = None
    """How much colour may change with the direction of view. None leaves it to the method."""
    views: int | None = None
    """The most that are used: a well-spread subset is chosen from more. None leaves it to the quality."""
    published_schedule: bool = False
    """Fit for as long as the method's authors did, whatever the quality."""
    mesh: MeshSettings = MeshSettings()
    without: list[str] = field(default_factory=list)
    """Components of the method to leave out, such as "dropout". docs/methods.md names them."""

    def __post_init__(self) -> None:
        if self.sh_degree not in (None, 0, 1, 2, 3):
            raise FewviewError(f"The SH degree must be 0, 1, 2 or 3, not {self.sh_degree}.")
        if self.views is not None and self.views < 2:
            raise FewviewError(f"Depth needs at least two views, not {self.views}.")
        if not 0 <= self.seed < 2**63:
            raise FewviewError(f"The seed must be between 0 and 2^63 - 1, not {self.seed}.")
