"""StratoSplat's memory, adaptation and planes."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from backend.fit.methods.stratosplat.adapt import Anchors, adapted
from backend.fit.methods.stratosplat.memory import LayeredDepth, by_overlap
from backend.fit.methods.stratosplat.planes import NeuralPlanes, cast, layer_normal
from tests.fit.stage import CAMERA, CPU, deepened, dense_start, splats, step_over, task_for, true_maps


def at(*positions):
    return replace(splats(len(positions)), positions=torch.tensor(positions))


def test_the_memory_averages_near_points_and_opens_layers_for_others():
    memory = LayeredDepth(CAMERA, 4, at((0.01, 0.01, 2.0), (5.0, 0.01, -1.0)))  # the second is behind the camera
    memory.add(at((0.01, 0.01, 3.0), (0.01, 0.01, 2.012), (0.5, 0.01, 1.94), (5.02, 0.01, -1.004)))
    memory.add(at((0.01, 0.01, 2.012)))
    np.testing.assert_allclose(memory.splats.positions[:, 2], [2.008, -1.002, 3, 1.94], rtol=1e-6)
    np.testing.assert_allclose(memory.splats.rgb[:2, 0], [1 / 3, 2], rtol=1e-6)
    guide = memory.guide(CAMERA)
    assert guide[50, 50] == pytest.approx(2.008)
    assert np.isfinite(guide).sum() == 2


def test_views_come_in_order_of_overlap():
    own = true_maps()[1]
    panned = [
        replace(own, view=replace(own.view, camera=replace(own.view.camera, cx=cx))) for cx in (0, 200, 80, 60, 90)
    ]
    assert by_overlap(panned) == [2, 4, 3, 0, 1]


def test_the_adaptation_loss_weighs_the_guide_a_tenth():
    anchors = Anchors(sparse=torch.tensor([[3.0, 0]]), guide=torch.tensor([[0, 6.0]]))
    assert anchors.loss(torch.ones(1, 2)).item() == pytest.approx(2 + 0.1 * 5)


def test_guesses_are_drawn_to_what_the_memory_holds():
    maps = true_maps()
    memory = LayeredDepth(maps[1].view.camera, 1, dense_start(maps[1:2], 1))
    confirmed = np.arange(160) < np.full((120, 1), 20)
    wrong = replace(deepened(maps[0], np.where(confirmed, 1, 1.04)), confirmed=confirmed)
    found = adapted(wrong, memory, task_for(maps))
    np.testing.assert_array_equal(found.planes[:, confirmed], wrong.planes[:, confirmed])
    assert np.median(np.abs(found.planes[0] / maps[0].planes[0] - 1)[~confirmed]) < 0.01


def test_the_layer_normal_is_that_of_a_flat_cloud():
    points = np.random.default_rng(0).normal(size=(500, 2)) @ [[1, 0, 1], [0, 3, 0]] + (40, 0, 9)
    assert abs(layer_normal(points) @ [1, 0, -1]) == pytest.approx(2**0.5)


@pytest.mark.parametrize("side", [1, -1])
def test_hits_lie_on_the_planes_with_a_bias_that_rises_with_distance(side):
    hits = cast(true_maps(), np.array([0, 0, side]), side * np.array([0, 0.5, 1.0]), 8)
    heights = hits.positions[:, 2]
    np.testing.assert_allclose(heights, np.round(2 * heights) / 2, atol=1e-9)
    np.testing.assert_allclose(hits.bias, 1.4 - 6 * heights, atol=1e-6)
    alone = cast(true_maps()[:1], np.array([0, 0, side]), side * np.array([0, 0.5, 1.0]), 8)
    assert len(alone.bias) < len(hits.bias) < 1.7 * len(alone.bias)


def test_virtual_splats_join_the_others_and_learn_all_but_their_places():
    hits = cast(true_maps(), np.array([0, 0, 1.0]), np.array([0, 1.0]), 16)
    part, step = NeuralPlanes(hits, torch.full((3,), 0.3), 8, 2, 0.01, CPU), step_over(splats(5))
    before = part.shape(step.gaussians, 1)
    assert len(before) == 5 + len(hits.bias)
    assert np.ptp(before.opacity_logits[5:].detach().numpy() - hits.bias) < 1e-5
    (before.rgb.sum() + before.opacity_logits.sum() + before.log_scales.sum() + before.positions.sum()).backward()
    part.after_update(step)
    after = part.shape(step.gaussians, 2)
    assert all(
        (getattr(after, name) < getattr(before, name))[5:].all() for name in ("rgb", "opacity_logits", "log_scales")
    )
    assert torch.equal(after.positions, before.positions)
