"""What is known once the cameras are."""

from dataclasses import dataclass, field
from typing import TypeAlias

from protocol.arrays import Doubles
from protocol.camera import Camera

Matches: TypeAlias = dict[tuple[int, int], tuple[Doubles, Doubles]]
"""For two views, the same spots (N, 2) in each, as fractions of its width and height."""


@dataclass(frozen=True)
class Placement:
    cameras: dict[int, Camera]
    """At full size, by the place of the photo. Photos that could not be placed have none."""
    matches: Matches = field(default_factory=dict)
    """Its views are numbered in the order of `cameras`."""
    priors: dict[str, str] = field(default_factory=dict)
