"""Fusion, mending, the face budget, cropping and closing, on exact depth maps."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from backend.demo.scene import STILL_LIFE, Ball, Box
from backend.surface.cloud import build_cloud
from backend.surface.contour import contour
from backend.surface.space import Space
from backend.surface.volume import fuse
from protocol.errors import FewviewError
from tests.scenes import ROOM, distance_to, result_of
from tests.surface.exact import AROUND, BALL, FRONT, WORLD, assert_clean, exact_maps, mesh_of, solid

CUBE = (Box((0, 0, 0.2), (0.7, 0.7, 0.7), (0.8, 0.7, 0.5)),)
FLOOR = Box((0, 0, -0.5), (30, 30, 0.5), (0.8, 0.7, 0.5))


def test_a_ball_seen_from_all_sides_is_closed_and_faces_outwards():
    mesh = mesh_of(exact_maps(BALL, AROUND))
    assert_clean(mesh)
    assert solid(mesh).is_watertight
    assert solid(mesh).volume == pytest.approx(4 / 3 * np.pi * 0.8**3, rel=0.03)
    assert distance_to(BALL, mesh.positions).max() < 0.03
    assert mesh.seen.min() > 0.8
    assert mesh.next_camera is None


@pytest.mark.parametrize("shapes", [STILL_LIFE, ROOM], ids=["cut-out", "room"])
def test_meshes_from_stereo_are_clean(shapes):
    assert_clean(result_of(shapes).mesh)


@pytest.mark.parametrize("budget", [100, 1000])
def test_a_cube_keeps_its_edges_within_a_budget(budget):
    mesh = mesh_of(exact_maps(CUBE, AROUND), faces=budget)
    assert_clean(mesh)
    assert 0.9 * budget < len(mesh.faces) <= budget
    assert solid(mesh).volume == pytest.approx(1.4**3, rel=0.03)
    square = np.abs(solid(mesh).face_normals).max(1) > np.cos(np.radians(8))
    assert np.average(square, weights=solid(mesh).area_faces) > 0.85


@pytest.mark.parametrize("seed", range(4))
def test_noise_and_gaps_give_a_clean_mesh_within_any_budget(seed):
    random, maps = np.random.default_rng(seed), []
    for each in exact_maps(ROOM, FRONT):
        noise, kept = random.normal(1, 0.003 * seed, each.solid.shape), random.random((30, 40)) > 0.3
        maps.append(replace(each, planes=each.planes * noise.astype("f"), confirmed=kept.repeat(4, 0).repeat(4, 1)))
    mesh = mesh_of(maps, faces=(budget := 100 * 6**seed))
    assert_clean(mesh)
    assert len(mesh.faces) <= budget
    assert np.isfinite(mesh.texture.uvs).all()


def test_no_skin_joins_a_ball_to_the_wall_behind_it():
    shapes = Ball((0, 0, 0.3), 0.6, (1, 1, 1)), Box((0, 2.5, 0), (30, 0.5, 30), (0.5, 0.6, 0.7))
    mesh = mesh_of(exact_maps(shapes, ((-5, 10), (5, 10))))
    assert len(solid(mesh).split(only_watertight=False, repair=False)) == 2
    assert distance_to(shapes, solid(mesh).triangles_center).max() < 0.12


def test_a_small_hole_is_closed_unless_a_view_sees_through_it():
    def wall_with_hole(behind):
        maps = []
        for each in exact_maps((FLOOR,), ((0, 70), (5, 70))):
            rows, columns = np.indices(each.solid.shape).reshape(2, -1)
            hole = (np.linalg.norm(each.points(rows, columns), axis=1) < 0.3).reshape(each.solid.shape)
            planes = np.where(hole, each.planes * np.float32(0.5), each.planes)
            maps.append(replace(each, planes=planes, confirmed=~hole | behind))
        centres = solid(mesh_of(maps)).triangles_center
        return np.linalg.norm(centres, axis=1).min()

    assert wall_with_hole(behind=False) < 0.15
    assert wall_with_hole(behind=True) > 0.25


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_turned_box_cuts_exactly_and_closes_into_a_solid_base(mirrored):
    axes = Rotation.from_euler("z", 0.5).as_matrix() * [-0.9 if mirrored else 0.9, 0.7, 0.3]
    crop, maps = np.column_stack([axes, (0, 0, 0.1)]).ravel().tolist(), exact_maps((FLOOR,), FRONT)
    sheet, block = mesh_of(maps, crop=crop), mesh_of(maps, crop=crop, closed=True)
    assert_clean(sheet)
    assert_clean(block)
    assert solid(sheet).area == pytest.approx(1.8 * 1.4, rel=0.01)
    assert np.abs((sheet.positions - (0, 0, 0.1)) @ np.linalg.inv(axes).T).max() < 1.005
    assert solid(block).is_watertight
    assert solid(block).volume == pytest.approx(1.8 * 1.4 * 0.2, rel=0.06)


def test_a_base_is_whole_where_the_subject_hid_the_floor():
    wall = Box((0, 0, 0.4), (0.6, 0.15, 0.4), (0.8, 0.7, 0.5))
    block = mesh_of(exact_maps((FLOOR, wall), FRONT), crop=[1, 0, 0, 0, 0, 0.9, 0, 0, 0, 0, 0.55, 0.45], closed=True)
    assert solid(block).is_watertight
    underside = (solid(block).face_normals[:, 2] < -0.9) & (solid(block).triangles_center[:, 2] < -0.08)
    assert solid(block).area_faces[underside].sum() == pytest.approx(2 * 1.8, rel=0.05)


def test_closing_guesses_the_back_and_leaves_the_front():
    mesh = mesh_of(exact_maps(BALL, FRONT), closed=True)
    assert_clean(mesh)
    assert solid(mesh).is_watertight
    assert 0.5 < solid(mesh).volume / (4 / 3 * np.pi * 0.8**3) < 1.3
    assert np.percentile(distance_to(BALL, mesh.positions[mesh.seen > 0.5]), 95) < 0.025
    assert mesh.seen[mesh.positions[:, 2] < -0.3].max() < 0.3


def test_an_empty_crop_box_is_refused():
    with pytest.raises(FewviewError, match="crop box holds no surface"):
        mesh_of(exact_maps(BALL, FRONT), crop=[1.0, 0, 0, 9, 0, 1, 0, 9, 0, 0, 1, 9])


def test_the_next_photo_looks_at_the_side_that_the_views_missed():
    maps = exact_maps(BALL, tuple(pair for pair in AROUND if pair[0] not in (60, 120, 180)))
    mesh = mesh_of(maps)
    poorly = mesh.positions[mesh.seen < 0.5].mean(0) - BALL[0].centre
    towards = [camera.centre @ poorly for camera in (mesh.next_camera, *(each.view.camera for each in maps))]
    assert np.argmax(towards) == 0
    assert mesh.next_camera.frames(*mesh.next_camera.project(np.array(BALL[0].centre)))


def test_the_cloud_holds_each_spot_once():
    maps = exact_maps(BALL, ((0, 20), (4, 20), (8, 20)))
    cloud = build_cloud(maps, WORLD)
    assert maps[0].confirmed.sum() <= len(cloud.positions) < 1.5 * maps[0].confirmed.sum()
    assert np.percentile(distance_to(BALL, cloud.positions), 95) < 0.02


def test_a_floor_that_runs_to_the_horizon_stays_within_the_budget():
    floor = (Box((0, 0, -1), (1e5, 1e5, 1), (1, 1, 1)),)
    volume = fuse(exact_maps(floor, ((0, 8), (10, 8))), voxel_pixels=0.2, max_blocks=500)
    assert 100 < len(volume.blocks) <= 500
    positions = volume.space.to_scene(contour(volume).positions)
    assert np.isfinite(positions).all()
    assert np.median(np.abs(positions[:, 2])) < volume.space.voxel


def test_a_far_sky_or_a_thousandfold_scale_takes_no_more_room():
    def blocks(scale, sky):
        maps = []
        for each in exact_maps(STILL_LIFE, FRONT):
            matrix = each.view.camera.world_from_camera * np.where(np.eye(4)[3] > 0, [[scale]] * 3 + [[1]], 1)
            rgba, flat = each.view.rgba | np.uint8([0, 0, 0, 255]), np.float32([1 / sky, 0, 0])[:, None, None]
            view = replace(each.view, camera=replace(each.view.camera, world_from_camera=matrix), rgba=rgba)
            planes = np.where(each.solid, each.planes, flat) / np.float32(scale)
            maps.append(replace(each, view=view, planes=planes, confirmed=view.rgba[..., 3] > 0))
        return len(fuse(maps, 2, 10**6).blocks)

    assert blocks(1000, 1e5) == pytest.approx(blocks(1, 1e5), rel=0.05)
    assert blocks(1000, 1e5) < 2 * blocks(1, 12)


def test_the_warp_can_be_undone():
    random, space = np.random.default_rng(0), Space(0.01, 2.0)
    points = random.normal(size=(500, 3)) * np.geomspace(0.01, 300, 500)[:, None]
    np.testing.assert_allclose(space.to_scene(space.to_grid(points)), points, rtol=1e-9)
    assert np.linalg.norm(space.to_grid(points * 1e9), axis=1).max() <= 400 + 1e-6
