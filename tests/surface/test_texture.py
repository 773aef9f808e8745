"""The atlas and its texture, read back as a renderer would."""

import io
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image

from backend.demo.scene import Ball, Box, orbit_camera, trace
from backend.surface.texture.atlas import unwrap
from backend.surface.topology import Surface, unit
from backend.views.view import View
from tests.surface.exact import AROUND, BALL, FRONT, exact_maps, mesh_of, picture_of, repainted, solid

FLOOR = Box((0, 0, -0.5), (30, 30, 0.5), (0.8, 0.7, 0.5))


def sampled(mesh, count=20_000):
    """Random points of the mesh, and the texture's colours there."""
    points, faces = trimesh.sample.sample_surface(solid(mesh), count, seed=0)
    blend = trimesh.triangles.points_to_barycentric(solid(mesh).triangles[faces], points)
    u, v = (mesh.texture.uvs[faces] * blend[..., None]).sum(1).T
    image = np.asarray(Image.open(io.BytesIO(mesh.texture.jpeg)))
    return points, image[((1 - v) * len(image)).astype(int), (u * len(image)).astype(int)].astype(float)


def test_detail_comes_from_the_full_size_photos():
    def stripes(points):
        """Too fine for the depth maps' own pixels."""
        return 128 + 100 * np.sin(points[..., :1] * 150)

    maps, pictures = exact_maps(BALL, FRONT), []
    for each in maps:
        rgba, points = trace(camera := each.view.camera.resized(800, 600), BALL)
        rgba[..., :3] = np.nan_to_num(stripes(points))
        pictures.append(picture_of(View("", camera, rgba)))
    points, rgb = sampled(mesh_of(repainted(maps, lambda *_: 128), pictures))
    front = (points - BALL[0].centre) @ unit(maps[1].view.camera.centre) > 0.6
    assert np.corrcoef(rgb[front, 0], stripes(points)[front, 0])[0, 1] > 0.9


@pytest.mark.parametrize("crop", [None, [2.0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0.2, 0]], ids=["whole", "ball cropped away"])
def test_a_ball_is_not_painted_onto_the_floor_behind_it(crop):
    maps = exact_maps((Ball((0, 0, 0.9), 0.5, (1, 1, 1)), FLOOR), ((-35, 40), (0, 45), (35, 40)))
    maps = repainted(maps, lambda _, points: np.where(points[:, 2:] > 0.2, [255, 0, 0], [0, 0, 255]))
    points, rgb = sampled(mesh_of(maps, crop=crop))
    assert np.percentile(rgb[points[:, 2] < 0.1, 0], 99.8) < 40
    assert crop or np.percentile(rgb[points[:, 2] > 0.3, 2], 90) < 40


def test_views_of_different_exposure_leave_no_seam():
    points, rgb = sampled(mesh_of(repainted(exact_maps(BALL, AROUND), lambda number, _: 100 + 50 * (number % 2))))
    neighbours = trimesh.PointCloud(points).kdtree.query(points, k=4)[1]
    assert np.percentile(np.ptp(rgb[neighbours, 0], axis=1), 99.5) < 6
    assert abs(rgb.mean() - 125) < 6


def test_what_no_view_saw_takes_the_colours_around_it():
    _, rgb = sampled(mesh_of(repainted(exact_maps(BALL, FRONT), lambda *_: (200, 120, 40)), closed=True))
    assert np.percentile(np.abs(rgb - (200, 120, 40)).max(1), 95) < 25


@pytest.mark.parametrize("max_side", [256, 1024])
def test_a_spiral_ramp_is_unwrapped_without_overlap_or_mirroring(max_side):
    angles, radii = np.meshgrid(np.linspace(0, 6 * np.pi, 200), np.linspace(0.02, 0.1, 4), indexing="ij")
    ramp = np.stack([radii * np.cos(angles), radii * np.sin(angles), 0.002 * angles], 2).reshape(-1, 3)
    firsts = np.array([4 * row + column for row in range(199) for column in range(3)])[:, None]
    floor = np.array([(-1, -1, -1), (1, -1, -1), (0, 1, -1)])
    faces = np.concatenate([np.add(firsts, (0, 1, 4)), np.add(firsts, (1, 5, 4)), [(800, 801, 802)]])
    surface = Surface(np.concatenate([ramp, floor], dtype="f"), faces.astype("i"))
    camera = replace(orbit_camera(0, 80, 100, 100), fx=4000.0, fy=4000.0)
    atlas = unwrap(surface, unit(surface.vertex_areas()), [camera], max_side)
    assert 0 < atlas.corners.min() < atlas.corners.max() < len(atlas.faces) <= max_side

    inverse = np.linalg.inv(np.pad(atlas.corners, ((0, 0), (0, 0), (0, 1)), constant_values=1).astype(float))
    assert (np.linalg.det(inverse) > 0).all()
    centres = np.pad(atlas.corners.mean(1), ((0, 0), (0, 1)), constant_values=1)
    assert ((centres @ inverse > 0).all(2).sum(0) == 1).all()
