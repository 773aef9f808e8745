"""Run as a program: the GPU's code on this CPU, behind a stand-in for NVIDIA's driver.

Each kernel is translated to PTX as for a real GPU, and then its entry function is compiled for this machine, with
one block as large as the launch. So the arguments' layout and the kernels' logic are both put to the test.
"""

import ctypes
import itertools
import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace

os.environ["FEWVIEW_KERNELS_FOR_GPU"] = "1"

import torch
from llvmlite import binding

from backend.depth.stage import try_out
from backend.kernels import gpu, ptx
from backend.raster.cuda import composite as cuda
from tests.raster import twin
from tests.raster.test_composite import assert_agree, image_and_gradients, random_scene

NUMBERS, THREAD, ENGINES = itertools.count(), ctypes.c_int32(), []
KINDS = {"i64": ctypes.c_int64, "ptr": ctypes.c_void_p, "float": ctypes.c_float, "double": ctypes.c_double}
REGISTERS = """
    @pretend_thread = external global i32
    define i32 @ctaid.x() { ret i32 0 }
    define i32 @ntid.x() { ret i32 0 }
    define i32 @tid.x() {
        %thread = load volatile i32, ptr @pretend_thread
        ret i32 %thread
    }
"""


def translated(kernel, signature):
    code = ptx.translate(kernel, signature)
    assert ".extern" not in code, "the driver would find a function missing"
    assert ".cas." not in code, "an atomic addition became a loop"
    Path(sys.argv[1], f"{kernel.__name__}-{next(NUMBERS)}.ptx").write_text(code)

    body, entry = ptx.with_entry(kernel, signature)
    body.link_in(binding.parse_assembly(re.sub(r"ptx_kernel|llvm\.nvvm\.read\.ptx\.sreg\.", "", entry) + REGISTERS))
    ENGINES.append(binding.create_mcjit_compiler(body, binding.Target.from_default_triple().create_target_machine()))
    kinds = [KINDS[str(argument.type)] for argument in body.get_function(ptx.ENTRY).arguments]
    assert [int(bits) // 8 for bits in re.findall(r"\.param \.[a-z](\d\d) ", code)] == list(map(ctypes.sizeof, kinds))
    ENGINES[-1].finalize_object()
    return ctypes.CFUNCTYPE(None, *kinds)(ENGINES[-1].get_function_address(ptx.ENTRY))


def launch_kernel(function, blocks, _y, _z, threads, _height, _depth, _shared, _stream, addresses, _extra):
    places = ctypes.cast(addresses, ctypes.POINTER(ctypes.c_void_p))
    values = [kind.from_address(places[index]) for index, kind in enumerate(function.argtypes)]
    for THREAD.value in reversed(range(blocks * threads)):
        function(*values)
    return 0


binding.add_symbol("pretend_thread", ctypes.addressof(THREAD))
gpu.translated, gpu._loaded = translated, lambda function: function
gpu._driver = lambda: SimpleNamespace(cuLaunchKernel=launch_kernel)
torch.cuda.current_device, torch.cuda.current_stream = lambda: 0, lambda: SimpleNamespace(cuda_stream=0)

for seed, count, channels in ((0, 150, 3), (1, 600, 3), (2, 17, 7)):
    scene = random_scene(seed, count, channels)
    found = image_and_gradients(cuda.composite, *scene, device="cpu")
    assert_agree(found, image_and_gradients(twin.composite, *scene, dtype=torch.float64), 3e-3)
assert not image_and_gradients(cuda.composite, *random_scene(0, 0), device="cpu")[0].any()

assert try_out(type("Device", (str,), {"type": "cuda"})("cpu"))  # a GPU to us, and the CPU to torch
