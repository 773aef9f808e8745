"""Each measure against a known answer."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from backend.cameras.frame import SceneFrame
from backend.evaluation.perceptual import BLOCKS, Lpips
from backend.evaluation.pictures import Pair, compare
from backend.evaluation.protocols import Rules, Split
from backend.evaluation.results import read_splats
from backend.evaluation.robustness import Mixture, inter_model_robustness, pair_costs
from backend.evaluation.surfaces import surface_scores
from backend.files.ply import write_splats
from backend.views.view import View
from tests.fit.stage import CAMERA, CPU, splats

FRAME = SceneFrame(np.zeros(3), 1.0)


def test_psnr_and_ssim_are_scikit_image_s():
    """With a black margin, since it leaves out the border that 3DGS pads."""
    a, noise = np.pad(np.random.default_rng(0).random((2, 3, 30, 40), np.float32), ((0, 0), (0, 0), (12, 12), (12, 12)))
    b = 0.8 * a + 0.2 * noise
    scores = Pair(torch.tensor(a), torch.tensor(b), torch.ones(a.shape[1:], dtype=torch.bool)).scores()
    _, similarity = structural_similarity(
        a, b, data_range=1, channel_axis=0, gaussian_weights=True, use_sample_covariance=False, full=True
    )
    assert scores == pytest.approx(
        {"psnr": peak_signal_noise_ratio(a, b, data_range=1), "ssim": similarity.mean()}, rel=1e-4
    )


def test_masks_limit_what_is_judged():
    wall = splats(2)
    wall.log_scales[:], wall.opacity_logits[:], wall.backdrop[1] = torch.tensor([[-3.0], [5]]), 20, True
    wall.rgb[:] = 0.3
    rgba = np.full((100, 100, 4), 102, np.uint8)
    rgba[..., 3], rgba[:, 50:] = 255, 0
    view, split = View("", CAMERA, rgba), Split([], [], Rules(background=1), masked=True)
    assert compare(wall, view, FRAME, split, False).scores()["psnr"] == pytest.approx(20, abs=0.1)
    assert compare(wall, view, FRAME, replace(split, masked=False), False).scores()["psnr"] == pytest.approx(
        6.02, abs=0.1
    )
    judged = compare(wall, view, FRAME, replace(split, masked=False), True).judged
    assert judged[50, 50]
    assert judged.float().mean() < 0.05  # the rest is backdrop


def test_splats_are_read_as_they_were_written(tmp_path):
    frame, random = SceneFrame(np.array([5e5, 3, 1]), 7.0), torch.Generator().manual_seed(0)
    given = replace(
        splats(6), sh_rest=torch.randn(6, 8, 3, generator=random), positions=torch.randn(6, 3, generator=random)
    )
    given.backdrop[2] = True
    write_splats(tmp_path / "splats.ply", given.export(frame))
    torch.testing.assert_close(vars(read_splats(tmp_path / "splats.ply", frame)), vars(given))


def test_chamfer_and_f_score_of_half_a_square_at_a_known_height(monkeypatch):
    monkeypatch.setattr("backend.evaluation.surfaces._SAMPLES", 20_000)

    def square(width, height):
        return trimesh.Trimesh(
            [(0, 0, height), (width, 0, height), (width, 1, height), (0, 1, height)], [(0, 1, 2), (0, 2, 3)]
        )

    scores = surface_scores(square(1, 0.03), square(2, 0), Rules(cap=0.05, tolerance=0.04))
    expected = {
        "accuracy": 0.03,
        "precision": 1,
        "completeness": 0.04,
        "recall": 0.513,
        "chamfer": 0.035,
        "f_score": 0.678,
    }
    assert scores == pytest.approx(expected, rel=0.02)
    fine = square(1, 0.003).subdivide_to_size(0.01)
    assert surface_scores(fine, square(1, 0), Rules())["completeness"] == pytest.approx(0.003, rel=0.002)
    sparse = surface_scores(square(1, 0.03), trimesh.PointCloud([(0.5, 0.5, 0), (5, 0.5, 0.03)]), Rules(dense=False))
    assert sparse == pytest.approx({"completeness": 2.015, "recall": 0})


def test_the_pair_cost_is_the_published_one():
    axes, means = np.random.default_rng(0).normal(size=(2, 4, 3, 3)), np.random.default_rng(1).normal(size=(2, 4, 3))
    a, b = (Mixture(mean, each @ each.mT, np.ones(4) / 4) for mean, each in zip(means, axes, strict=True))
    gap = a.covariances[1] - b.covariances[2]
    expected = ((a.means[1] - b.means[2]) ** 2).sum() + np.trace(gap @ np.linalg.inv(b.covariances[2]) @ gap) / 4
    assert pair_costs(a, b)[1, 2] == pytest.approx(expected)


def test_imr_of_shifted_copies():
    model = replace(splats(50), positions=torch.randn(50, 3, generator=torch.Generator().manual_seed(0)))
    copies = [
        Mixture.of(replace(model, positions=model.positions + torch.tensor([shift, 0, 0]))) for shift in (0, 1, 3)
    ]
    assert inter_model_robustness(copies) == pytest.approx(np.log((1 + 81 + 16) / (1 + 9 + 4)), rel=1e-4)


def test_the_sample_favours_far_splats():
    model = splats(20_000)
    model.positions[:, 2] = torch.linspace(1, 6, 20_000)
    assert np.histogram(Mixture.of(model).means[:, 2], range(1, 7))[0].tolist() == [200, 400, 600, 800, 1000]


def test_lpips_of_a_network_that_passes_colours_through(tmp_path):
    files = pytest.importorskip("safetensors.torch")
    identity = torch.nn.init.dirac_(torch.empty(3, 3, 3, 3))
    layers = {"weight": identity, "bias": torch.zeros(3)}
    files.save_file(
        {f"features.{n}.{k}": v.clone() for block in BLOCKS for n in block for k, v in layers.items()},
        tmp_path / "trunk",
    )
    torch.save(
        {f"lin{n}.model.1.weight": torch.tensor([1.0, 2, 3]).view(1, 3, 1, 1) * n for n in range(5)}, tmp_path / "heads"
    )
    red, green = torch.eye(3)[:2, :, None, None].expand(2, 3, 32, 32)
    assert Lpips(tmp_path / "trunk", tmp_path / "heads", CPU).scores(red, green)["lpips"] == pytest.approx((1 + 2) * 10)
