"""Saves the example as a posed data set."""

from pathlib import Path

from PIL import Image

from backend.demo.scene import orbit_camera, trace
from backend.files.records import write_transforms
from backend.files.staging import replacing
from backend.kernels.threads import each
from protocol.errors import FewviewError
from protocol.events import PlacedView

_ANGLES = (-42, 28), (-14, 38), (14, 27), (42, 36)


def write_example(folder: Path) -> None:
    views = [PlacedView(f"demo_{n}.png", orbit_camera(*angles, 640, 480)) for n, angles in enumerate(_ANGLES, 1)]
    if (folder / "transforms.json").exists() and not (folder / views[0].name).exists():
        raise FewviewError(f"{folder} holds another data set, which would be replaced. Choose another --out.")
    images = each(lambda view: Image.fromarray(trace(view.camera)[0]), views)
    with replacing(folder, []) as staging:
        for view, image in zip(views, images, strict=True):
            image.save(staging / view.name, compress_level=1)
        write_transforms(staging / "transforms.json", views)
