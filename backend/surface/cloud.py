"""One coloured point cloud from the depth maps."""

import numpy as np

from backend.cameras.frame import SceneFrame
from backend.depth.maps import DepthMap
from protocol.scene import Cloud

MAX_POINTS = 2_000_000


def build_cloud(maps: list[DepthMap], frame: SceneFrame) -> Cloud:
    """Every confirmed pixel, merged with those of later views that show the same spot."""
    stride = int(np.ceil(np.sqrt(sum(each.confirmed.sum() for each in maps) / (2 * MAX_POINTS))))
    unused = [each.confirmed.copy() for each in maps]
    parts = []
    for index, depth_map in enumerate(maps):
        rows, columns = (stride * axis for axis in np.nonzero(unused[index][::stride, ::stride]))
        points = depth_map.points(rows, columns)
        sums = np.hstack([points, depth_map.view.rgba[rows, columns, :3], np.ones((len(points), 1), np.float32)])
        for later in (other for other in depth_map.neighbours if other > index):
            other, seen = maps[later], maps[later].look_up(points)
            same = np.flatnonzero(
                seen.framed & other.confirmed[seen.rows, seen.columns] & (abs(other.lead(seen, depth_map)) < 1)
            )
            pixels = seen.rows[same], seen.columns[same]
            unused[later][pixels] = False
            sums[same, :3] += other.points(*pixels)
            sums[same, 3:6] += other.view.rgba[*pixels, :3]
            sums[same, 6] += 1
        parts.append(np.hstack([sums[:, :6] / sums[:, 6:], depth_map.normals(rows, columns)]))
    merged = np.concatenate(parts)
    positions, rgb, normals = np.split(merged[:: -(-len(merged) // MAX_POINTS)], 3, axis=1)
    return Cloud(frame.origin, positions * np.float32(frame.unit), normals.copy(), (rgb + 0.5).astype(np.uint8))
