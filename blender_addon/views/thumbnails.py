"""Small pictures for the list. A camera's is kept in its row."""

import zlib
from functools import cache
from typing import Any

import bpy
import bpy.utils.previews
import gpu  # type: ignore[import-not-found]
import numpy as np
from mathutils import Matrix

from .cameras import Frustum, background_photo
from .items import Kind, absolute

SIDE = 128
_PIXELS, _WIDTH = "thumbnail", "thumbnail_width"


def icon(view: Any) -> int:
    """0 if there is none."""
    if view.kind == Kind.POSED:
        return int(background_photo(view.camera).image.preview_ensure().icon_id)
    if view.kind == Kind.PHOTO:
        return int((_previews().get(path := absolute(view.path)) or _upright(path)).icon_id)
    if not (packed := view.get(_PIXELS)):
        return 0
    if (key := str(zlib.crc32(packed))) not in _previews():
        _new(key, np.frombuffer(zlib.decompress(packed), np.int32).reshape(-1, view[_WIDTH]))
    return int(_previews()[key].icon_id)


def _upright(path: str) -> Any:
    """Blender's own thumbnail of the file, which ignores EXIF, turned as the photo is meant."""
    bpy.utils.expose_bundled_modules()
    import OpenImageIO  # type: ignore[import-not-found]

    orientation = (header := OpenImageIO.ImageBuf(path)).orientation
    header.geterror()  # one that nobody asks for is printed
    preview = _previews().load(path, path, "IMAGE")
    if orientation not in range(2, 9) or not all(preview.image_size):
        return preview
    preview.image_pixels.foreach_get((pixels := np.empty(preview.image_size[:][::-1], np.int32)).ravel())
    del _previews()[path]
    rows = pixels[::-1].T if orientation >= 5 else pixels[::-1]
    rows = rows[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    return _new(path, rows[::-1])


def _new(key: str, pixels: np.ndarray) -> Any:
    """From RGBA bytes as one integer each, bottom row first."""
    preview = _previews().new(key)
    preview.image_size = pixels.shape[::-1]
    preview.image_pixels.foreach_set(pixels.flatten())
    return preview


def sketch(view: Any, context: Any) -> None:
    """Draws what the row's camera sees now, as the viewport would. Without a viewport it does nothing."""
    if bpy.app.background or not context.area or context.area.type != "VIEW_3D" or view.kind != Kind.RENDER:
        return
    space, frustum = context.area.spaces.active, Frustum.of(view.camera, context.evaluated_depsgraph_get())
    width, height = (max(round(SIDE * min(share, 1)), 1) for share in (frustum.aspect, 1 / frustum.aspect))
    region = next(each for each in context.area.regions if each.type == "WINDOW")
    matrices = Matrix(frustum.world_from_camera).normalized().inverted_safe(), Matrix(frustum.clip_from_camera)
    canvas, overlays = gpu.types.GPUOffScreen(width, height), space.overlay.show_overlays
    space.overlay.show_overlays = False
    try:
        canvas.draw_view3d(context.scene, context.view_layer, space, region, *matrices, do_color_management=True)
        with canvas.bind():
            pixels = gpu.state.active_framebuffer_get().read_color(0, 0, width, height, 4, 0, "UBYTE")
    finally:
        space.overlay.show_overlays = overlays
        canvas.free()
    pixels.dimensions = width * height * 4
    keep(view, np.frombuffer(bytes(pixels), np.uint8).reshape(height, width, 4))


def keep(view: Any, rgba: np.ndarray) -> None:
    """Bytes, bottom row first."""
    view.pop(_PIXELS, None)  # Blender cuts off bytes that replace others
    view[_PIXELS], view[_WIDTH] = zlib.compress(rgba.tobytes()), rgba.shape[1]


def forget() -> None:
    bpy.utils.previews.remove(_previews())
    _previews.cache_clear()


@cache
def _previews() -> Any:
    return bpy.utils.previews.new()
