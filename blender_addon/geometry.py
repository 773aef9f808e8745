"""Fills Blender's data blocks from arrays, in bulk."""

from typing import Any

import bpy
import numpy as np

from .protocol.colour import linear_from_srgb
from .protocol.scene import SH_DC, Cloud, Mesh, Splats

COLOUR, SCALE, ROTATION = "Color", "scale", "rotation"
NATIVE_SPLATS = "type" in bpy.types.PointCloud.bl_rna.properties

_DRAWN_POINTS = 200_000
_KEYS = {"FLOAT_VECTOR": "vector", "FLOAT4": "vector", "QUATERNION": "value", "FLOAT_COLOR": "color"}


def mesh_data(mesh: Mesh) -> Any:
    data = _vertices("Mesh", mesh.positions, mesh.rgb / np.float32(255))
    data.loops.add(mesh.faces.size)
    data.polygons.add(len(mesh.faces))
    data.attributes[".corner_vert"].data.foreach_set("value", mesh.faces.ravel())
    data.polygons.foreach_set("loop_start", np.arange(0, mesh.faces.size, 3, dtype=np.int32))
    data.update(calc_edges=True)
    return data


def cloud_data(cloud: Cloud) -> Any:
    """Every point is a vertex. Enough of them to cover the surface have a size, for `looks.solids`."""
    data, count = _vertices("Points", cloud.positions, cloud.rgb / np.float32(255)), len(cloud.positions)
    # Points come row by row from their views, so the usual step in a short run of them is their spacing.
    steps = np.linalg.norm(np.diff(cloud.positions, axis=0), axis=1)
    spacing = np.percentile(np.resize(steps, (count // 256 + 1, 256)), 25, axis=1).repeat(256)[:count]
    share = min(_DRAWN_POINTS / max(count, 1), 1)
    sizes = 0.8 * spacing / share**0.5 * (np.random.default_rng(0).random(count) < share)
    _set(data, SCALE, "FLOAT_VECTOR", sizes.repeat(3))
    return data


def splat_data(splats: Splats, rows: np.ndarray) -> Any:
    """Those rows as native splats, or before Blender 5.3 as vertices for `looks.solids`."""
    opacities = 1 / (1 + np.exp(-splats.opacity_logits[rows]))
    if NATIVE_SPLATS:
        data = bpy.data.pointclouds.new("Splats")
        data.type = "GAUSSIAN_SPLAT"
        data.resize(len(rows))
        _set(data, "position", "FLOAT_VECTOR", splats.positions[rows])
        _set(data, "radiance:base", "FLOAT4", np.column_stack([splats.sh[rows, 0], opacities]))
        for band in range(1, splats.sh.shape[1]):
            _set(data, f"radiance:sh_{band - 1}", "FLOAT_VECTOR", splats.sh[rows, band])
        scales = np.exp(splats.log_scales[rows])
    else:
        data = _vertices("Splats", splats.positions[rows], (0.5 + SH_DC * splats.sh[rows, 0]).clip(0, 1))
        # An opaque ellipsoid of this size stops as much light as the Gaussian does.
        scales = np.exp(splats.log_scales[rows]) * np.sqrt(2 * opacities)[:, None]
    _set(data, SCALE, "FLOAT_VECTOR", scales)
    _set(data, ROTATION, "QUATERNION", splats.quats_wxyz[rows])
    return data


def _vertices(name: str, positions: np.ndarray, srgb: np.ndarray) -> Any:
    data = bpy.data.meshes.new(name)
    data.vertices.add(len(positions))
    _set(data, "position", "FLOAT_VECTOR", positions)
    _set(data, COLOUR, "FLOAT_COLOR", np.column_stack([linear_from_srgb(srgb), np.ones(len(srgb), np.float32)]))
    data.color_attributes.active_color_name = data.color_attributes.default_color_name = COLOUR
    return data


def _set(data: Any, name: str, kind: str, values: np.ndarray) -> None:
    attribute = data.attributes.get(name) or data.attributes.new(name, kind, "POINT")
    attribute.data.foreach_set(_KEYS[kind], np.ascontiguousarray(values, np.float32).ravel())
