"""Exact depth maps of known shapes, and checks that every mesh must pass."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import trimesh
from PIL import Image

from backend.cameras.frame import SceneFrame
from backend.demo.scene import Ball, orbit_camera, trace
from backend.depth.given import given_map
from backend.surface.stage import build_mesh
from backend.views.view import View
from protocol.client import wait
from protocol.evidence import Picture
from protocol.settings import MeshSettings, Settings

BALL = (Ball((0.1, -0.2, 0.3), 0.8, (0.9, 0.6, 0.3)),)
AROUND = tuple((azimuth, elevation) for azimuth in range(0, 360, 60) for elevation in (-50, 0, 50))
FRONT = (-20, 28), (0, 36), (20, 27)
WORLD = SceneFrame(np.zeros(3), 1.0)


@cache
def exact_maps(shapes, angles):
    views = []
    for pair in angles:
        camera = orbit_camera(*pair, 160, 120)
        rgba, points = trace(camera, shapes)
        views.append(View("", camera, rgba, np.nan_to_num(camera.project(points)[2]).astype("f")))
    return [given_map(view, views) for view in views]


def picture_of(view):
    Image.fromarray(view.rgba).save(file := io.BytesIO(), "PNG")
    return Picture(view.name, view.camera, file.getvalue())


def repainted(maps, paint):
    """With the colours that `paint(number, points)` gives each view's pixels."""
    changed = []
    for number, each in enumerate(maps):
        rgba, pixels = each.view.rgba.copy(), np.nonzero(each.solid)
        rgba[*pixels, :3] = paint(number, each.points(*pixels))
        changed.append(replace(each, view=replace(each.view, rgba=rgba)))
    return changed


def mesh_of(maps, pictures=None, **wanted):
    pictures = pictures or [picture_of(each.view) for each in maps]
    return wait(build_mesh(maps, pictures, WORLD, Settings(mesh=MeshSettings(**wanted))))


def solid(mesh):
    return trimesh.Trimesh(mesh.positions, mesh.faces, process=False)


def assert_clean(mesh):
    """By trimesh: no edge has three faces or two that disagree, no face is flat or doubled, no vertex is loose."""
    shape = solid(mesh)
    assert len(np.unique(shape.edges, axis=0)) == len(shape.edges)
    assert shape.unique_faces().all()
    assert shape.area_faces.min() > 1e-6 * np.median(shape.area_faces)
    assert shape.referenced_vertices.all()
    border_edges = shape.edges[trimesh.grouping.group_rows(shape.edges_sorted, require_count=1)].reshape(-1, 2)
    assert np.bincount(border_edges[:, 0]).max(initial=0) <= 1  # no two fans meet at one vertex
