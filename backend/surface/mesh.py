"""One clean surface from the depth maps."""

import numpy as np

from backend.depth.maps import DepthMap
from backend.kernels.threads import each
from backend.surface.close import close
from backend.surface.contour import contour
from backend.surface.crop import Box
from backend.surface.mend import fill_holes, mend, without_crumbs, without_skirts
from backend.surface.simplify import simplify
from backend.surface.topology import Surface, lengths, uncrowded, unit, unpinched
from backend.surface.volume import fuse, no_surface
from protocol.arrays import Bools, Floats

MAX_BLOCKS = 40_000
"""Bounds the volume at about 300 MB, whatever the scene."""
_MIN_FACING = 0.05


def build_surface(maps: list[DepthMap], voxel_pixels: float, faces: int, box: Box | None, closed: bool) -> Surface:
    """In the scene frame. The work is done on the volume's grid, where detail and noise are alike everywhere."""
    volume = fuse(maps, voxel_pixels, MAX_BLOCKS, box)
    space, surface = volume.space, uncrowded(contour(volume))

    def in_scene(shape: Surface) -> Surface:
        return Surface(space.to_scene(shape.positions), shape.faces)

    def on_grid(shape: Surface) -> Surface:
        return Surface(space.to_grid(shape.positions), shape.faces)

    surface = without_skirts(surface, _facing_a_view(in_scene(surface), maps))
    surface = mend(surface, lambda cells: _seen_through(space.to_scene(cells), maps))
    if box:
        surface = on_grid(unpinched(box.cut(in_scene(surface))))
    if not len(surface.faces):
        raise no_surface(box)
    if closed:
        surface = on_grid(close(in_scene(surface), box, space.voxel))
        surface = fill_holes(without_crumbs(unpinched(uncrowded(surface)), len(surface.faces) / 100), None)
    return in_scene(_within(surface, faces))


def _within(surface: Surface, budget: int) -> Surface:
    """Small pieces go first if there are too many for the budget."""
    surface = simplify(without_crumbs(surface, 6 * len(surface.faces) / budget), budget)
    if len(surface.faces) > budget:  # each handle and each hole needs some faces
        surface = unpinched(surface.with_faces(np.argsort(np.argsort(-lengths(surface.areas()))) < budget))
    return surface


def _facing_a_view(surface: Surface, maps: list[DepthMap]) -> Bools:
    normals = unit(surface.vertex_areas())

    def faces(depth_map: DepthMap) -> Bools:
        camera = depth_map.view.camera
        rays = unit(camera.centre.astype(np.float32) - surface.positions)
        return camera.frames(*camera.project(surface.positions)) & (np.einsum("ni,ni->n", rays, normals) > _MIN_FACING)

    return np.any(each(faces, maps), 0)


def _seen_through(points: Floats, maps: list[DepthMap]) -> Bools:
    clear = np.zeros(len(points), bool)
    for depth_map in maps:
        seen = depth_map.look_up(points)
        pixels = seen.rows, seen.columns
        beyond = (1 - seen.depth * depth_map.planes[0][pixels]) * depth_map.view.camera.focal > 20
        clear |= seen.framed & ((beyond & depth_map.confirmed[pixels]) | ~depth_map.solid[pixels])
    return clear
