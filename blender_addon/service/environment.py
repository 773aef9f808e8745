"""The backend's own Python environment, made from the wheel in the extension. Blender's Python is never changed."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from .. import processes
from ..preferences import user_folder
from ..protocol.errors import FewviewError
from ..steps import Steps, offload
from ..tasks import Status

PACKAGES = Path(__file__).parent / "packages"
"""The build puts the backend's wheel here, and constraints.txt with the releases that it was tested with."""
FORMAT = 1

_CUDA_BUILD = "cu130"


def folder() -> Path:
    return user_folder() / "backend"


def python() -> list[str]:
    """The command. It is isolated from the user's own packages and PYTHONPATH."""
    return [str(folder() / ("Scripts/python.exe" if os.name == "nt" else "bin/python")), "-I"]


def exists() -> bool:
    return _stamp_path().exists()


def is_current() -> bool:
    """False before set-up, and after the extension has been updated or Blender has moved."""
    return exists() and _stamp_path().read_text() == _stamp(PACKAGES)


def set_up(torch_index: str, priors: bool, status: Status) -> Steps[str]:
    """The stamp is written last, so what a failure or Cancel leaves behind is never taken for a backend."""
    log = user_folder() / "set-up.log"
    log.write_bytes(b"")
    _stamp_path().unlink(missing_ok=True)

    def run(stage: str, command: Sequence[str | Path], begins: float, ends: float, lines: int) -> Steps[None]:
        """pip does not tell how much is left, so progress goes by how many `lines` such a step usually prints."""

        def hear(line: str) -> None:
            fraction = status.fraction + (ends - status.fraction) * 2 / lines
            status.tell(stage, fraction, _summary(line) or status.detail)

        status.tell(stage, begins, "This takes a few minutes")
        if not (yield from processes.run(command, log, hear, cwd=user_folder())):
            raise FewviewError(f"{stage} failed. {processes.last_words(log)}. The whole log is {log}")

    gpu = shutil.which("nvidia-smi") and (yield from processes.run(["nvidia-smi", "-L"], log, lambda line: None))
    pip = [*python(), "-u", "-m", "pip", "install", "--no-input", "--prefer-binary", "--disable-pip-version-check"]
    pip += ["--constraint", str(PACKAGES / "constraints.txt")]
    index = ["--index-url", f"{torch_index.rstrip('/')}/{_CUDA_BUILD if gpu else 'cpu'}"] if torch_index else []
    extras = ",".join(name for name, wanted in (("cuda", gpu), ("priors", priors)) if wanted)
    wheel = f"{next(PACKAGES.glob('*.whl'))}{f'[{extras}]' if extras else ''}"
    trial = folder() / "trial"

    yield from run("Making the environment", [sys.executable, "-I", "-m", "venv", "--clear", folder()], 0, 0.05, 4)
    yield from run("Installing PyTorch", [*pip, *index, "torch"], 0.05, 0.45, 30)
    yield from run("Installing Fewview", [*pip, wheel], 0.45, 0.8, 70)
    # This also compiles the kernels, which the first job would otherwise wait for.
    yield from run("Trying it out", [*python(), "-m", "backend", "demo", "--quality=draft", "--out", trial], 0.8, 1, 8)
    yield from offload(shutil.rmtree, trial)
    _stamp_path().write_text(_stamp(PACKAGES))
    return "The backend is ready."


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
