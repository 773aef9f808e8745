"""Runs kernels on an NVIDIA GPU, on torch's tensors and in its stream."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from backend.kernels.ptx import ENTRY, translated

_BLOCK = 128


def copied(value: Any, device: torch.device) -> Any:
    """Arrays, also within tuples, as tensors on a GPU. For the CPU they are left as they are."""
    if device.type == "cpu":
        return value
    return _mapped(value, lambda leaf: torch.tensor(leaf, device=device) if isinstance(leaf, np.ndarray) else leaf)


def launch(kernel: Any, count: int, *arguments: Any) -> None:
    """As `threads.spread`, with tensors for arrays. It does not wait."""
    function = _loaded(kernel, signature_of(arguments), torch.cuda.current_device())
    words = [ctypes.c_int64(count), *_words(arguments)]
    addresses = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    _call("cuLaunchKernel", function, -(-count // _BLOCK), 1, 1, _BLOCK, 1, 1, 0, stream, addresses, None)


def signature_of(arguments: tuple) -> tuple:
    def stand_in(leaf: Any) -> Any:
        return torch.empty((0,) * leaf.ndim, dtype=leaf.dtype).numpy() if isinstance(leaf, Tensor) else leaf

    return tuple(map(numba.typeof, (0, 0, *_mapped(arguments, stand_in))))


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_mapped(item, change) for item in value)
    return change(value)


def _words(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _words(item)
    elif isinstance(value, Tensor):  # numba's array: two owners, count, item size, data, shape and strides
        assert value.is_contiguous()
        strides = (stride * value.itemsize for stride in value.stride())
        yield from map(ctypes.c_int64, (0, 0, value.numel(), value.itemsize, value.data_ptr(), *value.shape, *strides))
    else:
        yield np.ctypeslib.as_ctypes_type(np.result_type(value))(value)


@cache
def _loaded(kernel: Any, signature: tuple, _device: int) -> ctypes.c_void_p:
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    torch.cuda.synchronize()  # makes torch's context this thread's
    _call("cuModuleLoadData", ctypes.byref(module), translated(kernel, signature))
    _call("cuModuleGetFunction", ctypes.byref(function), module, ENTRY.encode())
    return function


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_driver(), name)(*arguments):
        _driver().cuGetErrorString(status, ctypes.byref(text := ctypes.c_char_p()))
        raise RuntimeError(f"{name} failed: {text.value!r}")


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
