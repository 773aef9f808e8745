"""Puts a job's events into its collection. Each kind of result takes the stage as it first arrives."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from .. import images, viewports
from ..protocol.camera import Camera
from ..protocol.errors import FewviewError
from ..protocol.events import Cameras, Event, MeshResult, PlacedView, Result
from ..protocol.evidence import Evidence
from ..protocol.preview import SplatPreview
from ..protocol.scene import Cloud, Mesh, Splats
from ..steps import Steps, by_id, offload
from . import blocks, cameras, crop, evidence, looks, placement, shapes
from .collection import (
    ROLE,
    SHAPE_ROLES,
    TEXTURED,
    Role,
    member,
    members,
    new_member,
    new_result,
    results_in,
    root,
    set_shown,
    show,
)

_ORIGIN, _CHECKSUM = "fewview_origin", "fewview_checksum"


class Arrival:
    """`into` is an existing result. A new one can be moved `aside` from other objects, and the viewports can `look`."""

    def __init__(
        self, context: Any, into: Any = None, name: str = "Fewview", aside: bool = False, look: bool = False
    ) -> None:
        self._scene, self._result = context.scene.session_uid, into and into.session_uid
        self._is_new, self._name, self._aside, self._look = into is None, name, aside, look
        self._announced = set[Role]()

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
                yield from self.show_whole(event.cloud, event.splats, event.mesh, event.evidence)

    def show_whole(self, cloud: Cloud, splats: Splats, mesh: Mesh | None, measured: Evidence) -> Steps[None]:
        """Whatever was missed, undone or deleted on the way is made now, and again if that happens meanwhile.

        Points that arrived earlier may be the rough first ones.
        """
        pieces = yield from offload(evidence.pieces_of, measured)
        while True:
            result = self._collection()
            if not evidence.is_kept(result):
                yield from self._evidence(measured, pieces)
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
        if not (scene := self._find_scene()).camera:
            scene.camera = member(result, Role.CAMERA)

    def _find_scene(self) -> Any:
        if not (scene := by_id(bpy.data.scenes, self._scene)):
            raise FewviewError("The job's scene was deleted.")
        return scene

    def _collection(self) -> Any:
        result = by_id(results_in(scene := self._find_scene()), self._result) or new_result(scene, self._name)
        self._result = result.session_uid
        return result

    def _cameras(self, views: list[PlacedView]) -> None:
        result = self._collection()
        existing = members(result, Role.CAMERA)
        centres = np.array([view.camera.centre for view in views])
        spread = float(np.linalg.norm(centres - centres.mean(0), axis=1).max()) or 1.0
        for number, view in enumerate(views):
            target = existing[number] if number < len(existing) else new_member(result, Role.CAMERA, cameras.new_data())
            target.name = target.data.name = f"Photo {PurePath(view.name).stem}"
            cameras.aim(target, view.camera, spread)
        bpy.data.batch_remove([each.data for each in existing[len(views) :]])
        root(result).empty_display_size = spread / 4

    def _evidence(self, measured: Evidence, pieces: dict[str, bytes]) -> Steps[None]:
        """Each step adds the first thing that is missing."""
        kept = evidence.holder(self._collection())
        keys = [evidence.picture_key(number) for number in range(len(measured.pictures))]
        if missing := [
            (key, picture) for key, picture in zip(keys, measured.pictures, strict=True) if not kept.get(key)
        ]:
            key, picture = missing[0]
            kept[key] = images.packed(PurePath(picture.name).stem, picture.suffix, picture.file)
        elif name := next((name for name in pieces if name not in kept), None):
            kept[name] = pieces[name]
        else:
            self._cameras([PlacedView(picture.name, picture.camera) for picture in measured.pictures])
            targets = members(result := self._collection(), Role.CAMERA)
            for target, picture, key in zip(targets, measured.pictures, keys, strict=True):
                cameras.show_photo(target, picture.camera, kept[key])
            evidence.seal(result, len(keys), len(pieces))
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
            data[_CHECKSUM] = shapes.checksum(shape.positions, len(data.loops))
            if shape.jpeg:
                data[TEXTURED] = True
            image = shape.jpeg and images.packed("Fewview Texture", ".jpg", shape.jpeg)
            data.materials.append(looks.texture_material(image) if image else looks.colour_material())
        if self._is_new and not members(result, *SHAPE_ROLES):
            placement.centre_root(result, shape)
            if self._aside:
                placement.step_aside(result, self._find_scene(), shape)
            if self._look:
                placement.look_at(result)
        _place(result, role, data, shape.origin)
        if role not in self._announced and role != Role.BACKDROP and not evidence.is_kept(result):
            self._show_alone(role)
        elif role == Role.MESH and member(result, role).visible_get():
            viewports.show_colours(textured=bool(shape.jpeg))
        self._announced.add(role)
        yield 0.0  # Blender now has much to evaluate and draw

    def _show_alone(self, role: Role) -> None:
        result = self._collection()
        for each in members(result, *SHAPE_ROLES):
            if each.mode == "OBJECT":
                show(each, False)
        viewports.show_colours(textured=False)
        set_shown(result, True, role)


def _place(result: Any, role: Role, data: Any, origin: np.ndarray) -> None:
    """Gives the role's object new data, so that its modifiers and its place stay. It is made if need be."""
    target = member(result, role, Role.PREVIEW) if role == Role.SPLATS else member(result, role)
    if target and _is_edited(target):
        target[ROLE], target.name = "edited", f"{target.name} (edited)"
        if target.mode == "OBJECT":
            show(target, False)
        target = None
    if target:
        old, target.data = target.data, data
        blocks.discard(old)
        if target[ROLE] != role:
            target[ROLE], target.name = role.value, role.title()
    else:
        target = new_member(result, role, data)
        target[_ORIGIN] = 0.0, 0.0, 0.0
        if role != Role.MESH and target.type == "MESH":
            solids = looks.point_solids() if role == Role.POINTS else looks.splat_solids()
            target.modifiers.new(solids.name, "NODES").node_group = solids
        crop.share(result, target)
        if role == Role.BACKDROP:
            show(target, False)
    target.matrix_basis = target.matrix_basis @ Matrix.Translation(Vector(origin - target[_ORIGIN][:]))
    target[_ORIGIN], data.name = origin.tolist(), role.title()


def _is_edited(target: Any) -> bool:
    """Such an object is the user's now."""
    if target.mode != "OBJECT":
        return True
    if target[ROLE] != Role.MESH:
        return False
    data = target.data
    painted = any(image.is_dirty for image in _textures(data))
    return painted or data.get(_CHECKSUM) != shapes.checksum(blocks.read(data, "position"), len(data.loops))


def _textures(data: Any) -> list[Any]:
    trees = [material.node_tree for material in data.materials if material and material.node_tree]
    return [node.image for tree in trees for node in tree.nodes if node.type == "TEX_IMAGE" and node.image]
