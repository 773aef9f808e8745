"""The built zip, installed into an empty profile of the real bpy module, and a real server."""

import importlib
import os
import subprocess
import tempfile

import pytest

from tests.servers import BACKEND_PYTHON, ROOT, running_server


@pytest.fixture(scope="session")
def extension(tmp_path_factory):
    command = BACKEND_PYTHON, ROOT / "scripts" / "build_addon.py", "--out", tmp_path_factory.mktemp("dist")
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1]


@pytest.fixture(scope="session")
def connection():
    with running_server() as server:
        yield server.text


@pytest.fixture(scope="session")
def installed(extension):
    import bpy

    bpy.ops.extensions.package_install_files(filepath=extension, repo="user_default", enable_on_install=True)
    return importlib.import_module("bl_ext.user_default.fewview")


@pytest.fixture
def addon(installed, connection):
    """The add-on's package, in an empty file."""
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True)
    installed.properties.preferences().connection = connection
    return installed


def pytest_configure(config):
    """Before bpy is first imported, so that the user's own Blender profile is never touched."""
    profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    config.add_cleanup(profile.cleanup)
    os.environ["BLENDER_USER_RESOURCES"] = profile.name
