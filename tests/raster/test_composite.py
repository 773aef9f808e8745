"""Both rasterisers against the torch twin, and the CPU one against finite differences and broken numbers."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from backend.kernels import threads
from backend.raster.cpu import composite as cpu
from backend.raster.cuda import composite as cuda
from protocol.camera import Camera
from tests.raster import twin

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def random_scene(seed, count=150, channels=3):
    """Sizes that end inside tiles and blocks; splats behind, beside and across the frame, some past opacity 1."""
    random = np.random.default_rng(seed)
    world_from_camera = np.eye(4)
    world_from_camera[:3, :3] = Rotation.from_rotvec(random.normal(size=3)).as_matrix()
    world_from_camera[:3, 3] = random.normal(size=3)
    width, height = map(int, random.integers(33, 140, 2))
    camera = Camera(width, height, 70.0, 85.0, 0.4 * width, 0.6 * height, world_from_camera)
    x, y = random.uniform(-0.4, 1.4, (2, count)) * [[width], [height]]
    arrays = (
        camera.unproject(x, y, random.uniform(1, 4, count) * random.choice([1, -1], count, p=[0.9, 0.1])),
        random.normal(size=(count, 4)),
        np.exp(random.uniform(-5, -1, (count, 3))),
        random.uniform(0, 1.2, count),
        random.uniform(0, 1, (count, channels)),
    )
    return [torch.tensor(array, dtype=torch.float32) for array in arrays], camera


def image_and_gradients(composite, tensors, camera, **where):
    leaves = [tensor.to(**where, copy=True).requires_grad_() for tensor in tensors]
    image = composite(*leaves, camera)
    weights = torch.randn(image.shape, generator=torch.Generator().manual_seed(0)).to(image)
    return [value.detach().cpu().double() for value in (image, *torch.autograd.grad((image * weights).sum(), leaves))]


def assert_agree(found, expected, tolerance):
    for name, a, b in zip(("image", "position", "quat", "scale", "opacity", "channel"), found, expected, strict=True):
        assert (a - b).norm() < tolerance * b.norm(), name


@pytest.mark.parametrize(("seed", "count", "channels"), [(0, 150, 3), (1, 333, 1), (2, 17, 7), (3, 600, 15)])
def test_cpu_matches_the_twin(seed, count, channels):
    tensors, camera = random_scene(seed, count, channels)
    found = image_and_gradients(cpu.composite, tensors, camera, device="cpu")
    expected = image_and_gradients(twin.composite, tensors, camera, dtype=torch.float64)
    assert_agree(found, expected, 3e-3)
    assert (found[0] - expected[0]).abs().max() < 1.1 / 255  # one splat on either side of the alpha cut-off


@needs_gpu
@pytest.mark.parametrize(("seed", "channels"), [(0, 3), (1, 7)])
def test_the_gpu_matches_the_cpu(seed, channels):
    tensors, camera = random_scene(seed, channels=channels)
    found = image_and_gradients(cuda.composite, tensors, camera, device="cuda")
    assert_agree(found, image_and_gradients(cpu.composite, tensors, camera, device="cpu"), 3e-3)


@pytest.mark.parametrize("which", range(5))
def test_gradients_match_finite_differences(which):
    """Splats wider than the frame, so that no pixel crosses the alpha cut-off."""
    random = torch.Generator().manual_seed(which)
    camera = Camera(12, 10, 40.0, 40.0, 6.0, 5.0, np.eye(4))
    tensors = [torch.rand(shape, generator=random) for shape in ((3, 3), (3, 4), (3, 3), (3,), (3, 2))]
    tensors[0] = 0.2 * tensors[0] + torch.tensor([[0, 0, 2.0], [0, 0, 2.5], [0, 0, 3.0]])
    tensors[2], tensors[3] = 0.3 + 0.5 * tensors[2], 0.3 + 0.5 * tensors[3]

    def draw(changed):
        return cpu.composite(*tensors[:which], changed, *tensors[which + 1 :], camera)

    exact = torch.autograd.functional.jacobian(draw, tensors[which]).flatten(3)
    steps = 0.01 * torch.eye(tensors[which].numel()).view(-1, *tensors[which].shape)
    measured = torch.stack([draw(tensors[which] + step) - draw(tensors[which] - step) for step in steps], -1) / 0.02
    assert (exact - measured).norm() < 0.01 * exact.norm()


def test_one_splat_has_the_textbook_profile():
    camera = Camera(21, 21, 100.0, 100.0, 10.5, 10.5, np.eye(4))
    values = [[0, 0, 5.0]], [[1.0, 0, 0, 0]], [[0.1, 0.1, 0.1]], [0.8], [[0.5]]
    image = cpu.composite(*map(torch.tensor, values), camera)
    alpha = 0.8 * np.exp(-0.5 * np.arange(6) ** 2 / (2**2 + 0.3))
    np.testing.assert_allclose(image[:, 10, 10:16], [0.5 * alpha, alpha], rtol=1e-3)


@pytest.mark.parametrize("poison", [float("nan"), float("inf"), -float("inf"), 1e30, 0.0])
@pytest.mark.parametrize("which", range(4))
def test_broken_numbers_do_not_spread(which, poison):
    tensors, camera = random_scene(5)
    tensors[which][::7] = poison
    image, *gradients = image_and_gradients(cpu.composite, tensors, camera, device="cpu")
    assert image.isfinite().all()
    assert all(gradient[torch.arange(150) % 7 > 0].isfinite().all() for gradient in gradients)


def test_no_splats_give_an_empty_picture():
    tensors, camera = random_scene(0, count=0)
    image, *_ = image_and_gradients(cpu.composite, tensors, camera, device="cpu")
    assert image.shape == (4, camera.height, camera.width)
    assert not image.any()


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    tensors, camera = random_scene(4, count=2000)
    expected = image_and_gradients(cpu.composite, tensors, camera, device="cpu")
    monkeypatch.setattr(threads, "THREADS", threads.THREADS + 3)
    assert all(map(torch.equal, image_and_gradients(cpu.composite, tensors, camera, device="cpu"), expected))
