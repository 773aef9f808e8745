"""Kernels on the GPU, and as much of that as can be checked without one."""

import os
import re
import subprocess
import sys

import numpy as np
import torch

from backend.depth import level
from backend.depth.stereo import estimate_depths, try_out
from backend.kernels import gpu, ptx
from protocol.client import wait
from tests.raster.test_composite import needs_gpu
from tests.scenes import ROOM, views_of


def test_patchmatch_translates_to_whole_ptx_that_takes_what_we_pass(monkeypatch):
    calls = []
    monkeypatch.setattr(level, "spread", lambda kernel, _, *arguments: calls.append((kernel, arguments)))
    try_out(torch.device("cpu"))
    kernel, arguments = calls[0][0], gpu.copied(calls[0][1], torch.device("meta"))
    code = ptx.translated(kernel, gpu.signature_of(arguments)).decode()
    assert ".extern" not in code
    assert len(re.findall(r"\.param \.", code)) == 1 + len(list(gpu._words(arguments)))


def test_patchmatch_works_with_lanes_one_wide():
    code = "import torch, backend.depth.stereo as s; assert s.try_out(torch.device('cpu'))"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"FEWVIEW_KERNELS_FOR_GPU": "1"}, check=True)


@needs_gpu
def test_the_gpu_measures_what_the_cpu_does():
    here, there = (wait(estimate_depths(views_of(ROOM), 3, 0, torch.device(name)))[0][1] for name in ("cpu", "cuda"))
    assert abs(here.confirmed.mean() - there.confirmed.mean()) < 0.02
    assert np.median(np.abs(here.planes[0] / there.planes[0] - 1)) < 0.002
