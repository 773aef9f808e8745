"""Pressing Reconstruct, from the installed zip to the results in the scene."""

import subprocess
import sys
import time
from pathlib import Path

import bpy
import numpy as np
import pytest

from tests.blender import stage
from tests.servers import BACKEND_PYTHON, ROOT, running_server


def pump(addon, until=lambda: False):
    """The module's timers never fire, so this stands in for them."""
    deadline = time.monotonic() + 300
    while not until() and addon.runner.pump() is not None:
        assert time.monotonic() < deadline


def results():
    return {each["fewview_role"]: each for each in bpy.context.scene.objects if "fewview_role" in each}


def world_positions(target):
    bpy.context.view_layer.update()
    values = np.empty((len(target.data.attributes["position"].data), 3), "f")
    target.data.attributes["position"].data.foreach_get("vector", values.ravel())
    matrix = np.array(target.matrix_world)
    return values @ matrix[:3, :3].T + matrix[:3, 3]


def gaps(target, original):
    local = np.linalg.inv(original.matrix_world)
    points = world_positions(target)[::20] @ local[:3, :3].T + local[:3, 3]
    return [np.linalg.norm(original.closest_point_on_mesh(point)[1][:] - point) for point in points]


def picture_of(addon, target, camera):
    """Premultiplied RGBA of one object alone."""
    for each in bpy.context.scene.objects:
        each.hide_render = each != target
    role = target.pop("fewview_role", None)  # or capture would hide it
    rgba = addon.capture.capture(camera, bpy.context.scene, bpy.context.view_layer, 10**6).rgba / 255
    if role:
        target["fewview_role"] = role
    return np.dstack([rgba[..., :3] * rgba[..., 3:], rgba[..., 3]])


def test_the_zip_is_valid_and_thin(addon, extension):
    validator = next(Path(bpy.utils.resource_path("LOCAL")).rglob("blender_ext.py"))
    assert subprocess.run([sys.executable, validator, "validate", extension]).returncode == 0
    assert "torch" not in sys.modules
    assert hasattr(bpy.types, "FEWVIEW_PT_main")


def test_three_results_arrive_over_the_original(addon, tmp_path):
    monkey = stage.build()
    assert bpy.ops.fewview.reconstruct() == {"FINISHED"}
    assert bpy.app.timers.is_registered(addon.runner.pump)
    assert not bpy.ops.fewview.reconstruct.poll()
    pump(addon)
    assert addon.runner.status.messages[-1] == ("CHECKMARK", "Done.")
    assert results().keys() == {"points", "mesh", "splats"}
    assert results()["splats"].type == ("POINTCLOUD" if bpy.app.version >= (5, 3) else "MESH")
    assert not results()["mesh"].data.validate()

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "result.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "result.blend"))
    monkey, camera = bpy.data.objects["Suzanne"], stage.add_camera(10, 15)
    for role, target in results().items():
        assert np.median(gaps(target, monkey)) < 0.02, role
    expected = picture_of(addon, monkey, camera)
    for role, target in results().items():
        found = picture_of(addon, target, camera)
        both = (found[..., 3] > 0.9) & (expected[..., 3] > 0.9)
        assert both.sum() > 0.6 * expected[..., 3].sum(), role
        stand_in = role == "splats" and target.type == "MESH"  # opaque solids, which blend nothing
        assert np.abs(found - expected)[both].mean() < (0.05 if stand_in else 0.035), role


def test_the_backdrop_is_hidden_until_asked_for(addon):
    stage.build()
    bpy.ops.mesh.primitive_plane_add(size=14, location=(100, -48, 20), rotation=(np.pi / 2, 0, 0))
    stage.glow(bpy.context.object)
    bpy.context.scene.fewview.quality = "standard"
    bpy.ops.fewview.reconstruct()
    pump(addon, until=lambda: "preview" in results())
    results()["preview"].name = "Renamed"
    pump(addon, until=lambda: "mesh" in results())
    bpy.data.objects.remove(results()["mesh"])
    pump(addon)
    assert results().keys() == {"points", "mesh", "splats", "backdrop"}
    assert results()["backdrop"].hide_render
    bpy.context.scene.fewview.show_backdrop = True
    assert not results()["backdrop"].hide_render


@pytest.mark.parametrize("stop", [bpy.ops.fewview.cancel, lambda: bpy.ops.wm.read_homefile(use_empty=True)])
def test_cancel_or_another_file_ends_the_job(addon, stop):
    stage.build()
    bpy.context.scene.fewview.quality = "high"
    bpy.ops.fewview.reconstruct()
    pump(addon, until=lambda: "points" in results())
    stop()
    assert not addon.runner.status.running
    assert not bpy.app.timers.is_registered(addon.runner.pump)
    assert "splats" not in results()


def test_a_dead_backend_is_reported_and_the_job_ends_when_it_is_back(addon):
    stage.build()
    bpy.context.scene.fewview.quality = "high"
    with running_server() as server:
        addon.properties.preferences().connection = server.text
        bpy.ops.fewview.reconstruct()
        pump(addon, until=lambda: "preview" in results())
        server.kill()
        pump(addon, until=lambda: "not answering" in addon.runner.status.messages[-1][1])
        assert "preview" in results()
        server.start()
        pump(addon)
    assert results().keys() == {"points", "mesh", "splats"}


def test_mistakes_are_named(addon):
    assert not bpy.ops.fewview.reconstruct.poll()
    stage.build()
    bpy.data.objects["Camera.001"].data.type = "ORTHO"
    with pytest.raises(RuntimeError, match=r'"Camera\.001" is not a perspective camera'):
        bpy.ops.fewview.reconstruct()
    addon.properties.preferences().connection = ""
    with pytest.raises(RuntimeError, match="fewview serve"):
        bpy.ops.fewview.reconstruct()


def test_blenders_importers_put_the_files_on_top_of_each_other(addon, tmp_path):
    subprocess.run(
        [BACKEND_PYTHON, "-m", "backend", "demo", "--quality=draft", "--out", tmp_path], cwd=ROOT, check=True
    )
    bpy.ops.wm.ply_import(filepath=str(tmp_path / "mesh.ply"))
    ply = bpy.context.object
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "mesh.glb"))
    glb = next(each for each in bpy.context.selected_objects if each.type == "MESH")
    np.testing.assert_allclose(np.sort(world_positions(glb), 0), np.sort(world_positions(ply), 0), atol=1e-4)
    colours = [np.mean([item.color[:] for item in each.data.color_attributes[0].data], 0) for each in (glb, ply)]
    np.testing.assert_allclose(*colours, atol=0.01)
    bpy.ops.wm.ply_import(filepath=str(tmp_path / "splats.ply"))
    assert bpy.context.object.type == ("POINTCLOUD" if bpy.app.version >= (5, 3) else "MESH")
