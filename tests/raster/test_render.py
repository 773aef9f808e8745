"""The rasteriser interface: what each map means."""

import numpy as np
import pytest
import torch
from scipy.special import sph_harm_y

from backend.raster.harmonics import higher_bands
from backend.raster.render import render
from backend.splats.gaussians import Gaussians
from protocol.camera import Camera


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
