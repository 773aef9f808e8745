"""Stereo against ray-traced truth."""

from dataclasses import replace

import numpy as np
import pytest

from backend.cameras.pairs import baseline, transfer
from backend.demo.scene import STILL_LIFE, Box, orbit_camera, trace
from backend.depth.fill import fill
from backend.depth.flats import fit_flats
from backend.depth.maps import DepthMap
from backend.depth.stage import estimate_depths
from backend.kernels import threads
from backend.splats.discs import discs
from backend.views.view import View
from protocol.client import wait
from tests.scenes import PIXEL, ROOM, distance_to, views_of


def depths(views):
    return wait(estimate_depths(views, 3, seed=0))


def errors(depth_map, shapes):
    """In pixel widths, NaN where nothing is."""
    camera = depth_map.view.camera
    truth = camera.project(trace(camera, shapes)[1])[2]
    return np.abs(1 / depth_map.planes[0] - truth) / truth * camera.focal


@pytest.mark.parametrize("shapes", [STILL_LIFE, ROOM], ids=["cut-out", "room"])
def test_confirmed_depth_is_right_and_the_rest_is_filled(shapes):
    maps, lonely = depths(views_of(shapes))
    assert not lonely
    for depth_map in maps:
        error = errors(depth_map, shapes)
        assert depth_map.confirmed.sum() > 0.6 * depth_map.solid.sum()
        assert not depth_map.confirmed[~depth_map.solid].any()
        assert np.median(error[depth_map.confirmed]) < 0.6
        assert (error[depth_map.confirmed] < 4).mean() > 0.93
        assert (error[depth_map.solid] < 8).mean() > 0.85
        assert (depth_map.planes[0] > 0).all()


def test_mixed_sizes_lenses_and_principal_points():
    shapes = [(240, 180, 312, 0.5, 0.5), (180, 240, 260, 0.35, 0.6), (321, 239, 500, 0.6, 0.42)]
    views = []
    for azimuth, (width, height, focal, cx, cy) in zip((-18, 0, 18), shapes, strict=True):
        camera = replace(
            orbit_camera(azimuth, 30, width, height), fx=focal, fy=1.1 * focal, cx=cx * width, cy=cy * height
        )
        views.append(View("", camera, trace(camera)[0]))
    for depth_map in depths(views)[0]:
        assert depth_map.confirmed.sum() > 0.6 * depth_map.solid.sum()
        assert np.median(errors(depth_map, STILL_LIFE)[depth_map.confirmed]) < 0.8


def test_a_near_duplicate_does_not_confirm_nonsense():
    maps, _ = depths(views_of(ROOM, ((-20, 28), (-20.001, 28), (0, 36), (20, 27))))
    assert (errors(maps[0], ROOM)[maps[0].confirmed] < 4).mean() > 0.93


def test_a_side_that_one_view_sees_lies_near_the_visual_hull():
    maps, lonely = depths(views_of(STILL_LIFE, ((-60, 25), (-20, 28), (0, 36), (20, 27), (60, 25), (180, 20))))
    assert not lonely
    assert np.nanmedian(errors(maps[-1], STILL_LIFE)) < 10


def test_depth_does_not_depend_on_the_number_of_threads(monkeypatch):
    expected = depths(views_of())[0][0].planes
    monkeypatch.setattr(threads, "THREADS", threads.THREADS + 3)
    np.testing.assert_array_equal(depths(views_of())[0][0].planes, expected)


def test_transfer_agrees_with_projection():
    random, a, b = np.random.default_rng(0), orbit_camera(-30, 10, 200, 100), orbit_camera(25, 50, 90, 160)
    x, y, depth = random.uniform(3, 8, (3, 20)) * [[20], [10], [1]]
    u, v, w = transfer(b, a) @ [x, y, np.ones(20), 1 / depth]
    np.testing.assert_allclose([u / w, v / w, w * depth], b.project(a.unproject(x, y, depth)))


def two_planes():
    """A slanted red half and a nearer blue one, as planes and as a picture."""
    y, x = np.indices((60, 90), dtype=np.float32)
    planes = np.where(
        x < 45, [0.2 + 0.001 * x + 0.0005 * y, 0 * x + 0.001, 0 * x + 0.0005], [0 * x + 0.5, 0 * x, 0 * x]
    )
    picture = np.stack([255 * (x < 45), 0 * x, 255 * (x >= 45), 0 * x + 85, 0 * x + 1]).astype("f")
    return planes, picture


