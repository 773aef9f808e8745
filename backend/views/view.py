"""A decoded image with its camera."""

from dataclasses import dataclass

from protocol.arrays import Bytes, Floats
from protocol.camera import Camera


@dataclass(frozen=True, eq=False)
class View:
    name: str
    camera: Camera
    rgba: Bytes
    """(H, W, 4), top row first. Alpha is straight, and says that nothing is there."""
    depth: Floats | None = None
    """As in `Photo`, in the camera's units. It covers the same frame as `rgba`, at any resolution."""
