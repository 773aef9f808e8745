"""SparseSurf's planes and losses, on a slanted floor whose depth and normal are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from backend.fit.binocular import StereoDepth
from backend.fit.geometry import lattice, normals_of, pixel_centres, rays
from backend.fit.methods.sparsesurf.features import Input, alignment, distillation
from backend.fit.methods.sparsesurf.planes import Planes, rendered_maps
from backend.fit.methods.sparsesurf.pseudo import pseudo_cameras, pseudo_losses, warp_patches
from backend.fit.methods.sparsesurf.recipe import RECIPE, SurfaceLosses
from backend.fit.methods.sparsesurf.stereo import normal_consistency, smoothness, stereo_loss
from backend.priors.features import window_features
from tests.fit.stage import CAMERA, CPU, deepened, dense_start, drawn, splats, step_over, task_for, true_maps


def floor(camera, height=0.0, features=None):
    """What a render of the plane z = height would give."""
    plane = torch.tensor([*camera.rotation[2], camera.centre[2] - height]).float()
    blended = plane[:, None, None].expand(4, camera.height, camera.width)
    return Planes(camera, blended if features is None else torch.cat([blended, features]))


def inputs():
    maps = true_maps()
    features = window_features([own.view for own in maps])
    return [Input(m.view.camera, f, torch.tensor(1 / m.planes[:1])) for m, f in zip(maps, features, strict=True)]


def test_plane_depth_is_exact_between_coarse_faint_splats():
    own = true_maps()[0]
    planes = Planes.render(dense_start([own], 8), own.view.camera)
    assert planes.shown[4:-4, 4:-4].all()
    np.testing.assert_allclose(planes.depth[planes.shown], 1 / own.planes[0][planes.shown], rtol=1e-3)
    for normals in (planes.normals, planes.depth_normals):
        assert (torch.tensor(own.view.camera.rotation[2]).float() @ normals[:, 5:-5, 5:-5].flatten(1)).min() > 0.999


def test_the_maps_to_mesh_come_from_the_splats():
    wrong = [deepened(own, 1.1) for own in true_maps()]
    for found, truth in zip(rendered_maps(dense_start(true_maps(), 2), wrong), true_maps(), strict=True):
        assert found.confirmed.mean() > 0.8
        np.testing.assert_allclose(found.planes[:, found.confirmed], truth.planes[:, found.confirmed], atol=3e-5)


@pytest.mark.parametrize("turn", range(9))
def test_a_lattice_has_the_rays_of_its_pixels(turn):
    coarse, (rows, columns) = lattice(CAMERA, 3, turn)
    full = rays(CAMERA, pixel_centres(CAMERA, CPU))
    torch.testing.assert_close(rays(coarse, pixel_centres(coarse, CPU)), full[:, rows, columns])


def test_the_stereo_loss_counts_depth_and_both_normals_inside_the_mask():
    camera = true_maps()[0].view.camera
    planes, valid = floor(camera), torch.zeros(120, 160)
    valid[20:100, 20:100] = 1
    edges = smoothness(planes.depth_normals, planes.depth_normals).item()
    farther = StereoDepth(1 / torch.where(valid > 0, 1.1 * planes.depth, 1.5 * planes.depth), valid)
    expected = 0.1 * planes.depth[valid > 0].mean().item() / 2
    assert stereo_loss(planes, farther, unit=2).item() - edges == pytest.approx(expected, rel=0.01)
    facing = StereoDepth(torch.ones(120, 160), valid)
    expected = 2 * (1 + camera.rotation[2, 2])
    assert stereo_loss(planes, facing, unit=1e9).item() - edges == pytest.approx(expected, rel=0.01)


def test_smoothness_forgives_the_edges_of_the_guide():
    normals = torch.zeros(3, 4, 5)
    normals[:, :, 2:] = 1
    assert smoothness(normals, 0 * normals).item() == pytest.approx(1 / 4)
    assert smoothness(normals, 2 * normals).item() == pytest.approx(np.exp(-2) / 4)


def test_normals_must_be_those_of_the_depth():
    depth = floor(true_maps()[0].view.camera).depth
    flat = Planes(true_maps()[0].view.camera, torch.stack([0 * depth, 0 * depth, -torch.ones_like(depth), depth]))
    assert normal_consistency(floor(flat.camera)).item() == pytest.approx(0, abs=1e-4)
    assert normal_consistency(flat).item() == pytest.approx(
        1 + normals_of(depth, flat.camera)[2, 9, 9].item(), abs=1e-3
    )


def test_flattening_is_the_mean_smallest_scale():
    task, start = task_for(true_maps()), splats(4)
    task = replace(task, settings=replace(task.settings, without=list(RECIPE.components[1:])))
    start.log_scales[:] = torch.tensor([0.3, 0.01, 0.2]).log()
    camera = task.maps[0].view.camera
    render = drawn(torch.zeros(3, 120, 160), planes=floor(camera).blended)
    loss = SurfaceLosses(task, task.pace(7000, 1)).loss(render, step_over(start, camera))
    assert loss.item() == pytest.approx(100 * 0.01 * 2.5 / task.depth, rel=1e-4)


def test_distillation_compares_directions_after_the_lift():
    lift = torch.tensor([[1.0, 0], [0, 1], [1, 1]])
    rendered, target = torch.tensor([[2.0, 1, 1], [0, 0, 0]]), torch.tensor([[1.0, -1, 0], [0, 0, 1], [1, -1, 0]])
    np.testing.assert_allclose(distillation(rendered, lift, target), [0, 2, 1], atol=1e-6)


def test_alignment_pulls_towards_the_true_depth_unless_the_point_is_hidden():
    own, *others = inputs()
    planes = floor(own.camera)
    for factor in (0.995, 1.005):
        scale = torch.tensor(factor, requires_grad=True)
        alignment(own, others, planes.pixels, scale * planes.depth, planes.shown).backward()
        assert scale.grad * (factor - 1) > 0
    covered = [replace(other, depth=other.depth * 0.9) for other in others]
    assert alignment(own, covered, planes.pixels, planes.depth, planes.shown) == 0


def test_patches_are_warped_by_their_plane():
    source, target = (own.view.camera for own in true_maps()[:2])
    planes = floor(source)
    at = np.s_[..., 30, 40:43]
    patches, warped = warp_patches(source, target, planes.pixels[at], planes.normals[at], planes.depth[at])
    columns, rows = patches.long().flatten(1).numpy()
    assert len(set(zip(rows[:49], columns[:49], strict=True))) == 49
    np.testing.assert_allclose(warped.flatten(1), target.project(true_maps()[0].points(rows, columns))[:2], atol=0.01)


def test_pseudo_views_measure_the_round_trip_and_the_features():
    def colours(own, turn=0.0):
        """Features that circle as the floor's x grows."""
        angles = torch.tensor(own.points(*np.indices((120, 160)))[..., 0]) + turn
        return torch.stack([angles.sin(), angles.cos(), 0 * angles])

    first, second = true_maps()[:2]
    own, planes = Input(first.view.camera, [colours(first)], None), floor(first.view.camera)

    def losses(height, features):
        pseudo = floor(second.view.camera, height, features)
        return [loss.item() for loss in pseudo_losses(own, planes, planes.pixels, pseudo, torch.eye(3), 4)]

    geometry, patches = losses(0, colours(second))
    assert geometry < 0.01
    assert patches < 1e-4
    assert losses(0, colours(second, turn=1))[1] == pytest.approx(1 - np.cos(1), rel=0.02)
    assert losses(0, colours(second, turn=2))[1] == 0  # too unlike to be the same spot

    x, y, _ = second.view.camera.project(first.points(np.array([60]), np.array([80])))
    raised = second.view.camera.unproject(
        x, y, floor(second.view.camera, 0.05).depth[int(y[0]), int(x[0])].numpy()[None]
    )
    error = np.hypot(*(np.ravel(first.view.camera.project(raised)[:2]) - (80.5, 60.5)))
    assert losses(0.05, colours(second))[0] == pytest.approx(error * np.exp(-error), rel=0.2)
    assert losses(1, colours(second)) == [0, 0]  # more than 3 pixels off


def test_pseudo_cameras_stand_among_the_inputs():
    centres = np.array([own.view.camera.centre for own in true_maps()])
    found = np.array([camera.centre for some in pseudo_cameras(true_maps(), 5.5, 0) for camera in some])
    assert len(np.unique(found, axis=0)) == 240
    assert ((found >= centres.min(0)) & (found <= centres.max(0))).all()
