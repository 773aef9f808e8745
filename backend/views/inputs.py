"""Decides what the paths on a command line are, and reads them."""

from pathlib import Path

from backend.views.transforms import read_transforms
from protocol.errors import FewviewError
from protocol.scene import Photo

_CAMERA_FILES = ("transforms_train.json", "transforms.json")


def camera_file(path: Path) -> Path | None:
    candidates = path, *(path / name for name in _CAMERA_FILES)
    return next((each for each in candidates if each.suffix.lower() == ".json" and each.is_file()), None)


def read_inputs(paths: list[Path]) -> list[Photo]:
    """The views of one posed set."""
    for path in paths:
        if not path.exists():
            raise FewviewError(f"{path} does not exist.")
    if len(paths) == 1 and (cameras := camera_file(paths[0])):
        return read_transforms(cameras)
    raise FewviewError(
        f"No cameras were found in {', '.join(map(str, paths))}. "
        f"Give one folder that holds {' or '.join(_CAMERA_FILES)}, or that file itself."
    )
