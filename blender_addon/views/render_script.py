"""Runs in a second Blender, on a copy of the user's file, so it may change what it likes. It imports nothing of ours.

Its argument is a folder with scene.blend, order.json and any unsaved paint. Each shot N leaves N.png and N.npz there.
"""

import json
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np

_EFFECTS = "use_border", "use_compositing", "use_sequencer", "use_motion_blur", "use_multiview", "use_stamp"
_NOTHING_THERE = 1e9


def main(folder: Path) -> None:
    order = json.loads((folder / "order.json").read_bytes())
    bpy.ops.wm.open_mainfile(filepath=str(folder / "scene.blend"), use_scripts=order["trusted"])
    scene = _named(bpy.data.scenes, order["scene"])
    layer = scene.view_layers[order["layer"]]
    _prepare(scene, layer, order)
    for number, name in enumerate(order["painted"]):
        _paint(_named(bpy.data.images, name), np.load(folder / f"paint {number}.npy"))
    for number, (name, frame) in enumerate(order["shots"]):
        scene.camera = camera = _named(scene.objects, name)
        camera.data.dof.use_dof = False
        scene.frame_set(frame)
        bpy.ops.render.render(scene=scene.name, layer=layer.name)
        _save(scene, folder / f"{number}.png", "IMAGE", file_format="PNG", color_depth="8", compression=15)
        found = _matrices(scene, layer) | {"thumbnail": _thumbnail(folder / f"{number}.png", order["thumbnail_side"])}
        found |= {"depth": _depth(scene, folder / "passes.exr")} if order["depth"] else {}
        np.savez(folder / f"{number}.npz", **found)  # type: ignore[arg-type]
        print("\nFewview has rendered", number + 1, flush=True)


def _named(blocks: Any, name: str) -> Any:
    return next(block for block in blocks if block.name_full == name)


def _paint(image: Any, pixels: np.ndarray) -> None:
    image.scale(pixels.shape[1], pixels.shape[0])
    image.pixels.foreach_set(pixels.ravel())
    image.pack()  # or Cycles would read the file


def _prepare(scene: Any, layer: Any, order: dict[str, Any]) -> None:
    render, view = scene.render, scene.view_settings
    (render.resolution_x, render.resolution_y), render.resolution_percentage = order["size"], 100
    for effect in _EFFECTS:  # each would make the picture differ from what a pinhole at the camera sees
        setattr(render, effect, False)
    render.film_transparent, render.dither_intensity, render.use_persistent_data = True, 0, True
    # Results are shown through the scene's view transform, so they must not have it baked in too.
    scene.display_settings.display_device = "sRGB"
    view.view_transform, view.look, view.exposure, view.gamma = "Standard", "None", 0, 1
    view.use_curve_mapping = view.use_white_balance = False
    render.image_settings.color_management = "FOLLOW_SCENE"
    if render.engine == "CYCLES" and scene.cycles.use_denoising:
        scene.cycles.samples = min(scene.cycles.samples, order["samples"])
    for each in scene.view_layers:
        each.use = each == layer
    layer.use_pass_z = order["depth"]
    scene.timeline_markers.clear()  # they would switch cameras
    for each in scene.objects:
        each.hide_render |= order["hidden_tag"] in each


def _save(scene: Any, path: Path, media_type: str, **settings: Any) -> None:
    file = scene.render.image_settings
    if bpy.app.version >= (5, 0):
        file.media_type = media_type
    for name, value in (settings | {"color_mode": "RGBA"}).items():
        setattr(file, name, value)
    next(image for image in bpy.data.images if image.type == "RENDER_RESULT").save_render(str(path), scene=scene)


def _thumbnail(path: Path, side: int) -> np.ndarray:
    image = bpy.data.images.load(str(path))
    width, height = (max(round(length * side / max(image.size)), 1) for length in image.size)
    image.scale(width, height)
    return np.round(255 * np.array(image.pixels[:])).astype(np.uint8).reshape(height, width, 4)


def _matrices(scene: Any, layer: Any) -> dict[str, np.ndarray]:
    camera, render = scene.camera, scene.render
    # Only what the viewport could show is evaluated here, and a hidden camera's place would be stale.
    camera.hide_viewport = False
    if camera.name not in scene.collection.objects:
        scene.collection.objects.link(camera)
    layer.update()
    evaluated, aspect = camera.evaluated_get(layer.depsgraph), (render.pixel_aspect_x, render.pixel_aspect_y)
    size = {"x": render.resolution_x, "y": render.resolution_y, "scale_x": aspect[0], "scale_y": aspect[1]}
    clip = evaluated.calc_matrix_camera(layer.depsgraph, **size)
    return {"clip_from_camera": np.array(clip), "world_from_camera": np.array(evaluated.matrix_world)}


def _depth(scene: Any, path: Path) -> np.ndarray:
    """Blender's own API cannot read a pass, but the library that it ships can."""
    bpy.utils.expose_bundled_modules()
    import OpenImageIO  # type: ignore[import-not-found]

    _save(scene, path, "MULTI_LAYER_IMAGE", file_format="OPEN_EXR_MULTILAYER", color_depth="32", exr_codec="NONE")
    file, part = OpenImageIO.ImageInput.open(str(path)), 0
    try:
        while file.seek_subimage(part, 0):
            for channel, name in enumerate(file.spec().channelnames):
                if name.endswith(".Depth.Z"):
                    depth = file.read_image(part, 0, channel, channel + 1, "float")[..., 0]
                    return np.where(depth < min(_NOTHING_THERE, 0.999 * scene.camera.data.clip_end), depth, 0)
            part += 1
    finally:
        file.close()
    raise RuntimeError("This render engine gives no depth. Turn off Exact Depth")


if __name__ == "__main__":
    main(Path(sys.argv[-1]))
