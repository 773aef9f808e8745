"""Chooses where a job is fitted. A GPU is used only after it has drawn a test scene as the CPU does."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from backend.depth.stage import try_out
from backend.kernels.threads import THREADS
from backend.raster.cpu import composite as cpu
from backend.raster.cuda import composite as cuda
from protocol.camera import Camera
from protocol.errors import FewviewError
from protocol.settings import Device


@dataclass(frozen=True)
class Choice:
    device: torch.device
    name: str
    reason: str


def choose_device(wanted: Device) -> Choice:
    on_cpu = torch.device("cpu"), f"CPU ({THREADS} threads)"
    if wanted == Device.CPU:
        return Choice(*on_cpu, "it was asked for")
    if obstacle := gpu_obstacle():
        if wanted == Device.CUDA:
            raise FewviewError(f"The GPU cannot be used: {obstacle}. Set the device to auto or cpu.")
        return Choice(*on_cpu, obstacle)
    return Choice(torch.device("cuda"), torch.cuda.get_device_name(), "it passed a test")


def claim_gpu(slot: int) -> int:
    """Makes this process use that one of the machine's GPUs. Returns how many can be used."""
    if torch.cuda.is_available():
        with suppress(RuntimeError):  # the test render finds and explains a broken driver
            torch.cuda.set_device(slot % torch.cuda.device_count())
    return 0 if gpu_obstacle() else torch.cuda.device_count()


@cache
def gpu_obstacle() -> str | None:
    """Why CUDA cannot be used, or None if it works."""
    if not torch.version.cuda:
        return "this build of PyTorch has no CUDA"
    if not torch.cuda.is_available():
        return "no NVIDIA GPU with a working driver was found"
    gpu = torch.device("cuda")
    try:
        drawn_well = torch.allclose(_test_render(gpu), _test_render(torch.device("cpu")), rtol=0.02, atol=0.01)
        return None if drawn_well and try_out(gpu) else "it drew or measured a test scene wrongly"
    except Exception as error:  # an old driver, a GPU that torch was not built for and a full one all look different
        return f"it failed a test ({error!r:.300})"


def _test_render(device: torch.device) -> torch.Tensor:
    """The picture of one splat and the gradient of its scales, as one vector."""
    values = [[0.1, 0.0, 2.0]], [[1.0, 0.2, 0.0, 0.0]], [[0.3, 0.2, 0.1]], [0.7], [[0.9, 0.5, 0.1]]
    positions, quats, scales, opacities, rgb = (torch.tensor(each, device=device).requires_grad_() for each in values)
    camera = Camera(32, 32, 30.0, 30.0, 16.0, 16.0, np.eye(4))
    image = (cuda if device.type == "cuda" else cpu).composite(positions, quats, scales, opacities, rgb, camera)
    return torch.cat([image.flatten(), torch.autograd.grad(image.mean(), scales)[0].flatten()]).detach().cpu()
