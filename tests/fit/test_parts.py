"""The loss, the optimiser and each part of the fit, against their formulas or another implementation."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from backend.fit.adam import Optimiser, Rates
from backend.fit.densify import Densify
from backend.fit.harmonics import RisingDegree
from backend.fit.opacity import Dropout, OpacityDecay, OpacityReset
from backend.fit.photometric import by_convolution, photometric_loss
from tests.fit.stage import splats, step_over


@pytest.mark.parametrize("shape", [(3, 37, 53), (1, 8, 16), (3, 64, 5)])
def test_fused_loss_matches_convolutions_and_scipy(shape):
    image, noise = torch.rand(2, *shape, generator=torch.Generator().manual_seed(1))
    target = 0.7 * image + 0.3 * noise
    losses = [3 * loss(image.requires_grad_(), target) for loss in (photometric_loss, by_convolution)]
    fused, plain = (torch.autograd.grad(loss, image)[0] for loss in losses)
    assert (fused - plain).norm() < 1e-4 * plain.norm()

    a, b = image.detach().double().numpy(), target.double().numpy()
    ma, mb, aa, bb, ab = (
        gaussian_filter(x, (0, 1.5, 1.5), mode="constant", radius=5) for x in (a, b, a * a, b * b, a * b)
    )
    ssim = (
        (2 * ma * mb + 1e-4) * (2 * (ab - ma * mb) + 9e-4) / (ma**2 + mb**2 + 1e-4) / (aa - ma**2 + bb - mb**2 + 9e-4)
    )
    expected = 0.8 * np.abs(a - b).mean() + 0.2 * (1 - ssim.mean())
    assert [loss.item() / 3 for loss in losses] == pytest.approx([expected] * 2, rel=1e-4)


def test_optimiser_matches_torch_and_keeps_momentum_through_surgery():
    ours, theirs = Optimiser(splats(4)), splats(4).positions.requires_grad_()
    reference = torch.optim.Adam([theirs], lr=0.5 * 0.02, eps=1e-15)
    for number, gradient in enumerate(torch.randn(6, 4, 3, generator=torch.Generator().manual_seed(0))):
        if number == 3:
            ours.replace(torch.tensor([True, True, True, False]), splats(1))
        ours.gaussians.positions.grad, theirs.grad = gradient.clone(), gradient.clone()
        ours.step(Rates(0.5, 0, 0, 0, 0, 0), pixel_size=0.02)
        reference.step()
    torch.testing.assert_close(ours.gaussians.positions[:3], theirs[:3])


def test_dropout_hides_its_share_and_keeps_the_mean():
    step = step_over(splats(50_000))
    drawn = Dropout(0.3).draw_with(step.opacities, step)
    assert (drawn == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert drawn.mean() == pytest.approx(0.5, abs=0.01)


def test_opacity_decay_has_the_published_factors():
    step = step_over(splats(7))
    step.opacities.grad = 1e-6 * torch.tensor([1e-6, 1, -5, 1, 0, 0, 0])
    with torch.no_grad():
        OpacityDecay(0.99).after_update(step)
    factors = step.optimiser.gaussians.opacity_logits.detach().sigmoid() / 0.5
    np.testing.assert_allclose(factors, [0.99, 0.9939, 0.9992, 0.9939, 1, 1, 1], atol=1e-4)


@pytest.mark.parametrize(("limit", "expected"), [(100, [0, 0, 1, 1, 2, 4]), (5, [0, 1, 1, 2, 4])])
def test_densify_copies_splits_and_prunes(limit, expected):
    """Splat 0 is small and pulled, 1 large and pulled harder, 2 content, 3 faded, 4 backdrop."""
    start = splats(5)
    start.log_scales[1], start.opacity_logits[3], start.backdrop[4] = -1, -8, True
    step, part = step_over(start), Densify(every=1, max_count=limit)
    step.optimiser.gaussians.positions.grad = torch.tensor([3e-4, 9e-4, 1e-4, 1, 1])[:, None] * torch.eye(3)[0]
    with torch.no_grad():
        part.after_backward(step)
        part.after_update(step)
    after = step.optimiser.gaussians
    assert sorted(after.rgb[:, 0].tolist()) == expected
    halves = after.select(after.rgb[:, 0] == 1)
    np.testing.assert_allclose(halves.log_scales.exp(), np.exp(-1) / 1.6, rtol=1e-5)
    assert not torch.equal(*halves.positions)


@pytest.mark.parametrize(("number", "expected"), [(3, 0.5), (5, 0.01), (10, 0.5)])
def test_opacity_is_reset_in_its_turn_but_never_at_the_end(number, expected):
    step = step_over(splats(2), number=number)
    with torch.no_grad():
        OpacityReset(5).after_update(step)
        assert step.gaussians.opacity_logits.sigmoid() == pytest.approx([expected] * 2)


def test_the_sh_degree_rises_at_its_steps():
    full = replace(splats(2), sh_rest=torch.zeros(2, 15, 3))
    assert [RisingDegree((2, 4, 5)).shape(full, number).sh_rest.shape[1] for number in range(1, 6)] == [0, 3, 3, 8, 15]
