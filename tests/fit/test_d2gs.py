"""D²GS's dropout and far-field loss, against their formulas."""

import numpy as np
import pytest
import torch

from backend.fit.methods.d2gs import FarField, GuidedDropout
from tests.fit.stage import CPU, drawn, splats, step_over, true_maps


@pytest.mark.parametrize(("number", "rate"), [(2, 0.1), (10, 0.3)])
def test_near_and_crowded_splats_are_dropped_most_at_a_rising_rate(number, rate):
    start, points = splats(200), np.random.default_rng(0).uniform(1, 3, (200, 3))
    start.positions[:] = torch.tensor(points)
    depths = points[:, 2]
    gaps = np.sort(np.linalg.norm(points[:, None] - points, axis=2), 1)[:, 1:7].mean(1)
    scores = 0.4 * (depths.max() - depths) / np.ptp(depths) + 0.6 * (gaps.max() - gaps) / np.ptp(gaps)
    expected = rate * np.array([1, 0.7, 0.3])[np.digitize(depths, np.percentile(depths, [33, 67]))] * scores

    part, step = GuidedDropout(500, 0.4, 0.6), step_over(start, number=number)
    np.testing.assert_allclose(part.chances(step), expected, atol=1e-5)
    draws = torch.stack([part.draw_with(step.opacities, step) for _ in range(200)])
    assert draws.unique().tolist() == [0, 0.5]  # survivors are not rescaled
    assert (draws == 0).float().mean() == pytest.approx(expected.mean(), rel=0.1)


def test_density_is_measured_again_when_splats_are_added():
    part, step = GuidedDropout(500), step_over(splats(20))
    part.chances(step)
    assert len(part.chances(step_over(splats(30)))) == 30


def test_the_far_field_is_the_farthest_twentieth():
    picture = torch.ones(3, 120, 160, requires_grad=True)
    loss = FarField(true_maps(), 0.5, CPU).loss(drawn(picture), step_over(splats(1)))
    assert loss.item() == pytest.approx(0.2 + 0.5 * 0.05, rel=0.01)
    weights = torch.autograd.grad(loss, picture)[0][0] * picture.numel()
    assert (weights[:5] > 0.69).all()  # the floor is farthest at the top
    assert (weights[8:] < 0.21).all()
