"""What the add-on's tests share: stepping a task, and measuring what is in the scene."""

import tempfile
import time
from pathlib import Path

import bpy
import numpy as np


def pump(addon, until=lambda: False):
    """The module's timers never fire, so this stands in for them."""
    deadline = time.monotonic() + 300
    while not until() and (pause := addon.tasks.pump()) is not None:
        assert time.monotonic() < deadline
        time.sleep(pause)


def run(steps):
    while True:
        try:
            time.sleep(next(steps) or 0)
        except StopIteration as end:
            return end.value


def results(collection=None):
    objects = (collection or bpy.context.scene.collection).all_objects
    return {each["fewview_role"]: each for each in objects if "fewview_role" in each}


def values(data, name, key="vector", width=3):
    array = np.empty((len(data.attributes[name].data), width), "f")
    data.attributes[name].data.foreach_get(key, array.ravel())
    return array


def world_positions(target):
    bpy.context.view_layer.update()
    matrix = np.array(target.matrix_world)
    return values(target.data, "position") @ matrix[:3, :3].T + matrix[:3, 3]


def gaps(target, *originals):
    """From some of its vertices to the nearest of those surfaces."""
    points, found = world_positions(target), []
    for original in originals:
        matrix = np.linalg.inv(original.matrix_world)
        local = points[:: len(points) // 500 + 1] @ matrix[:3, :3].T + matrix[:3, 3]
        found.append([np.linalg.norm(original.closest_point_on_mesh(point)[1][:] - point) for point in local])
    return np.min(found, axis=0)


def pixels_of(file):
    """RGBA from 0 to 1 as it is stored, top row first."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "image").write_bytes(file)
        image = bpy.data.images.load(str(path))
        rgba = np.array(image.pixels[:], "f").reshape(image.size[1], image.size[0], 4)[::-1]
    bpy.data.images.remove(image)
    return rgba


def save_turned(path, upright, orientation):
    """A JPEG as a camera writes it: the pixels are stored turned, and EXIF says how to undo that."""
    bpy.utils.expose_bundled_modules()
    import OpenImageIO as oiio

    mirrored = upright[:, ::-1] if orientation in (2, 4, 5, 7) else upright
    stored = oiio.ImageBuf(np.ascontiguousarray(np.rot90(mirrored, (0, 0, 2, 2, 1, 1, 3, 3)[orientation - 1])))
    stored.specmod().attribute("Orientation", orientation)
    assert stored.write(str(path))


def picture_of(camera, *targets):
    """Premultiplied RGBA of those objects alone, or of the scene as it is, under the Standard view."""
    scene = bpy.context.scene
    for each in scene.objects if targets else ():
        each.hide_render = each not in targets
    scene.camera, scene.render.film_transparent, scene.render.dither_intensity = camera, True, 0
    scene.view_settings.view_transform = "Standard"
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = str(Path(folder) / "picture.png")
        bpy.ops.render.render(write_still=True)
        rgba = pixels_of(Path(scene.render.filepath).read_bytes())
    return np.dstack([rgba[..., :3] * rgba[..., 3:], rgba[..., 3]])


def list_only(*cameras):
    bpy.context.scene.fewview.views.clear()
    for each in bpy.context.scene.objects:
        each.select_set(each in cameras)
    bpy.ops.fewview.add_cameras()


def list_photos_of(result):
    """Its cameras have their photos behind them, so a job from them needs no renders."""
    list_only(*(each for each in result.objects if each["fewview_role"] == "camera"))


def viewport():
    return next(area for area in bpy.context.window_manager.windows[0].screen.areas if area.type == "VIEW_3D")
