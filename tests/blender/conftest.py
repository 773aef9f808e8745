"""The built zip, installed into an empty profile of the real bpy module, with the real backend behind it."""

import importlib
import os
import subprocess
import tempfile
from unittest import mock

import pytest

from tests.servers import BACKEND_PYTHON, ROOT


@pytest.fixture(scope="session")
def extension(tmp_path_factory):
    command = BACKEND_PYTHON, ROOT / "scripts" / "build_addon.py", "--out", tmp_path_factory.mktemp("dist")
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1]


@pytest.fixture(scope="session")
def installed(extension):
    """Offline, and with no git, pip or other program to be found."""
    import bpy

    assert not bpy.app.online_access
    with mock.patch.dict(os.environ, PATH=""):
        bpy.ops.extensions.package_install_files(filepath=extension, repo="user_default", enable_on_install=True)
    package = importlib.import_module("bl_ext.user_default.fewview")
    with mock.patch.dict(os.environ, PYTHONPATH=str(ROOT)):  # this checkout, wherever Fewview is installed from
        yield package
    bpy.ops.preferences.addon_disable(module=package.__name__)


@pytest.fixture
def addon(installed):
    """The add-on's package, in an empty file."""
    return _afresh(installed)


def _afresh(installed):
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True)
    chosen = installed.preferences.preferences()
    chosen.python, chosen.connection, chosen.place = str(BACKEND_PYTHON), "", "LOCAL"
    return installed


@pytest.fixture(scope="session")
def saved_result(installed, tmp_path_factory):
    import bpy

    from tests.blender import stage

    _afresh(installed)
    stage.build(wall=True)
    bpy.ops.fewview.reconstruct()
    bpy.ops.wm.save_as_mainfile(filepath=(path := str(tmp_path_factory.mktemp("result") / "result.blend")))
    return path


@pytest.fixture
def result(saved_result, addon):
    """The collection of one reconstruction of the monkey before a wall, saved and opened again."""
    import bpy

    bpy.ops.wm.open_mainfile(filepath=saved_result)
    return bpy.context.scene.fewview.result


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A result folder of the command line's, with its photos in input/."""
    folder = tmp_path_factory.mktemp("demo")
    subprocess.run([BACKEND_PYTHON, "-m", "backend", "demo", "--quality=draft", "--out", folder], cwd=ROOT, check=True)
    return folder


def pytest_configure(config):
    """Before bpy is first imported, so that the user's own Blender profile is never touched."""
    profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    config.add_cleanup(profile.cleanup)
    os.environ["BLENDER_USER_RESOURCES"] = profile.name