def test_fill_continues_slopes_and_stops_at_edges():
    planes, picture = two_planes()
    trusted = np.ones((60, 90), bool)
    trusted[20:40, 35:55] = trusted[:, :12] = False
    filled = fill(planes * trusted, trusted, picture, focal=100.0)
    assert (np.abs(filled[0] - planes[0]) < 0.002).mean() > 0.99


def test_a_plain_face_gets_the_plane_of_its_outline():
    planes, picture = two_planes()
    picture[:3, 10:50, 5:40], trusted = 128, np.ones((60, 90), bool)
    trusted[12:48, 7:38] = False
    found = planes * trusted
    filled, enclosed = fit_flats(found, trusted, picture, 300.0, np.random.default_rng(0))
    np.testing.assert_array_equal(filled, ~trusted)
    np.testing.assert_array_equal(enclosed, ~trusted)
    np.testing.assert_allclose(found, planes, atol=1e-5)


def test_normals_and_discs_lie_on_the_surface():
    camera = orbit_camera(20, 35, 60, 40)
    inverse = (1 / camera.project(trace(camera, ROOM[-2:-1])[1])[2]).astype("f")
    by_y, by_x = np.gradient(inverse)
    floor = DepthMap(View("", camera, np.zeros((40, 60, 4), "u1")), np.stack([inverse, by_x, by_y]), inverse > 0)
    pixels = np.nonzero(floor.confirmed)
    np.testing.assert_allclose(floor.normals(*pixels), np.tile([0, 0, 1], (2400, 1)), atol=1e-3)
    np.testing.assert_allclose(discs(floor, *pixels, 1, 0, False).shortest_axes()[:, 2].abs(), 1, atol=1e-3)


def test_a_flat_floor_is_measured_to_a_small_fraction_of_a_pixel():
    floor = (Box((0, 0, -0.5), (30, 30, 0.5), (0.8, 0.7, 0.5)),)
    views = views_of(floor, ((-4, 50), (4, 50)))
    own = wait(estimate_depths(views, 3, 0))[0][0]
    camera = own.view.camera
    error = np.abs(own.planes[0] - 1 / camera.project(trace(camera, floor)[1])[2])
    assert np.percentile(error[own.confirmed], 90) * camera.focal * baseline(camera, views[1].camera) < 0.05


def test_a_floor_goes_on_where_one_view_shows_it_but_the_sky_does_not():
    shapes, views = (*STILL_LIFE[1:], Box((0, -3, -0.5), (30, 5, 0.5), (0.8, 0.7, 0.5))), []
    for view in views_of(shapes, ((-25, 18), (0, 22), (25, 18))):
        views.append(
            replace(
                view,
                rgba=np.where(view.rgba[..., 3:] > 127, view.rgba | [0, 0, 0, 255], (150, 190, 250, 255)).astype("u1"),
            )
        )
    own = wait(estimate_depths(views, 3, 0))[0][0]
    truth = trace(own.view.camera, shapes)[1]
    continued, sky = (own.confidence > 0) & ~own.confirmed, np.isnan(truth[..., 0])
    assert continued.sum() > 0.5 * (~own.confirmed & (np.abs(truth[..., 2]) < 1e-6)).sum()
    assert np.percentile(distance_to(shapes, own.points(*np.nonzero(continued))), 90) < PIXEL
    assert sky.mean() > 0.1
    assert (own.confidence[sky] > 0).mean() < 0.05


@pytest.mark.parametrize("exact", [(0, 1, 2), (1,)], ids=["all views", "one view"])
def test_depth_that_comes_with_a_view_is_used_as_it_is(exact):
    views = list(views_of(ROOM))
    for index in exact:
        camera = views[index].camera
        views[index] = replace(views[index], depth=camera.project(trace(camera, ROOM)[1])[2].astype("f"))
    own = wait(estimate_depths(views, 2, 0))[0][1]
    assert own.confirmed.all()
    assert distance_to(ROOM, own.points(*np.nonzero(own.confirmed))).max() < 1e-3
