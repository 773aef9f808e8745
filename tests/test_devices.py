"""Choosing a device on machines whose GPU set-up is broken in the usual ways."""

import pytest
import torch

from backend import devices
from protocol.errors import FewviewError
from protocol.settings import Device


def crash():
    raise AttributeError("'NoneType' object has no attribute 'CameraModelType'")


@pytest.fixture
def pretend_gpu(monkeypatch):
    """Sets what the GPU's test render gives, as a function of the right answer."""
    right = devices._test_render(torch.device("cpu"))

    def pretend(on_gpu):
        monkeypatch.setattr(devices, "_test_render", lambda device: on_gpu(right) if device.type == "cuda" else right)

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Pretend GPU")
    monkeypatch.setattr(devices, "try_out", lambda device: True)
    devices.gpu_obstacle.cache_clear()
    yield pretend
    devices.gpu_obstacle.cache_clear()


def test_a_working_gpu_is_chosen(pretend_gpu):
    pretend_gpu(lambda right: right + 1e-4)
    assert devices.choose_device(Device.AUTO).device.type == "cuda"
    assert devices.choose_device(Device.CPU).device.type == "cpu"


@pytest.mark.parametrize(("on_gpu", "reason"), [(lambda _: crash(), "failed a test"), (torch.zeros_like, "wrongly")])
def test_a_broken_gpu_is_explained(pretend_gpu, on_gpu, reason):
    pretend_gpu(on_gpu)
    choice = devices.choose_device(Device.AUTO)
    assert choice.device.type == "cpu"
    assert reason in choice.reason
    with pytest.raises(FewviewError, match=reason):
        devices.choose_device(Device.CUDA)
