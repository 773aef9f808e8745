"""One coloured mesh from the depth maps."""

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from backend.cameras.frame import SceneFrame
from backend.depth.maps import DepthMap
from backend.kernels.threads import each
from backend.surface.contour import contour
from backend.surface.volume import fuse
from protocol.arrays import Bytes, Floats, Ints
from protocol.errors import FewviewError
from protocol.scene import Mesh

MAX_BLOCKS = 30_000
"""Bounds the volume at about 250 MB, whatever the scene."""
_MIN_PIECE = 200
"""Loose pieces with fewer faces are noise."""


def build_mesh(maps: list[DepthMap], frame: SceneFrame, voxel_pixels: float) -> Mesh:
    positions, faces = _without_crumbs(*contour(fuse(maps, voxel_pixels, MAX_BLOCKS)))
    if not len(faces):
        raise FewviewError("The views agree on too little surface.")
    return Mesh(
        frame.origin, positions * np.float32(frame.unit), _colours(positions, maps), faces, np.ones(len(positions), "f")
    )


def _without_crumbs(positions: Floats, faces: Ints) -> tuple[Floats, Ints]:
    links = faces[:, :2].ravel(), faces[:, 1:].ravel()
    graph = coo_array((np.ones(len(links[0]), bool), links), shape=(len(positions),) * 2)
    count, piece = connected_components(graph, directed=False)
    kept = (np.bincount(piece[faces[:, 0]], minlength=count) >= _MIN_PIECE)[piece]
    return positions[kept], (np.cumsum(kept, dtype=np.int32) - 1)[faces[kept[faces[:, 0]]]]


def _colours(positions: Floats, maps: list[DepthMap]) -> Bytes:
    """The mean over the views, each counting by how well its depth agrees, and less towards its frame's edge."""

    def weighted(depth_map: DepthMap) -> Floats:
        camera = depth_map.view.camera
        seen = depth_map.look_up(positions)
        gap = (seen.depth * depth_map.planes[0, seen.rows, seen.columns] - 1) * (camera.focal / 4)
        margin = np.minimum(
            np.minimum(seen.columns + 1, camera.width - seen.columns),
            np.minimum(seen.rows + 1, camera.height - seen.rows),
        )
        rgba = cv2.GaussianBlur(depth_map.view.rgba, (3, 3), 0.6)[seen.rows, seen.columns].astype(np.float32)
        weight = seen.framed * (rgba[:, 3] + 1e-3) * np.minimum(margin / 40, 1) / (1 + gap * gap) ** 2
        rgba[:, 3] = 1
        return rgba * weight[:, None].astype(np.float32)

    sums = np.zeros((len(positions), 4), np.float32)
    for first in range(0, len(maps), 4):  # a few at a time, to bound memory
        sums += sum(each(weighted, maps[first : first + 4]))
    return (sums[:, :3] / np.maximum(sums[:, 3:], 1e-30) + 0.5).astype(np.uint8)
