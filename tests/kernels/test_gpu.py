"""Kernels on the GPU, and as much of that as can be checked without one."""

import subprocess
import sys

import numpy as np
import torch

from backend.depth.stage import estimate_depths
from backend.kernels import gpu, ptx
from backend.raster.cuda.blend import list_entries
from protocol.client import wait
from tests.raster.test_composite import needs_gpu
from tests.scenes import ROOM, views_of


def test_the_gpus_code_is_right_on_a_pretend_gpu(tmp_path):
    subprocess.run([sys.executable, "-m", "tests.kernels.pretend_gpu", tmp_path], check=True)


def test_translation_runs_apart_and_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(ptx, "CACHE", tmp_path)
    ints, longs = torch.zeros(1, dtype=torch.int32), torch.zeros(1, dtype=torch.int64)
    code = ptx.translated(list_entries, gpu.signature_of((ints, longs, ints[None], 1, ints, ints)))
    assert b".entry entry(" in code
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [code]


@needs_gpu
def test_the_gpu_measures_what_the_cpu_does():
    here, there = (wait(estimate_depths(views_of(ROOM), 3, 0, torch.device(name)))[0][1] for name in ("cpu", "cuda"))
    assert abs(here.confirmed.mean() - there.confirmed.mean()) < 0.02
    assert np.median(np.abs(here.planes[0] / there.planes[0] - 1)) < 0.002
