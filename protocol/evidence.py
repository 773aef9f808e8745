"""What a job measured: all that is needed to mesh it again. Result folders and .blend files store it encoded."""

from dataclasses import dataclass

from .camera import Camera

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Picture:
    """A photo as an ideal camera would have taken it: undistorted, in sRGB, and as bright as the others."""

    name: str
    camera: Camera
    """A pinhole of exactly the image's size, in the caller's frame."""
    file: bytes
    """JPEG, or PNG if it has alpha. Its pixels are meant as stored, whatever its metadata says."""

    @property
    def suffix(self) -> str:
        return ".png" if self.file.startswith(b"\x89PNG") else ".jpg"


@dataclass(frozen=True, eq=False)
class Evidence:
    pictures: list[Picture]
    """One for each placed view, in their order."""
    depths: list[bytes]
    """For each picture, a depth map that only the backend reads."""
    format: int = FORMAT
