"""The compiler options and the cache that all kernels share."""

import hashlib
import os
from pathlib import Path

from numba import config, njit
from platformdirs import user_cache_path

FOR_GPU = "FEWVIEW_KERNELS_FOR_GPU" in os.environ
"""Set in the process that translates kernels for a GPU. See `ptx`."""


def _cache_folder() -> Path:
    """One for each state of the kernels' source. numba itself misses a change to a helper in another file."""
    texts = {path: path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))}
    compiled = [text for path, text in texts.items() if b"kernels.jit" in text or path.name == "rules.py"]
    digest = hashlib.sha256(b"".join([__file__.encode(errors="replace"), *compiled])).hexdigest()
    return Path(config.CACHE_DIR or user_cache_path("fewview", appauthor=False)) / f"kernels-{digest[:16]}"


CACHE = _cache_folder()
config.CACHE_DIR = str(CACHE)

# Every fast-math flag but "nnan" and "ninf": kernels rely on comparisons with NaN being false.
_OPTIONS = {"fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"}, "error_model": "numpy", "no_cfunc_wrapper": True}

kernel = njit(cache=not FOR_GPU, _nrt=not FOR_GPU, nogil=True, **_OPTIONS)
"""An entry point, cached on disk. It releases the GIL, so `threads.spread` can run it on every core."""

inlined = njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
"""A helper that kernels call. It counts no references, so it must neither allocate nor return an array."""


def is_compiled() -> bool:
    """Whether these kernels have run on this machine before."""
    return any(CACHE.glob("*/patchmatch.*"))
