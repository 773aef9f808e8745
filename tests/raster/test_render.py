"""The rasteriser interface: what each map means, and that gsplat is called as its own source asks."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.special import sph_harm_y

from backend.raster import cuda
from backend.raster.cpu import composite as cpu
from backend.raster.harmonics import higher_bands
from backend.raster.render import render
from backend.splats.gaussians import Gaussians
from protocol.camera import Camera
from tests.raster import twin
from tests.raster.test_composite import assert_agree, image_and_gradients, random_scene


def test_harmonics_match_scipy():
    directions = torch.nn.functional.normalize(torch.randn(50, 3, generator=torch.Generator().manual_seed(0)))
    x, y, z = directions.double().numpy().T
    expected = []
    for degree in (1, 2, 3):
        for order in range(-degree, degree + 1):
            value = sph_harm_y(degree, abs(order), np.arccos(z), np.arctan2(y, x))
            expected.append((value.imag if order < 0 else value.real) * (2**0.5 if order else 1))
    np.testing.assert_allclose(higher_bands(directions, 3), np.transpose(expected), atol=1e-5)


def test_maps_of_a_tilted_disc():
    tilt = 0.6
    disc = Gaussians(
        positions=torch.tensor([[0, 0, 4.0]]),
        quats_wxyz=torch.tensor([[np.cos(tilt / 2), 0, np.sin(tilt / 2), 0]], dtype=torch.float32),
        log_scales=torch.tensor([[1, 1, 0.01]]).log(),
        opacity_logits=torch.zeros(1),
        rgb=torch.tensor([[0.2, 0.4, 0.6]]),
        sh_rest=torch.tensor([[[0, 0, 0], [0.5, 0, -2.0], [0, 0, 0]]]),
        backdrop=torch.tensor([False]),
    )
    camera = Camera(9, 9, 20.0, 20.0, 4.5, 4.5, np.eye(4))
    maps = render(disc, camera, depth=True, normals=True, features=torch.tensor([[7.0, -3.0]]))
    centre = {name: (value / maps.alpha)[:, 4, 4] for name, value in vars(maps).items()}
    assert maps.alpha[0, 4, 4] == pytest.approx(0.5, abs=1e-3)
    np.testing.assert_allclose(centre["rgb"], [0.2 + 0.5 * 0.48860, 0.4, 0], atol=1e-4)
    np.testing.assert_allclose(centre["depth"], [4], atol=1e-4)
    np.testing.assert_allclose(centre["normals"], [-np.sin(tilt), 0, -np.cos(tilt)], atol=1e-4)
    np.testing.assert_allclose(centre["features"], [7, -3], atol=1e-4)


def test_the_gsplat_call_on_a_stand_in(monkeypatch):
    """Without a GPU: the twin behind the signature and shapes of gsplat 1.5's `rasterization`."""

    def rasterization(means, quats, scales, opacities, colors, viewmats, Ks, width, height, near_plane, eps2d, packed):
        assert (viewmats.shape, Ks.shape, near_plane, eps2d) == ((1, 4, 4), (1, 3, 3), 0.01, 0.3)
        assert viewmats.dtype == Ks.dtype == torch.float32
        assert opacities.max() <= 0.9991
        (fx, _, cx), (_, fy, cy), _ = Ks[0].tolist()
        camera = Camera(width, height, fx, fy, cx, cy, np.linalg.inv(viewmats[0].double().numpy()))
        image = twin.composite(means, quats, scales, opacities, colors, camera).permute(1, 2, 0)[None]
        return image[..., :-1], image[..., -1:], {}

    monkeypatch.setitem(sys.modules, "gsplat", SimpleNamespace(rasterization=rasterization))
    scene = random_scene(0)
    found, expected = (image_and_gradients(each.composite, *scene, device="cpu") for each in (cuda, cpu))
    assert_agree(found, expected, 1e-2)
