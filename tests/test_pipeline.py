"""Whole jobs on scenes whose geometry and new views are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial.transform import Rotation

from backend import pipeline
from backend.demo.scene import STILL_LIFE, Box, orbit_camera, trace
from backend.raster.render import render
from backend.splats.gaussians import Gaussians
from backend.views.view import View
from protocol.errors import FewviewError
from protocol.events import Progress, Result
from protocol.preview import SplatPreview
from protocol.scene import SH_DC, Cloud
from protocol.settings import Device, Method
from tests.raster.test_composite import needs_gpu
from tests.scenes import DRAFT, PIXEL, ROOM, distance_to, finish, moved, photos_of, result_of, unrelated, views_of

NEW_CAMERA = orbit_camera(10, 33, 240, 180)


def draw(splats, camera=NEW_CAMERA):
    """RGBA, premultiplied."""
    arrays = (splats.origin + splats.positions, splats.quats_wxyz, splats.log_scales, splats.opacity_logits)
    arrays += (0.5 + SH_DC * splats.sh[:, 0], splats.sh[:, 1:], splats.backdrop)
    rendering = render(Gaussians(*(torch.tensor(array).float() for array in arrays)), camera)
    return torch.cat([rendering.rgb, rendering.alpha]).permute(1, 2, 0).numpy()


def psnr(splats, shapes):
    return -10 * np.log10(np.mean((draw(splats) - trace(NEW_CAMERA, shapes)[0] / 255)[..., :3] ** 2))


@pytest.mark.parametrize("shapes", [STILL_LIFE, ROOM], ids=["cut-out", "room"])
def test_a_new_view_and_the_geometry_are_right(shapes):
    result = result_of(shapes)
    assert psnr(result.splats, shapes) > 26
    for shape in (result.cloud, result.mesh):
        assert np.percentile(distance_to(shapes, shape.origin + shape.positions), 90) < 1.5 * PIXEL
    assert not result.report.warnings


def test_only_splats_reach_beyond_the_frames_and_those_are_marked():
    def framed(shape):
        points = shape.origin + shape.positions
        return np.any([view.camera.frames(*view.camera.project(points)) for view in views_of(ROOM)], 0)

    result = result_of(ROOM)
    assert framed(result.cloud).all()
    assert framed(result.mesh).mean() > 0.9999
    assert (~framed(result.splats) & result.splats.backdrop).sum() > 1000
    assert framed(result.splats)[~result.splats.backdrop].mean() > 0.98
    assert not result_of(STILL_LIFE).splats.backdrop.any()


def test_splats_are_opaque_without_their_backdrop():
    splats = result_of(ROOM).splats
    alone = replace(splats, opacity_logits=np.where(splats.backdrop, -20, splats.opacity_logits))
    assert draw(alone, views_of(ROOM)[1].camera)[..., 3].mean() > 0.95


def test_no_splat_grows_into_a_fog_above_the_scene():
    splats = result_of(ROOM).splats
    distances = np.linalg.norm(splats.origin + splats.positions - views_of(ROOM)[1].camera.centre, axis=1)
    assert (np.exp(splats.log_scales.max(1)) / distances)[~splats.backdrop].max() < 0.05


@pytest.mark.parametrize(("scale", "shift"), [(0.01, (100, -50, 20)), (100, (100, -50, 20)), (1, (5e5, 5e6, 300))])
def test_any_scale_and_position(scale, shift):
    result = finish([moved(view, scale, shift) for view in views_of()])
    for shape in (result.cloud, result.mesh, result.splats):
        assert np.median(distance_to(STILL_LIFE, (shape.origin - shift + shape.positions) / scale)) < PIXEL
    sizes = np.median(result.splats.log_scales), np.median(result_of().splats.log_scales)
    assert sizes[0] - np.log(scale) == pytest.approx(sizes[1], abs=0.05)
    np.testing.assert_allclose(result.views[0].camera.centre, views_of()[0].camera.centre * scale + shift)


def test_a_plain_black_box_is_opaque_and_in_the_mesh():
    box = Box((0, 0, 0.5), (0.5, 0.5, 0.5), (0, 0, 0))
    result = finish(views_of((box, *ROOM[-2:])))
    on_box = box.distance(trace(NEW_CAMERA, (box, *ROOM[-2:]))[1]) < 1e-6
    picture = draw(result.splats)
    assert np.percentile((picture[..., :3] + 1 - picture[..., 3:])[on_box], 80) < 0.05  # over white
    # Only its outline shows where it is, so its faces cannot be exact, but they must be there, and black.
    inside = box.distance(result.mesh.origin + result.mesh.positions) < 3 * PIXEL
    faces = result.mesh.faces[(inside & (result.mesh.rgb.max(1) < 20))[result.mesh.faces].all(1)]
    assert trimesh.triangles.area(result.mesh.positions[faces]).sum() > 0.7


def test_events_arrive_in_order_and_the_seed_fixes_the_result():
    events = list(pipeline.reconstruct(photos_of(views_of()), DRAFT, previews=True))
    kinds = [type(event) for event in events]
    assert kinds.index(Cloud) < kinds.index(SplatPreview) < kinds.index(Result) == len(kinds) - 1
    for stage in {event.stage for event in events if isinstance(event, Progress)}:
        fractions = [event.fraction for event in events if isinstance(event, Progress) and event.stage == stage]
        assert fractions == sorted(fractions)
        assert (fractions[0], fractions[-1]) == (0, 1)
    np.testing.assert_array_equal(events[-1].splats.positions, result_of().splats.positions)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_sh_degrees(degree):
    splats = finish(views_of(), replace(DRAFT, sh_degree=degree)).splats
    assert splats.sh.shape[1:] == ((degree + 1) ** 2, 3)
    assert np.abs(splats.sh[:, -1]).max() > 0
    assert psnr(splats, STILL_LIFE) > 26


def test_plain_3dgs_densifies_its_way_to_a_picture():
    splats = finish(views_of(), replace(DRAFT, method=Method.PLAIN)).splats
    assert len(splats.positions) > 2 * sum((view.rgba[::12, ::12, 3] > 0).sum() for view in views_of())
    assert psnr(splats, STILL_LIFE) > 21


@needs_gpu
def test_a_job_on_the_gpu_is_as_good():
    result = finish(views_of(), replace(DRAFT, device=Device.CUDA))
    assert psnr(result.splats, STILL_LIFE) == pytest.approx(psnr(result_of().splats, STILL_LIFE), abs=0.5)


def test_the_splats_survive_a_failed_mesh(monkeypatch):
    monkeypatch.setattr("backend.surface.stage.build_surface", lambda *_: bytearray(2**62))
    result = finish(views_of())
    assert result.mesh is None
    assert "not enough memory" in result.report.warnings[0]
    assert psnr(result.splats, STILL_LIFE) > 26


def test_an_unrelated_view_is_named_and_left_out():
    result = finish([unrelated(views_of(ROOM, ((10, 30),))[0], 1), *views_of(ROOM)])
    assert [view.name for view in result.views] == [view.name for view in views_of(ROOM)]
    assert "stray1" in result.report.warnings[0]
    assert psnr(result.splats, ROOM) > 26


def turned_around(view):
    return replace(view, camera=replace(view.camera, world_from_camera=view.camera.world_from_camera * [-1, 1, -1, 1]))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda views: [unrelated(view, seed) for seed, view in enumerate(views)], "share nothing"),
        (lambda views: [views[0], turned_around(views[2])], "share nothing"),
        (lambda views: [replace(view, rgba=np.full_like(view.rgba, 255)) for view in views], "share nothing"),
        (lambda views: [replace(view, rgba=np.zeros_like(view.rgba)) for view in views], "share nothing"),
        (lambda views: [views[0], moved(views[0], shift=(1e-4, 0, 0))], "no depth"),
        (lambda views: [views[0], views[0]], "same place"),
    ],
)
def test_views_without_depth_are_refused(spoil, message):
    with pytest.raises(FewviewError, match=message):
        finish(spoil(views_of(ROOM)))


@pytest.mark.parametrize("seed", range(12))
def test_odd_cameras_give_a_finite_result_or_a_message(seed):
    """Tiny and narrow frames, wide and long lenses, rolled cameras, and moves along the line of sight."""
    random, views = np.random.default_rng(seed), []
    spread, shapes = random.choice([3, 20, 90]), (STILL_LIFE, ROOM)[seed % 2]
    for _ in range(random.integers(2, 6)):
        width, height = map(int, random.choice([32, 33, 97, 160, 250], 2))
        camera = orbit_camera(random.uniform(-spread, spread), random.uniform(20, 40), width, height)
        move = np.eye(4)
        move[:3, :3], move[2, 3] = Rotation.from_euler("z", random.uniform(0, 7)).as_matrix(), random.uniform(-3, 2)
        focal = float(max(width, height) * random.choice([0.4, 1.3, 4]))
        camera = replace(camera, fx=focal, fy=focal, world_from_camera=camera.world_from_camera @ move)
        views.append(View("", camera, trace(camera, shapes)[0]))
    try:
        result = finish(views)
    except FewviewError as error:
        assert "share nothing" in str(error)
    else:
        assert all(np.isfinite(array).all() for part in (result.splats, result.cloud) for array in vars(part).values())
        assert not any("fault" in warning for warning in result.report.warnings)
        assert np.median(distance_to(shapes, result.cloud.origin + result.cloud.positions)) < 0.25
