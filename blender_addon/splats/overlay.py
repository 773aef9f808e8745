"""Shows splats that are stored as vertices, as they are before Blender 5.3, in every 3D view.

The last splats that reached the GPU stay on show while newer ones are on their way, and so does the last drawing order.
"""

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from .. import viewports
from ..results import blocks, crop, looks
from ..results.collection import ROLE, SPLAT_ROLES
from ..steps import WAIT, Steps, by_id, in_thread, offload, take_turn
from . import attributes, shader

_READ_AT_ONCE = 200_000
"""So few splats are read in one step, or where drawing is slow, each preview would be gone before it was read."""
_SAME_DIRECTION = np.cos(np.radians(2))


@dataclass
class _Order:
    texture: Any
    forward: np.ndarray
    coming: Future[np.ndarray] | None = None


@dataclass
class _Loaded:
    positions: np.ndarray
    tables: shader.Tables
    textures: dict[str, Any]
    first: _Order
    orders: dict[int, _Order] = field(default_factory=dict)
    """For each region that has shown them."""

    def order_for(self, region: int, forward: np.ndarray) -> _Order:
        order = self.orders.setdefault(region, _Order(self.first.texture, self.first.forward))
        if order.coming and order.coming.done():
            order.texture, order.coming = shader.upload(order.coming.result()), None
        if not order.coming and order.forward @ forward < _SAME_DIRECTION:
            order.forward, order.coming = forward, in_thread(shader.back_to_front, self.positions, forward)
        return order


@dataclass
class _Entry:
    source: int | None = None
    """The mesh that is loaded or being loaded. None if it has changed since."""
    loaded: _Loaded | None = None
    loading: Steps[None] | None = None


_entries: dict[int, _Entry] = {}
_handle: Any = None


def start() -> None:
    global _handle
    if not bpy.app.background:
        _handle = bpy.types.SpaceView3D.draw_handler_add(_on_draw, (), "WINDOW", "POST_VIEW")


def stop() -> None:
    global _handle
    if _handle:
        bpy.types.SpaceView3D.draw_handler_remove(_handle, "WINDOW")
    if bpy.app.timers.is_registered(viewports.redraw):
        bpy.app.timers.unregister(viewports.redraw)
    _handle = None
    forget()
    shader.release()


def forget() -> None:
    _entries.clear()


@bpy.app.handlers.persistent
def after_update(scene: Any, depsgraph: Any) -> None:
    if _entries:
        changed = {update.id.original.session_uid for update in depsgraph.updates if update.is_updated_geometry}
        for entry in _entries.values():
            entry.source = None if entry.source in changed else entry.source


@bpy.app.handlers.persistent
def after_undo(*_: Any) -> None:
    for entry in _entries.values():
        entry.source = None


def draw(view_from_world: np.ndarray, clip_from_view: np.ndarray, space: Any = None, region: int = 0) -> bool:
    """Returns whether more is on its way."""
    targets = [each for each in bpy.data.objects if each.get(ROLE) in SPLAT_ROLES] if looks.has_splat_solids() else []
    for gone in _entries.keys() - {each.session_uid for each in targets}:
        del _entries[gone]
    busy = False
    for target in sorted(targets, key=lambda each: SPLAT_ROLES.index(each[ROLE])):
        if target.type == "MESH" and target.visible_get(viewport=space):
            view_from_object = view_from_world @ np.array(target.matrix_world)
            busy |= _draw_one(target, view_from_object, clip_from_view, region)
    return busy


def _on_draw() -> None:
    context = bpy.context
    matrices = np.array(context.region_data.view_matrix), np.array(context.region_data.window_matrix)
    busy = draw(*matrices, context.space_data, context.region.as_pointer())
    if busy and not bpy.app.timers.is_registered(viewports.redraw):
        bpy.app.timers.register(viewports.redraw, first_interval=WAIT)


def _draw_one(target: Any, view_from_object: np.ndarray, clip_from_view: np.ndarray, region: int) -> bool:
    entry = _entries.setdefault(target.session_uid, _Entry())
    forward = -view_from_object[2, :3] / (np.linalg.norm(view_from_object[2, :3]) or 1)
    if not forward.any():  # scaled to nothing
        return False
    if not entry.loading and entry.source != target.data.session_uid and target.mode == "OBJECT":
        entry.source = target.data.session_uid
        entry.loading = _load(entry, forward)
    if entry.loading:
        try:
            take_turn(entry.loading)
        except StopIteration:
            entry.loading = None
    sorting = False
    if loaded := entry.loaded:
        order, box = loaded.order_for(region, forward), crop.box_from_object(target)
        shader.draw(loaded.tables, loaded.textures, order.texture, view_from_object, clip_from_view, box)
        sorting = order.coming is not None
    return sorting or bool(entry.loading) or (entry.source != target.data.session_uid and target.mode == "OBJECT")


def _load(entry: _Entry, forward: np.ndarray) -> Steps[None]:
    """Gives up if the mesh changes while it is read."""
    columns: list[np.ndarray] = []
    for name in attributes.NAMES:
        if not (data := by_id(bpy.data.meshes, entry.source)):
            return
        if name not in data.attributes or not data.vertices:  # even asking makes Blender copy the attribute
            break
        columns.append(blocks.read(data, name))
        if len(columns[0]) > _READ_AT_ONCE:
            yield None
    if not (stored := attributes.Stored.of(columns)) or len({len(column) for column in columns}) > 1:
        entry.loaded = None
        return
    tables, order = yield from offload(_prepare, stored, forward)
    textures = {}
    while tables.texels:
        name, texels = tables.texels.popitem()
        textures[name] = shader.upload(texels)
        yield None
    entry.loaded = _Loaded(stored.positions, tables, textures, _Order(shader.upload(order), forward))


def _prepare(stored: attributes.Stored, forward: np.ndarray) -> tuple[shader.Tables, np.ndarray]:
    return shader.Tables.of(stored), shader.back_to_front(stored.positions, forward)
