"""The zip, and the interface that it adds."""

import ast
import graphlib
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path
from types import SimpleNamespace

import bpy
import pytest

from tests.blender import stage
from tests.blender.panels import asked, drawn
from tests.servers import ROOT


def test_the_zip_is_valid_and_thin(addon, extension):
    validator = next(Path(bpy.utils.resource_path("LOCAL")).rglob("blender_ext.py"))
    assert subprocess.run([sys.executable, validator, "validate", extension]).returncode == 0
    assert Path(extension).stat().st_size < 12e6
    assert not {"torch", "backend"} & sys.modules.keys()
    with zipfile.ZipFile(next(addon.service.environment.PACKAGES.glob("fewview-*.whl"))) as wheel:
        assert {"backend/serve/attached.py", "protocol/client.py"} <= set(wheel.namelist())


@pytest.mark.parametrize("python", [311, 313, 314])
def test_every_platform_has_every_wheel(extension, python):
    manifest = tomllib.loads(zipfile.ZipFile(extension).read("blender_manifest.toml").decode())
    assert manifest["platforms"] == ["linux-x64", "windows-x64", "macos-arm64"]
    for platform in ("manylinux.*x86_64", "win_amd64", "macosx.*(arm64|universal2)"):
        fitting = set()
        for name, _, version, abi, system in (Path(wheel).stem.split("-") for wheel in manifest["wheels"]):
            runs = abi in ("none", f"cp{python}") or (abi == "abi3" and int(version[2:]) <= python)
            if runs and re.search(f"^any$|{platform}", system):
                fitting.add(name)
        assert fitting == {"msgpack", "plyfile", "pyzmq"}


def test_imports_between_folders_go_one_way():
    needs = {}
    for path in (root := ROOT / "blender_addon").rglob("*.py"):
        parts = path.relative_to(root).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                names = [node.module.partition(".")[0]] if node.module else [each.name for each in node.names]
                needs.setdefault(parts[0], set()).update(names)
    order = list(graphlib.TopologicalSorter(needs).static_order())  # which raises at a cycle
    assert order.index("results") < order.index("jobs") < order.index("__init__")


def test_it_can_be_turned_off_and_on(addon):
    bpy.ops.preferences.addon_disable(module=addon.__name__)
    assert not hasattr(bpy.context.scene, "fewview")
    assert not [each for each in bpy.app.handlers.load_pre if "fewview" in each.__module__]
    bpy.ops.preferences.addon_enable(module=addon.__name__)
    assert hasattr(bpy.types, "FEWVIEW_PT_main")


def test_everything_has_a_tooltip(addon):
    for kind in addon.CLASSES:
        assert kind.__doc__ or not issubclass(kind, bpy.types.Operator | bpy.types.Menu), kind
        hints = [item for base in kind.__mro__ for item in vars(base).get("__annotations__", {}).items()]
        for name, field in (item for item in hints if hasattr(item[1], "keywords")):
            assert field.keywords.get("description") or "HIDDEN" in field.keywords["options"], name
            assert all(len(tip.split()) > 2 for _, _, tip, *_ in field.keywords.get("items", ())), name


def test_the_panel_asks_for_set_up_and_then_names_the_device(addon):
    own, addon.preferences.preferences().python = addon.preferences.preferences().python, ""
    stage.build()
    assert "Allow Online Access" in drawn(addon)
    assert not bpy.ops.fewview.set_up.poll() and not bpy.ops.fewview.reconstruct.poll()
    addon.preferences.preferences().python = own
    assert "Starting the backend" in drawn(addon)
    assert bpy.app.timers.is_registered(addon.service.probe.pump)
    assert asked(addon).device in drawn(addon)
    assert "fewview.set_up" not in drawn(addon)


def test_the_panel_shows_a_running_job_and_a_result(addon, result):
    assert "show_coverage" in drawn(addon) and "fewview.cancel" not in drawn(addon)
    bpy.ops.fewview.reconstruct(wait=False)
    addon.tasks.status.warn("Mind the gap.")
    assert "fewview.cancel" in drawn(addon) and "Mind the gap." in drawn(addon)


def test_time_left_is_what_the_stage_so_far_suggests(addon, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(addon.status, "time", clock)
    status = addon.status.Status()
    for now, fraction in ((100, 0.2), (110, 0.4)):  # noqa: B007
        status.tell("Fitting", fraction)
    assert status.outlook == "About 30 s left in this step"
    now = 130
    assert status.outlook == "No progress for 20 s"
