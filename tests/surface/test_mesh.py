"""Fusion, on exact depth maps."""

import numpy as np
import pytest
import trimesh

from backend.cameras.frame import SceneFrame
from backend.demo.scene import Ball, orbit_camera, trace
from backend.depth.maps import DepthMap
from backend.surface.cloud import build_cloud
from backend.surface.contour import contour
from backend.surface.mesh import build_surface
from backend.surface.space import Space
from backend.surface.volume import fuse
from backend.views.view import View
from tests.scenes import ROOM, distance_to

BALL = (Ball((0.1, -0.2, 0.3), 0.8, (1, 1, 1)),)
WORLD = SceneFrame(np.zeros(3), 1.0)


def exact_maps(shapes, angles):
    maps = []
    for pair in angles:
        camera = orbit_camera(*pair, 160, 120)
        rgba, points = trace(camera, shapes)
        rgba[..., :3] = 128
        inverse = np.nan_to_num(1 / camera.project(points)[2], nan=0.01).astype("f")
        planes = np.stack([inverse, 0 * inverse, 0 * inverse])
        maps.append(DepthMap(View("", camera, rgba), planes, rgba[..., 3] > 0, tuple(range(len(angles)))))
    return maps


def test_a_ball_seen_from_all_sides_is_closed_and_faces_outwards():
    angles = [(azimuth, elevation) for azimuth in range(0, 360, 60) for elevation in (-50, 0, 50)]
    mesh = build_surface(exact_maps(BALL, angles), 2, 10**6, None, False)
    solid = trimesh.Trimesh(mesh.positions, mesh.faces, process=False)
    assert solid.is_watertight
    assert solid.is_winding_consistent
    assert solid.volume == pytest.approx(4 / 3 * np.pi * 0.8**3, rel=0.06)
    assert distance_to(BALL, mesh.positions).max() < 0.04


def test_the_cloud_holds_each_spot_once():
    maps = exact_maps(BALL, [(0, 20), (4, 20), (8, 20)])
    cloud = build_cloud(maps, WORLD)
    assert maps[0].confirmed.sum() <= len(cloud.positions) < 1.5 * maps[0].confirmed.sum()
    assert np.percentile(distance_to(BALL, cloud.positions), 95) < 0.02
    assert (cloud.rgb == 128).all()


def test_a_floor_that_runs_to_the_horizon_stays_within_the_budget():
    floor = (type(ROOM[-1])((0, 0, -1), (1e5, 1e5, 1), (1, 1, 1)),)
    volume = fuse(exact_maps(floor, [(0, 8), (10, 8)]), voxel_pixels=0.2, max_blocks=500)
    assert 100 < len(volume.blocks) <= 500
    positions = volume.space.to_scene(contour(volume).positions)
    assert np.isfinite(positions).all()
    assert np.median(np.abs(positions[:, 2])) < volume.space.voxel


def test_the_warp_can_be_undone():
    random, space = np.random.default_rng(0), Space(0.01, 2.0)
    points = random.normal(size=(500, 3)) * np.geomspace(0.01, 300, 500)[:, None]
    np.testing.assert_allclose(space.to_scene(space.to_grid(points)), points, rtol=1e-9)
    assert np.linalg.norm(space.to_grid(points * 1e9), axis=1).max() <= 400 + 1e-6
