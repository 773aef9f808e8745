"""One collection for each job. Its objects are found by their tags, so undo, renaming and deleting do no harm."""

import uuid
from enum import StrEnum
from typing import Any

import bpy
import numpy as np

from . import geometry, looks
from .protocol.scene import Cloud, Mesh, Splats

JOB, ROLE, FORMAT = "fewview_job", "fewview_role", "fewview_format"


class Role(StrEnum):
    POINTS = "points"
    MESH = "mesh"
    PREVIEW = "preview"
    SPLATS = "splats"
    BACKDROP = "backdrop"


class Results:
    def __init__(self) -> None:
        self._job = uuid.uuid4().hex

    def show_cloud(self, scene: Any, cloud: Cloud) -> None:
        self._place(scene, Role.POINTS, geometry.cloud_data(cloud), cloud.origin, looks.solids())

    def show_mesh(self, scene: Any, mesh: Mesh) -> None:
        data = geometry.mesh_data(mesh)
        data.materials.append(looks.photo_material())
        self._place(scene, Role.MESH, data, mesh.origin)

    def show_preview(self, scene: Any, splats: Splats) -> None:
        """Under its own name, so that it is never taken for the result."""
        self._place_splats(scene, Role.PREVIEW, splats, ~splats.backdrop)

    def show_splats(self, scene: Any, splats: Splats) -> None:
        if preview := self.find(scene, Role.PREVIEW):
            preview[ROLE], preview.name = Role.SPLATS.value, Role.SPLATS.title()
        self._place_splats(scene, Role.SPLATS, splats, ~splats.backdrop)
        if splats.backdrop.any():
            backdrop = self._place_splats(scene, Role.BACKDROP, splats, splats.backdrop)
            backdrop.hide_viewport = backdrop.hide_render = not scene.fewview.show_backdrop

    def find(self, scene: Any, role: Role) -> Any:
        return next((each for each in scene.objects if each.get(JOB) == self._job and each.get(ROLE) == role), None)

    def _place_splats(self, scene: Any, role: Role, splats: Splats, chosen: np.ndarray) -> Any:
        nodes = None if geometry.NATIVE_SPLATS else looks.solids()
        return self._place(scene, role, geometry.splat_data(splats, np.flatnonzero(chosen)), splats.origin, nodes)

    def _place(self, scene: Any, role: Role, data: Any, origin: np.ndarray, nodes: Any = None) -> Any:
        """Gives the role's object new data, and makes the object if need be."""
        placed = self.find(scene, role)
        if placed and placed.mode == "OBJECT":
            old, placed.data, placed.location = placed.data, data, origin
            if not old.users:
                (bpy.data.meshes if isinstance(old, bpy.types.Mesh) else bpy.data.pointclouds).remove(old)
            return placed
        if placed:  # being edited, so it is the user's now
            del placed[JOB]
        placed = bpy.data.objects.new(role.title(), data)
        placed[JOB], placed[ROLE], placed.location = self._job, role.value, origin
        if nodes:
            placed.modifiers.new("Fewview", "NODES").node_group = nodes
        self._collection(scene).objects.link(placed)
        return placed

    def _collection(self, scene: Any) -> Any:
        for collection in scene.collection.children_recursive:
            if collection.get(JOB) == self._job:
                return collection
        collection = bpy.data.collections.new("Fewview")
        collection[JOB], collection[FORMAT] = self._job, 1
        scene.collection.children.link(collection)
        return collection
