"""Jobs outlive the file and the Blender that sent them, and can be picked up or discarded."""

import subprocess
import sys

import bpy
import numpy as np
import pytest

from tests.blender import made_up
from tests.blender.panels import asked, drawn
from tests.blender.steps import list_photos_of, pump, results, run, world_positions
from tests.servers import ROOT, running_server

CRASHING = """
import os, sys
import bpy
from tests.blender.steps import pump, results

bpy.ops.preferences.addon_enable(module=(name := "bl_ext.user_default.fewview"))
addon = sys.modules[name]
addon.preferences.preferences().connection = os.environ["FEWVIEW_SERVER"]
bpy.ops.fewview.add_photos(directory=sys.argv[1])
bpy.context.scene.fewview.quality = "draft"
bpy.ops.fewview.reconstruct(wait=False)
pump(addon, until=results)
os._exit(9)
"""


@pytest.fixture(scope="module")
def running():
    with running_server() as server:
        yield server


@pytest.fixture
def server(running, addon):
    addon.preferences.preferences().connection = running.text
    return running


def states(addon):
    asked(addon)
    return [job.state for job in addon.service.probe.jobs]


def scene_with_work():
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_monkey_add()
    return bpy.context.scene


def described():
    """Of the result: names, what is shown, photos and places, and then the mesh that Mesh Again makes."""
    result = bpy.context.scene.fewview.result
    places = world_positions(results()["mesh"]).round(4).tolist()
    objects = {each.name: (each.visible_get(), np.round(each.matrix_world, 4).tolist()) for each in result.objects}
    cameras = [each.data for each in result.objects if each["fewview_role"] == "camera"]
    photos = [bytes(each.background_images[0].image.packed_file.data) for each in cameras]
    bpy.ops.fewview.mesh_again()
    return result.name, objects, photos, places, len(results()["mesh"].data.polygons)


def test_after_a_crash_the_result_is_as_if_blender_had_stayed(addon, server, demo, monkeypatch):
    monkeypatch.setenv("FEWVIEW_SERVER", server.text)
    assert subprocess.run([sys.executable, "-c", CRASHING, demo / "input"], cwd=ROOT).returncode == 9

    scene_with_work().fewview.quality = "draft"
    bpy.ops.fewview.add_photos(directory=str(demo / "input"))
    bpy.ops.fewview.reconstruct()
    assert results()["root"].location.x > 2  # clear of the monkey
    expected = described()

    scene_with_work()
    assert states(addon) == ["done"] and "input Finished" in drawn(addon) and "fewview.pick_up" in drawn(addon)
    bpy.ops.fewview.pick_up(job="input")
    assert described() == expected
    assert not states(addon)


@pytest.mark.parametrize(("place", "promise"), [("REMOTE", "You can close"), ("LOCAL", "Closing Blender stops")])
def test_a_file_that_was_saved_midway_gets_the_rest(addon, result, server, tmp_path, place, promise):
    addon.preferences.preferences().place = place
    list_photos_of(result)
    bpy.ops.fewview.reconstruct(wait=False)
    pump(addon, until=lambda: bpy.context.scene.fewview.result != result)
    assert promise in drawn(addon)
    bpy.ops.wm.save_as_mainfile(filepath=(path := str(tmp_path / "a.blend")), compress=False)
    assert server.text.rpartition("/")[2].encode() not in (tmp_path / "a.blend").read_bytes()
    bpy.ops.wm.read_homefile(use_empty=True)
    assert addon.tasks.pump() is None and not bpy.data.objects

    bpy.ops.wm.open_mainfile(filepath=path)
    assert len(states(addon)) == 1
    bpy.ops.fewview.pick_up(job=addon.service.probe.jobs[0].job)
    first, second = (results(each) for each in bpy.data.collections)
    assert first.keys() == second.keys()
    middles = [np.median(world_positions(each["mesh"]), axis=0) for each in (first, second)]
    np.testing.assert_allclose(*middles, atol=0.3)
    assert not states(addon)


def test_a_new_mesh_is_picked_up_only_by_its_own_result(addon, result, saved_result, server):
    bpy.context.scene.fewview.faces = 500
    bpy.ops.fewview.mesh_again(wait=False)
    pump(addon, until=lambda: addon.tasks.status.on_closing)
    bpy.ops.wm.read_homefile(use_empty=True)
    with pytest.raises(RuntimeError, match="Open its file first"):
        bpy.ops.fewview.pick_up(job="Mesh of Fewview")
    bpy.ops.wm.open_mainfile(filepath=saved_result)
    bpy.ops.fewview.pick_up(job="Mesh of Fewview")
    assert len(results()["mesh"].data.polygons) <= 500 and len(bpy.data.collections) == 1


def test_a_failure_is_listed_and_discard_and_cancel_end_jobs(addon, server, demo, tmp_path):
    for name in ("a.jpg", "b.jpg"):
        (tmp_path / name).write_bytes(b"not a photo")
    for folder in (tmp_path, demo / "input"):
        bpy.context.scene.fewview.views.clear()
        bpy.ops.fewview.add_photos(directory=str(folder))
        bpy.ops.fewview.reconstruct(follow=False)
    while states(addon)[0] != "failed":
        pass
    assert not results() and "a.jpg" in addon.service.probe.jobs[0].failure and "a.jpg" in drawn(addon)
    with pytest.raises(RuntimeError, match=r'has no job "other".*"input"'):
        bpy.ops.fewview.discard(job="other")
    bpy.ops.fewview.discard(job=tmp_path.name)
    bpy.ops.fewview.pick_up(job="input", wait=False)
    pump(addon, until=lambda: addon.tasks.status.on_closing)
    bpy.ops.fewview.cancel()
    assert not states(addon)


def test_points_that_come_after_a_preview_do_not_hide_it(addon):
    arrival, splats = made_up.arrival(addon), made_up.splats(addon)
    for event in (addon.protocol.preview.SplatPreview.of(splats), made_up.cloud(addon, splats.positions)):
        run(arrival.show(event))
    assert results()["preview"].visible_get() and not results()["points"].visible_get()
