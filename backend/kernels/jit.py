"""The compiler options that all kernels share."""

from pathlib import Path
from typing import Any

from numba import njit

# Every fast-math flag but "nnan" and "ninf": kernels rely on comparisons with NaN being false.
_OPTIONS = {"fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"}, "error_model": "numpy", "no_cfunc_wrapper": True}

kernel = njit(cache=True, nogil=True, **_OPTIONS)
"""An entry point, cached on disk. It releases the GIL, so `threads.spread` can run it on every core."""

inlined = njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
"""A helper that kernels call. It counts no references, so it must neither allocate nor return an array."""


def is_cached(entry_point: Any) -> bool:
    """Whether a kernel has been compiled on this machine before."""
    function = entry_point.py_func
    pattern = f"{Path(function.__code__.co_filename).stem}.{function.__name__}-*.nbi"
    return any(Path(entry_point.stats.cache_path).glob(pattern))
