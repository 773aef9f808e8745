"""The virtual stereo pair, and StereoGS's start and loss."""

import numpy as np
import pytest
import torch

from backend.depth.round_trip import consistent
from backend.fit.binocular import baseline_for, stereo_depth, valid_disparities
from backend.fit.methods.stereogs import StereoLoss
from backend.priors.stereo import semi_global
from backend.splats.start import consistent_start, grid
from tests.fit.stage import deepened, dense_start, drawn, step_over, task_for, true_maps


def test_each_validity_mask_rejects_its_own_pixels():
    left, right, rgba = np.full((1, 12), 2.0), np.full((1, 12), 2.0), np.full((1, 12, 4), 200, np.uint8)
    left[0, 3:6] = 0, np.nan, np.inf
    right[0, 4:6] = 4.5, 3.5  # where columns 6 and 7 land
    rgba[0, 9, :3], rgba[0, 10, 3] = 20, 0
    assert np.flatnonzero(valid_disparities(left, right, rgba, 2.0)).tolist() == [2, 7, 8, 11]


def test_the_baseline_gives_the_same_disparity_in_any_units():
    for own in (true_maps()[0], deepened(true_maps()[0], 1000)):
        disparities = own.planes[0] * own.view.camera.fx * baseline_for(own)
        assert np.percentile(disparities, 90) == pytest.approx(0.05 * 160, rel=0.01)


@pytest.mark.parametrize("rightwards", [True, False])
def test_a_rendered_pair_gives_the_true_depth(rightwards):
    own = true_maps()[1]
    found = stereo_depth(dense_start(true_maps(), 1), own, semi_global, 2.0, rightwards)
    valid = found.valid.numpy() > 0
    assert valid.mean() > 0.8
    assert not valid[:, 2 if rightwards else -3].any()  # the other camera does not see that edge
    assert np.median(np.abs(found.inverse_depth.numpy() / own.planes[0] - 1)[valid]) < 0.03


def test_a_misleading_matcher_is_not_believed():
    found = stereo_depth(dense_start(true_maps(), 2), true_maps()[1], lambda a, *_: np.full(a.shape[:2], 3.0), 2.0)
    assert not found.valid.any()


def test_the_loss_is_masked_l1_on_inverse_depth_from_its_first_step():
    maps = true_maps()
    truth = maps[0].planes[0] * maps[0].view.camera.fx * baseline_for(maps[0])
    task, start = task_for(maps, stereo=lambda *_: truth), dense_start(maps, 4)
    render = drawn(torch.zeros(3, 120, 160), depth=torch.tensor(2 / maps[0].planes[:1]))
    part = StereoLoss(task, since=2, lifetime=1)
    assert part.loss(render, step_over(start, number=1)) is None
    in_frame = np.arange(160) - truth > -0.5
    expected = (maps[0].planes[0] / 2 * in_frame).mean() * task.depth / 30
    assert part.loss(render, step_over(start, number=2)).item() == pytest.approx(expected, rel=0.02)


def test_the_start_is_dense_only_where_the_views_agree():
    maps = true_maps()
    spoilt = [deepened(maps[0], 1.02), *maps[1:]]
    assert consistent(maps[0], maps, *grid(maps[0], 4)).mean() > 0.85
    assert not consistent(spoilt[0], spoilt, *grid(maps[0], 4)).any()
    off_floor = consistent_start(spoilt, 2).positions[:, 2].abs() > 0.02
    assert off_floor.sum() == pytest.approx(160 * 120 / 3**2, rel=0.03)
