"""The backend's own Python environment, made from the wheel in the extension. Blender's Python is never changed."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import bpy

from .. import processes
from ..preferences import user_folder
from ..protocol.errors import FewviewError
from ..status import Status
from ..steps import Steps, offload

PACKAGES = Path(__file__).parent / "packages"
"""The build puts the backend's wheel here, and constraints.txt with the releases that it was tested with."""
FORMAT = 1

_CUDA_BUILD = "cu130"
_CPU_GIGABYTES, _CUDA_GIGABYTES = 2, 7


def folder() -> Path:
    if os.name == "nt":  # in the extension's folder, some of PyTorch's paths would pass Windows' 260 characters
        return Path(os.environ["LOCALAPPDATA"]) / "Fewview" / "{}.{}".format(*bpy.app.version)
    return user_folder() / "backend"


def python() -> list[str]:
    """The command. It is isolated from the user's own packages and PYTHONPATH, and its logs are UTF-8 anywhere."""
    return [str(folder() / ("Scripts/python.exe" if os.name == "nt" else "bin/python")), "-I", "-X", "utf8"]


def exists() -> bool:
    return _stamp_path().exists()


def is_current() -> bool:
    """False before set-up, and after the extension has been updated or Blender has moved."""
    return exists() and _stamp_path().read_text() == _stamp(PACKAGES)


def set_up(torch_index: str, priors: bool, status: Status) -> Steps[str]:
    """The stamp is written last, so what a failure or Cancel leaves behind is never taken for a backend."""
    log = user_folder() / "set-up.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(b"")

    def run(stage: str, command: Sequence[str | Path], begins: float, ends: float, lines: int) -> Steps[None]:
        """pip does not tell how much is left, so progress goes by how many `lines` such a step usually prints."""

        def hear(line: str) -> None:
            fraction = status.fraction + (ends - status.fraction) * 2 / lines
            status.tell(stage, fraction, _summary(line) or status.detail)

        status.tell(stage, begins, "This takes a few minutes")
        if not (yield from processes.run(command, log, hear, cwd=user_folder())):
            raise FewviewError(f"{stage} failed. {processes.last_words(log)}. The whole log is {log}")

    gpu = shutil.which("nvidia-smi") and (yield from processes.run(["nvidia-smi", "-L"], log, lambda line: None))
    yield from _make_room(_CUDA_GIGABYTES if gpu else _CPU_GIGABYTES)
    pip = [*python(), "-u", "-m", "pip", "install", "--no-input", "--prefer-binary", "--disable-pip-version-check"]
    pip += ["--constraint", str(PACKAGES / "constraints.txt")]
    index = ["--index-url", f"{torch_index.rstrip('/')}/{_CUDA_BUILD if gpu else 'cpu'}"] if torch_index else []
    extras = ",".join(name for name, wanted in (("cuda", gpu), ("priors", priors)) if wanted)
    wheel = f"{next(PACKAGES.glob('*.whl'))}{f'[{extras}]' if extras else ''}"
    trial = folder() / "trial"

    yield from run("Making the environment", [sys.executable, "-I", "-m", "venv", folder()], 0, 0.05, 4)
    yield from run("Installing PyTorch", [*pip, *index, "torch"], 0.05, 0.45, 30)
    yield from run("Installing Fewview", [*pip, wheel], 0.45, 0.8, 70)
    # This also compiles the kernels, which the first job would otherwise wait for.
    yield from run("Trying it out", [*python(), "-m", "backend", "demo", "--quality=draft", "--out", trial], 0.8, 1, 8)
    yield from offload(shutil.rmtree, trial)
    _stamp_path().write_text(_stamp(PACKAGES))
    return "The backend is ready."


def _make_room(gigabytes: int) -> Steps[None]:
    """Deletes the last environment, unless even that would leave too little."""
    folder().mkdir(parents=True, exist_ok=True)
    room = shutil.disk_usage(folder()).free + (yield from offload(_size, folder()))
    if room < gigabytes * 1e9:
        raise FewviewError(f"The backend needs {gigabytes} GB in {folder()}, where there is room for {room / 1e9:.1f}.")
    _stamp_path().unlink(missing_ok=True)
    yield from offload(shutil.rmtree, folder())


def _size(tree: Path) -> int:
    return sum(path.lstat().st_size for path in tree.rglob("*"))


def _summary(line: str) -> str | None:
    """Of a line of pip's, such as "Downloading numba-0.62.0-cp311.whl (3.7 MB)"."""
    verb, _, rest = line.partition(" ")
    if verb == "Downloading" and ".whl " in rest:
        return f"Fetching {rest.rpartition('/')[2].partition('-')[0]} {rest.partition(' ')[2]}"
    return "Unpacking" if line.startswith("Installing collected") else None


def _stamp_path() -> Path:
    return folder() / "fewview.json"


@cache
def _stamp(packages: Path) -> str:
    wheel = hashlib.sha256(next(packages.glob("*.whl")).read_bytes()).hexdigest()
    return json.dumps({"format": FORMAT, "wheel_sha256": wheel, "python": sys.executable})
