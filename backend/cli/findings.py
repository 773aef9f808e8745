"""What this machine can use."""

import platform
from importlib.metadata import version

import torch
import zmq
from llvmlite.binding import get_host_cpu_features

from backend.devices import choose_device, gpu_obstacle
from backend.kernels.jit import is_compiled
from backend.kernels.threads import THREADS
from protocol import __version__
from protocol.settings import Device


def findings() -> dict[str, str]:
    features = get_host_cpu_features()
    vectors = next((name for name in ("avx512f", "avx2", "avx", "neon", "sse2") if features.get(name)), "default")
    obstacle = gpu_obstacle()
    return {
        "Fewview": __version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "Libraries": ", ".join(f"{name} {version(name)}" for name in ("torch", "numba", "numpy", "pyzmq")),
        "CPU": f"{THREADS} threads, {vectors} vectors",
        "Kernels": "compiled" if is_compiled() else "not compiled yet; the first job does that",
        "GPU": f"not usable: {obstacle}" if obstacle else f"{torch.cuda.get_device_name()}, passed a test render",
        "Server": "ready" if zmq.has("curve") else "not usable: this pyzmq was built without CURVE",
        "Jobs will use": choose_device(Device.AUTO).name,
    }
