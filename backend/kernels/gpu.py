"""Runs kernels on an NVIDIA GPU, on torch's tensors and in its stream. It needs only the driver."""

import ctypes
import struct
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from backend.kernels.ptx import ENTRY, translated

_BLOCK = 128
_SLOTS = {int: "q", float: "d", np.float32: "f4x", np.float64: "d", np.int64: "q"}
"""Each argument takes eight bytes."""
_functions: dict[tuple, ctypes.c_void_p] = {}


def copied(value: Any, device: torch.device) -> Any:
    """Arrays, also within tuples, as tensors on a GPU. For the CPU they are left as they are."""
    if device.type == "cpu":
        return value
    return mapped(value, lambda leaf: torch.tensor(leaf, device=device) if isinstance(leaf, np.ndarray) else leaf)


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(mapped(item, change) for item in value)
    return change(value)


def launch(kernel: Any, count: int, *arguments: Any) -> None:
    """As `threads.spread`, with tensors for arrays and a thread for each item. It does not wait."""
    if not count:
        return
    slots, values = flattened((count, *arguments))
    key = kernel, "".join(slots), torch.cuda.current_device()
    if key not in _functions:
        _functions[key] = _loaded(translated(kernel, signature_of(arguments)))
    words = np.frombuffer(struct.pack("=" + key[1], *values), np.uint64)
    addresses = np.arange(words.ctypes.data, words.ctypes.data + words.nbytes, 8, dtype=np.uint64)
    stream, blocks = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream), -(-count // _BLOCK)
    _call("cuLaunchKernel", _functions[key], blocks, 1, 1, _BLOCK, 1, 1, 0, stream, addresses.ctypes, None)


def signature_of(arguments: tuple) -> tuple:
    def stand_in(leaf: Any) -> Any:
        return torch.empty((0,) * leaf.ndim, dtype=leaf.dtype).numpy() if isinstance(leaf, Tensor) else leaf

    return tuple(map(numba.typeof, (0, 0, *mapped(arguments, stand_in))))


def flattened(arguments: tuple) -> tuple[list[str], list[Any]]:
    """The numbers that numba passes for these arguments, each with its `struct` format."""
    slots, values, waiting = list[str](), list[Any](), [arguments]
    while waiting:
        value: Any = waiting.pop()
        if isinstance(value, tuple):
            waiting += reversed(value)
        elif isinstance(value, Tensor):  # numba's array: two owners, count, item size, data, shape and strides
            assert value.is_contiguous()
            size = value.itemsize
            values += [0, 0, value.numel(), size, value.data_ptr(), *value.shape, *(size * n for n in value.stride())]
            slots += "q" * (5 + 2 * value.ndim)
        else:
            slots.append(_SLOTS[type(value)])
            values.append(value)
    return slots, values


def _loaded(code: bytes) -> ctypes.c_void_p:
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    torch.cuda.synchronize()  # makes torch's context this thread's
    _call("cuModuleLoadData", ctypes.byref(module), code)
    _call("cuModuleGetFunction", ctypes.byref(function), module, ENTRY.encode())
    return function


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_driver(), name)(*arguments):
        _driver().cuGetErrorString(status, ctypes.byref(text := ctypes.c_char_p()))
        raise RuntimeError(f"{name} failed: {text.value!r}")


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
