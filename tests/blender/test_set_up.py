"""Set-up, with the real venv and pip, but offline and with tiny stand-ins for the packages."""

import subprocess
import sys
import zipfile

import bpy
import pytest

from tests.blender.steps import pump


def write_wheel(folder, name, files, *metadata):
    info = f"{name}-1.0.dist-info"
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            f"{info}/METADATA", "\n".join(["Metadata-Version: 2.1", f"Name: {name}", "Version: 1.0", *metadata])
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
        for path, text in files.items():
            wheel.writestr(path, text)


@pytest.fixture
def packages(addon, tmp_path, monkeypatch):
    """The folder that stands for the extension's own. Its parent stands for the package index."""
    (own := tmp_path / "in the zip").mkdir()
    trial = "import os, sys, torch; os.mkdir(sys.argv[-1])"
    extra = "Provides-Extra: cuda", 'Requires-Dist: for_gpus; extra == "cuda"'
    write_wheel(own, "fewview", {"backend/__main__.py": trial}, "Requires-Dist: torch", *extra)
    (own / "constraints.txt").write_text("torch==1.0\n")
    for name in ("torch", "for_gpus"):
        write_wheel(tmp_path, name, {f"{name}.py": ""})
    for name, value in {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path), "PIP_CONSTRAINT": ""}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(addon.service.environment, "PACKAGES", own)
    chosen, system = addon.preferences.preferences(), bpy.context.preferences.system
    chosen.python, chosen.torch_index, system.use_online_access = "", "", True
    yield own
    system.use_online_access = False


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for nvidia-smi is a shell script")
def test_set_up_makes_an_environment_of_its_own(addon, packages, monkeypatch):
    (driver := packages.parent / "nvidia-smi").write_text("#!/bin/sh\necho GPU 0\n")
    driver.chmod(0o755)
    bpy.ops.fewview.set_up(wait=False)
    bpy.ops.wm.read_homefile(use_empty=True)  # it goes on in another file
    fractions = []
    pump(addon, until=lambda: fractions.append(addon.tasks.status.fraction))
    assert addon.tasks.status.messages == [("CHECKMARK", "The backend is ready.")]
    assert len(set(fractions)) > 4
    code = "import for_gpus; print(for_gpus.__file__)"
    found = subprocess.run([*addon.service.local.python(), "-c", code], capture_output=True, text=True, check=True)
    assert found.stdout.startswith(str(addon.preferences.user_folder()))

    (update := packages.with_name("updated")).mkdir()
    write_wheel(update, "fewview", {"backend/__main__.py": ""})
    monkeypatch.setattr(addon.service.environment, "PACKAGES", update)
    assert addon.service.environment.exists() and not addon.service.local.python()


def test_a_failure_is_explained(addon, packages):
    (packages / "constraints.txt").write_text("torch==2.0\n")
    with pytest.raises(RuntimeError, match=r"Installing PyTorch failed\. ERROR: .*set-up\.log"):
        bpy.ops.fewview.set_up()
    assert not addon.service.environment.exists()


def test_without_room_the_backend_that_is_there_stays(addon, packages, monkeypatch):
    (folder := addon.service.environment.folder()).mkdir(parents=True, exist_ok=True)
    (folder / "fewview.json").write_text("{}")
    monkeypatch.setattr(addon.service.environment, "_CPU_GIGABYTES", 10**9)
    with pytest.raises(RuntimeError, match=r"needs \d+ GB in .*, where there is room for"):
        bpy.ops.fewview.set_up()
    assert addon.service.environment.exists()


def test_cancel_ends_the_installer(addon, packages, monkeypatch):
    started, spawn = [], addon.processes.spawn
    monkeypatch.setattr(addon.processes, "spawn", lambda *a, **k: started.append(spawn(*a, **k)) or started[-1])
    bpy.ops.fewview.set_up(wait=False)
    pump(addon, until=lambda: started)
    bpy.ops.fewview.cancel()
    assert started[0].returncode not in (None, 0)
    assert not addon.service.environment.exists()
