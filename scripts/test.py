"""Installs all that the tests need, then runs ruff, mypy, the backend's tests, and the add-on's in each Blender.

Everything goes into .venv* folders in the checkout, but for Blender's system libraries on Debian and Ubuntu.
"""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes.util import find_library
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLENDERS = {"4.5": "3.11", "5.3": "3.13"}
"""Each version of the bpy module, with the one Python that it runs on."""
LIBRARIES = {
    "X11": "libx11-6",
    "Xrender": "libxrender1",
    "Xfixes": "libxfixes3",
    "Xi": "libxi6",
    "xkbcommon": "libxkbcommon0",
    "SM": "libsm6",
    "GL": "libgl1",
    "EGL": "libegl1",
}


def run(*command: str | Path) -> None:
    print("+", *command, flush=True)
    if status := subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(status)


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install_system_libraries() -> None:
    if sys.platform == "linux" and shutil.which("apt-get") and not all(map(find_library, LIBRARIES)):
        apt = ["apt-get", "-qq"] if os.geteuid() == 0 else ["sudo", "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "-y", *LIBRARIES.values(), "libgl1-mesa-dri")


def install_blender(python: Path, blender: str) -> Path:
    """bpy pins numpy, so it lives apart. uv finds or fetches the Python that it needs."""
    if not (blender_python := python_in(environment := ROOT / f".venv-blender-{blender}")).exists():
        run(python, "-m", "uv", "venv", "--quiet", "--no-project", "--python", BLENDERS[blender], environment)
    run(python, "-m", "pip", "--python", blender_python, "install", "--quiet", f"bpy=={blender}.*", "pytest")
    return blender_python


def main() -> None:
    install_system_libraries()
    if not (python := python_in(ROOT / ".venv")).exists():
        run(sys.executable, "-m", "venv", ".venv")
    run(python, "-m", "pip", "install", "--quiet", "--editable", ".[test]")
    run(python, "-m", "ruff", "check")
    run(python, "-m", "ruff", "format", "--check")
    with ThreadPoolExecutor(1) as meanwhile:  # the tests begin by compiling, which leaves a core free
        typed = meanwhile.submit(run, python, "-m", "mypy")
        blenders = [meanwhile.submit(install_blender, python, blender) for blender in BLENDERS]
        run(python, "-m", "pytest", "-q")
    typed.result()

    os.environ["FEWVIEW_TEST_PYTHON"] = str(python)
    for blender in blenders:
        run(blender.result(), "-m", "pytest", "-q", "tests/blender")


if __name__ == "__main__":
    main()
