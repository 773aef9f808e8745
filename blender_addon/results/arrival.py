"""Puts a job's events into its collection. Each kind of result takes the stage as it first arrives."""

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import bpy
import numpy as np

from .. import images, viewports
from ..protocol.camera import Camera
from ..protocol.events import Cameras, Event, MeshResult, PlacedView, Result
from ..protocol.evidence import Evidence
from ..protocol.preview import SplatPreview
from ..protocol.scene import Cloud, Mesh, Splats
from ..protocol.settings import Quality
from ..steps import Steps, by_id, offload
from . import blocks, cameras, evidence, objects, placement, shapes, startup
from .collection import (
    SHAPE_ROLES,
    Role,
    member,
    members,
    new_member,
    new_result,
    results_in,
    root,
    scene_by_id,
    set_shown,
    show,
)


class Arrival:
    """Into an existing result, or else a new one for that `job`, in the scene with that session_uid.

    A new one can be put `aside` from other objects, and the viewports can `look` at it.
    """

    def __init__(
        self, scene: int, job: str, name: str, into: Any = None, aside: bool = False, look: bool = False
    ) -> None:
        self.job, self.name, self._aside, self._look = job, name or "Fewview", aside, look
        self._scene, self._result, self._announced = scene, into and into.session_uid, set[Role]()

    def show(self, event: Event) -> Steps[None]:
        match event:
            case Cameras():
                self._cameras(event.views)
            case Cloud():
                yield from self._shape(Role.POINTS, shapes.of_cloud, event)
            case MeshResult():
                yield from self._mesh(event.mesh)
            case SplatPreview():
                yield from self._splats(Role.PREVIEW, (yield from offload(event.unpack)))
            case Result():
                quality = event.report.settings.quality
                yield from self.show_whole(event.cloud, event.splats, event.mesh, event.evidence, quality)

    def show_whole(
        self, cloud: Cloud, splats: Splats, mesh: Mesh | None, measured: Evidence, quality: Quality
    ) -> Steps[None]:
        """Whatever was missed, undone or deleted on the way is made now, and again if that happens meanwhile.

        Points that arrived earlier may be the rough first ones.
        """
        pieces = yield from offload(evidence.pieces_of, measured)
        while True:
            result = self._collection()
            if not evidence.is_kept(result):
                yield from self._evidence(measured, pieces, quality)
            elif not ((points := member(result, Role.POINTS)) and len(points.data.vertices) == len(cloud.positions)):
                yield from self._shape(Role.POINTS, shapes.of_cloud, cloud)
            elif not member(result, Role.SPLATS):
                yield from self._splats(Role.SPLATS, splats)
            elif splats.backdrop.any() and not member(result, Role.BACKDROP):
                yield from self._splats(Role.BACKDROP, splats)
            elif mesh and not member(result, Role.MESH):
                yield from self._mesh(mesh)
            else:
                break
        self._show_alone(Role.MESH if mesh else Role.SPLATS)
        scene, central = scene_by_id(self._scene), placement.central_camera(result)
        if central and self._look and startup.is_untouched(scene, result):
            scene.camera = central
            startup.match_photo(scene, cameras.photo_size(central))
        scene.camera = scene.camera or central

    def _collection(self) -> Any:
        scene = scene_by_id(self._scene)
        result = by_id(results_in(scene), self._result) or new_result(scene, self.job, self.name)
        self._result = result.session_uid
        return result

    def _cameras(self, views: list[PlacedView]) -> None:
        result = self._collection()
        existing = members(result, Role.CAMERA)
        centres = np.array([view.camera.centre for view in views])
        spread = float(np.linalg.norm(centres - centres.mean(0), axis=1).max()) or 1.0
        for number, view in enumerate(views):
            target = existing[number] if number < len(existing) else new_member(result, Role.CAMERA, cameras.new_data())
            target.name = target.data.name = f"Photo {_stem(view.name)}"
            cameras.aim(target, view.camera, spread)
        bpy.data.batch_remove([each.data for each in existing[len(views) :]])
        root(result).empty_display_size = spread / 4

    def _evidence(self, measured: Evidence, pieces: dict[str, bytes], quality: Quality) -> Steps[None]:
        """Each step adds the first thing that is missing."""
        kept = evidence.holder(self._collection())
        keys = [evidence.picture_key(number) for number in range(len(measured.pictures))]
        if missing := [
            (key, picture) for key, picture in zip(keys, measured.pictures, strict=True) if not kept.get(key)
        ]:
            key, picture = missing[0]
            kept[key] = images.packed(_stem(picture.name), picture.suffix, picture.file)
        elif name := next((name for name in pieces if name not in kept), None):
            kept[name] = pieces[name]
        else:
            self._cameras([PlacedView(picture.name, picture.camera) for picture in measured.pictures])
            targets = members(result := self._collection(), Role.CAMERA)
            for target, picture, key in zip(targets, measured.pictures, keys, strict=True):
                cameras.show_photo(target, picture.camera, kept[key])
            evidence.seal(result, len(keys), len(pieces), quality)
        yield None

    def _splats(self, role: Role, splats: Splats) -> Steps[None]:
        yield from self._shape(role, shapes.of_splats, splats, role == Role.BACKDROP, blocks.NATIVE_SPLATS)

    def _mesh(self, mesh: Mesh) -> Steps[None]:
        yield from self._shape(Role.MESH, shapes.of_mesh, mesh)
        self._next_photo(mesh.next_camera)

    def _next_photo(self, camera: Camera | None) -> None:
        result = self._collection()
        target = member(result, Role.NEXT_PHOTO)
        if camera and not target:
            target = new_member(result, Role.NEXT_PHOTO, cameras.new_data())
            target.show_name = True
            show(target, False)
        if camera:
            cameras.aim(target, camera, 4 * root(result).empty_display_size)
        elif target:
            bpy.data.cameras.remove(target.data)

    def _shape(self, role: Role, make: Callable[..., shapes.Shape], *arguments: Any) -> Steps[None]:
        shape = yield from offload(make, *arguments)
        data = yield from blocks.build(role.title(), shape)
        result = self._collection()
        if role == Role.MESH:
            objects.dress_mesh(data, shape)
        elif not members(result, *SHAPE_ROLES):
            self._settle(result, shape)
        target = objects.place(result, role, data, shape.origin)
        if role == Role.POINTS and member(result, Role.PREVIEW):  # on a slow link or when picked up, they come late
            show(target, False)
        elif role not in self._announced and role != Role.BACKDROP and not evidence.is_kept(result):
            self._show_alone(role)
        elif role == Role.MESH and target.visible_get():
            viewports.show_colours(textured=bool(shape.jpeg))
        self._announced.add(role)
        yield 0.0  # Blender now has much to evaluate and draw

    def _settle(self, result: Any, shape: shapes.Shape) -> None:
        """With its first shape, a result gets its place."""
        scene = scene_by_id(self._scene)
        if not self._aside:
            placement.centre_root(result, shape)
        if self._look and startup.is_untouched(scene, result):
            startup.make_way(scene, result)
        elif self._aside:
            placement.step_aside(result, scene)
        if self._look:
            placement.look_at(result, shape)

    def _show_alone(self, role: Role) -> None:
        result = self._collection()
        for each in members(result, *SHAPE_ROLES):
            if each.mode == "OBJECT":
                show(each, False)
        viewports.show_colours(textured=False)
        set_shown(result, True, role)


def _stem(name: str) -> str:
    """A file's name loses its suffix, but "Camera.001" keeps its number."""
    return re.sub(r"\.[A-Za-z]\w*$", "", PurePath(name).name)
