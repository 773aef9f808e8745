"""CoherentGS's representation and losses."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from backend.fit.methods.coherentgs.decoder import Decoder, depth_layers
from backend.fit.methods.coherentgs.flow import aligned, correspondences
from backend.fit.methods.coherentgs.losses import Multisampling, PyramidL1, TotalVariation
from backend.fit.methods.coherentgs.rays import OnRays, Sheet, Tuning, cyclic_rate
from tests.fit.stage import CPU, deepened, drawn, splats, step_over, true_maps


def on_rays(maps, decoders=(None, None)):
    sheets = [Sheet(own, maps, 0.5, CPU) for own in maps]
    return OnRays(sheets, correspondences(true_maps()), Tuning(decoders, (2, 2), (1e-4, 1e-5), 4, 2, unit=2.0), CPU)


def test_the_decoder_has_the_published_stages():
    widths = [stage.out_channels for stage in Decoder(15, 504, 0.02).stages]
    assert widths == [15 * width for width in (16, 16, 16, 8, 8, 8, 4, 4)] + [5]
    small = Decoder(2, 32, 0.1)
    assert small(0.5, 30, 41).shape == (5, 30, 41)
    assert not torch.allclose(small(0.0, 8, 8), small(0.5, 8, 8))


def test_layers_follow_the_gaps_in_depth():
    truth = np.random.default_rng(0).integers(5, size=(40, 40))
    np.testing.assert_array_equal(depth_layers(np.array([1, 2, 4, 5, 9.0])[truth]), truth)
    assert not depth_layers(np.ones((8, 8))).any()


def test_each_pixel_moves_along_its_ray_by_its_layer_s_channel():
    decoders, outputs = (Decoder(1, 8, 0), Decoder(1, 8, 0)), torch.linspace(0, 0.004, 5)
    for decoder in decoders:
        decoder.stages[-1].bias.data[:] = outputs
    part, own = on_rays(true_maps(), decoders), true_maps()[0]
    assert len(part.start) == 3 * 160 * 120
    step = step_over(part.start, number=2)
    with torch.no_grad():
        shaped = part.shape(step.gaussians, 2).select(slice(160 * 120))
        part.after_update(step)
    x, y, depth = own.view.camera.project(shaped.positions.numpy())
    own_output = outputs.tanh()[part.sheets[0].layers.flatten()].numpy()
    np.testing.assert_allclose([x, y], np.reshape(own.view.camera.pixel_centres(), (2, -1)), atol=0.01)
    np.testing.assert_allclose(depth, 1 / own.planes[0].ravel() + 2 * 50 * own_output, rtol=1e-4)
    np.testing.assert_allclose(shaped.opacity_logits, 100 * own_output, atol=1e-5)

    sizes = step.gaussians.log_scales.detach()[: 160 * 120]
    np.testing.assert_allclose(sizes.exp().T, [0.6 * depth / own.view.camera.fy] * 3, rtol=1e-4)
    with torch.no_grad():
        sizes[:] = -1
        part.after_update(replace(step, number=6))  # in the second phase, sizes are left to the fit
    assert (sizes == -1).all()


def test_alignment_undoes_a_wrong_scale_and_offset():
    maps = true_maps()
    wrong = [
        replace(own, planes=np.stack([1 / (scale / own.planes[0] + offset), *own.planes[1:]]))
        for own, scale, offset in zip(maps, (0.7, 1.0, 1.3), (1.0, -0.5, 0.2), strict=True)
    ]
    for found, truth in zip(aligned(wrong, correspondences(maps)), maps, strict=True):
        np.testing.assert_allclose(found.planes[0], truth.planes[0], rtol=0.005)


def test_the_flow_loss_is_the_distance_between_matched_points():
    maps, render, step = true_maps(), drawn(torch.zeros(3, 1, 1)), step_over(splats(1))
    expected = 0
    for pair in correspondences(maps)[:2]:
        points = maps[0].points(*pair.pixels[0, ::-1].astype(int))
        expected += 0.01 * pair.share * np.abs(0.1 * (points - maps[0].view.camera.centre)).mean() / 2
    assert on_rays(maps).loss(render, step).item() < 0.01 * expected
    assert on_rays([deepened(maps[0], 1.1), *maps[1:]]).loss(render, step).item() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("number", "across_layers"), [(0, 0.65), (10, 0)])
def test_total_variation_comes_to_ignore_steps_between_layers(number, across_layers):
    depth, layers = torch.tensor([1.0, 3, 4]).expand(1, 2, 3), torch.tensor([0, 1, 1]).expand(2, 3)
    loss = TotalVariation([layers], 1).loss(
        drawn(torch.zeros(3, 2, 3), depth=depth), step_over(splats(1), number=number)
    )
    assert loss.item() == pytest.approx(5 * (across_layers * (1 / 2 - 1 / 4) + (1 / 4 - 1 / 5)) / 2)


def test_the_pyramid_sees_coarse_errors_alone():
    step, chequers = step_over(splats(1)), torch.tensor([[1.0, -1], [-1, 1]]).repeat(3, 16, 16)
    assert PyramidL1().loss(drawn(chequers), step) == 0
    assert PyramidL1().loss(drawn(torch.ones(3, 32, 32)), step).item() == pytest.approx(0.8 * 15 / 32)


def test_multisampling_starts_late_and_takes_every_size():
    step, part = step_over(splats(1)), Multisampling(since=30, most=4)
    assert {part.samples(replace(step, number=number)) for number in range(1, 31)} == {1}
    assert {part.samples(replace(step, number=number)) for number in range(31, 150, 3)} == {1, 2, 3, 4}


def test_the_cyclic_rate_is_torch_s_triangular2():
    optimiser = torch.optim.SGD([torch.zeros(1)])
    scheduler = torch.optim.lr_scheduler.CyclicLR(optimiser, 1e-6, 1e-4, 4, mode="triangular2")
    for number in range(20):
        assert cyclic_rate(number, 4, 1e-4) == pytest.approx(scheduler.get_last_lr()[0])
        optimiser.step()
        scheduler.step()
