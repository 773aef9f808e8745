"""Translates a kernel for NVIDIA GPUs, with nothing but the LLVM that numba brings: no CUDA toolkit is needed.

A second process compiles the kernel's own source with lanes one wide, and then gives that code to LLVM's NVIDIA
back end. Thread i of the GPU runs `kernel(i, i + 1, ...)`. The kernel must not allocate.
"""

import hashlib
import os
import pickle
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from llvmlite import binding

from backend.kernels.jit import CACHE
from backend.kernels.lanes import ATOMIC_ADD

ENTRY = "entry"
_TRIPLE, _OLDEST_GPU = "nvptx64-nvidia-cuda", "sm_60"


@cache
def translated(kernel: Any, signature: tuple) -> bytes:
    """PTX whose entry takes the number of threads, then the arguments as numba flattens them."""
    name = f"{kernel.__module__}:{kernel.__name__}"
    path = CACHE / f"{kernel.__name__}-{hashlib.sha256(f'{name}{signature}'.encode()).hexdigest()[:16]}.ptx"
    if not path.exists():
        settings = {"FEWVIEW_KERNELS_FOR_GPU": "1", "NUMBA_LOOP_VECTORIZE": "0", "NUMBA_SLP_VECTORIZE": "0"}
        command, root = [sys.executable, "-m", __name__, name], Path(__file__).parents[2]
        done = subprocess.run(
            command, input=pickle.dumps(signature), capture_output=True, cwd=root, env=os.environ | settings
        )
        if done.returncode:
            raise RuntimeError(f"{name} cannot be translated: {done.stderr.decode(errors='replace')[-300:]}")
        CACHE.mkdir(parents=True, exist_ok=True)
        (partial := path.with_suffix(f".{os.getpid()}")).write_bytes(done.stdout)
        partial.replace(path)
    return path.read_bytes()


def with_entry(kernel: Any, signature: tuple) -> tuple[Any, str]:
    """The kernel's LLVM module, and the text of another that calls it for one thread."""
    kernel.compile(signature)
    compiled = kernel.overloads[signature]
    body, name = binding.parse_assembly(compiled.library.get_llvm_str()), compiled.fndesc.llvm_func_name
    return body, _entry(name, [str(argument.type) for argument in body.get_function(name).arguments])


def translate(kernel: Any, signature: tuple) -> str:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(_TRIPLE).create_target_machine(cpu=_OLDEST_GPU, opt=3)
    body, entry = with_entry(kernel, signature)
    module = binding.parse_assembly(entry)
    for each in (body, module):
        each.triple, each.data_layout = _TRIPLE, str(machine.target_data)
    module.link_in(body)
    for value in (*module.functions, *module.global_variables):
        if value.name != ENTRY and not value.is_declaration:
            value.linkage = "internal"  # so that numba's wrappers for Python are dropped
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    return str(machine.emit_assembly(module))


def _entry(name: str, kinds: list[str]) -> str:
    """numba's functions begin with places for a result and an exception, and a kernel then has `first` and `last`."""
    arguments = ", ".join(f"{kind} %a{index}" for index, kind in enumerate(kinds[4:]))
    return f"""
        define void @{ATOMIC_ADD}(ptr %address, float %value) {{
            %old = atomicrmw fadd ptr %address, float %value monotonic
            ret void
        }}
        declare i32 @"{name}"({", ".join(kinds)})
        define ptx_kernel void @{ENTRY}(i64 %count, {arguments}) {{
            %unused = alloca ptr
            %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
            %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
            %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
            %before = mul i32 %block, %size
            %number = add i32 %before, %thread
            %first = zext i32 %number to i64
            %last = add i64 %first, 1
            %wanted = icmp slt i64 %first, %count
            br i1 %wanted, label %work, label %done
        work:
            call i32 @"{name}"(ptr %unused, ptr %unused, i64 %first, i64 %last, {arguments})
            br label %done
        done:
            ret void
        }}
    """


if __name__ == "__main__":
    _module, _function = sys.argv[1].split(":")
    _ptx = translate(getattr(import_module(_module), _function), pickle.load(sys.stdin.buffer))
    sys.stdout.buffer.write(_ptx.encode())
