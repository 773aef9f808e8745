"""Results with known contents, which arrive without a backend."""

from pathlib import Path

import bpy
import numpy as np

from tests.blender import stage
from tests.blender.steps import run


def splats(addon, count=40, bands=16, **changes):
    random = np.random.default_rng(0)
    quats = random.normal(size=(count, 4))
    columns = {
        "positions": random.uniform(-1, 1, (count, 3)),
        "log_scales": np.log(random.uniform(0.04, 0.25, (count, 3))),
        "quats_wxyz": quats / np.linalg.norm(quats, axis=1, keepdims=True),
        "opacity_logits": random.uniform(0, 3, count),
        "sh": random.uniform(-0.25, 0.25, (count, bands, 3)),
    }
    columns = {name: np.asarray(array, "f") for name, array in (columns | changes).items()}
    return addon.protocol.scene.Splats(np.array(stage.PLACE, "d"), **columns, backdrop=np.zeros(count, bool))


def cloud(addon, positions, grey=128):
    positions = np.asarray(positions, "f")
    return addon.protocol.scene.Cloud(
        np.array(stage.PLACE, "d"), positions, positions, np.full(positions.shape, grey, "u1")
    )


def grey_jpeg():
    image, path = bpy.data.images.new("grey", 8, 8), Path(bpy.app.tempdir) / "grey.jpg"
    image.pixels, image.file_format = [128 / 255, 128 / 255, 128 / 255, 1] * 64, "JPEG"
    image.save(filepath=str(path), quality=100)
    return path.read_bytes()


def arrival(addon):
    return addon.results.arrival.Arrival(bpy.context.scene.session_uid, "0" * 16, "Made up")


def arrive(addon, splats, points=None, mesh=None):
    """Returns the collection."""
    camera, types = addon.protocol.camera.Camera(8, 8, 8, 8, 4, 4, np.eye(4)), addon.protocol.evidence
    evidence = types.Evidence([types.Picture("grey.jpg", camera, grey_jpeg())], [b""])
    points, quality = points or cloud(addon, splats.positions), addon.protocol.settings.Quality.DRAFT
    run(arrival(addon).show_whole(points, splats, mesh, evidence, quality))
    return bpy.context.scene.fewview.result
