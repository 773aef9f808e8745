"""What can happen while a job runs: Cancel, undo, a dead backend, and a great deal of data."""

import signal
import tempfile
import threading
from pathlib import Path

import bpy
import numpy as np
import pytest

from tests.blender import made_up, stage
from tests.blender.steps import list_photos_of, pump, results, values
from tests.servers import running_server

WHOLE = {"root", "camera", "points", "mesh", "splats", "backdrop"}


def start(addon, result, method="3dgs"):
    """Returns a function that gives the new job's objects. With 3DGS the fit lasts long enough to be seen."""
    list_photos_of(result)
    name, bpy.context.scene.fewview.method = result.name, method
    bpy.ops.fewview.reconstruct(wait=False)
    return lambda: {} if (active := bpy.context.scene.fewview.result).name == name else results(active)


def test_cancel_works_in_every_stage(addon, result):
    stages, status = addon.protocol.events.Stage, lambda: addon.tasks.status
    bpy.ops.fewview.reconstruct(wait=False)
    assert bpy.app.timers.is_registered(addon.tasks.pump) and not bpy.ops.fewview.reconstruct.poll()
    pump(addon, until=lambda: list(Path(tempfile.gettempdir()).glob("fewview-*/log")))
    bpy.ops.fewview.cancel()
    labels = ["Sending the views", *(each.label for each in stages)]
    for label in (labels[0], *(stages[name].label for name in ("PREPARE", "DEPTH", "FIT", "SURFACE", "DOWNLOAD"))):
        found = start(addon, result, "auto" if label in labels[-2:] else "3dgs")
        pump(addon, until=lambda: status().stage in labels[labels.index(label) :])  # noqa: B023
        bpy.ops.fewview.cancel()
        assert not status().running and not bpy.app.timers.is_registered(addon.tasks.pump)
        assert "splats" not in found()
        bpy.context.scene.fewview.result = result
    for thread in [each for each in threading.enumerate() if each.name == "fewview"]:
        thread.join(30)
    with addon.protocol.client.Client(addon.service.local.server().connection.result()) as client:
        assert addon.protocol.client.wait(client.jobs()) == []
    assert all(mesh.users for mesh in bpy.data.meshes)


def test_undo_renaming_and_deleting_on_the_way_do_no_harm(addon, result):
    list_photos_of(result)
    bpy.ops.ed.undo_push()
    found = start(addon, result)
    pump(addon, until=lambda: "points" in found())
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    assert not found()
    pump(addon, until=lambda: "preview" in found())
    found()["preview"].name = bpy.context.scene.fewview.result.name = "Renamed"
    bpy.data.objects.remove(found()["root"])
    pump(addon)
    assert found().keys() >= WHOLE - {"backdrop"} and "preview" not in found()
    assert all(each.parent == found()["root"] for role, each in found().items() if role != "root")

    bpy.ops.ed.undo_push()
    bpy.data.objects.remove(found()["mesh"])
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    assert found()["mesh"].active_material.node_tree.nodes.active.image.size[0] > 1
    assert bpy.ops.fewview.mesh_again() == {"FINISHED"}


@pytest.mark.parametrize(("name", "message"), [("SIGKILL", "The backend has stopped"), ("SIGSTOP", "The backend hung")])
def test_after_a_dead_or_hung_backend_the_preview_stays_and_the_next_job_runs(
    addon, result, name, message, monkeypatch
):
    monkeypatch.setattr(addon.protocol.link, "_CHUNK_SECONDS", 0)
    monkeypatch.setattr(addon.service.access, "_LOCAL_PATIENCE", 0)
    found = start(addon, result)
    pump(addon, until=lambda: "preview" in found())
    addon.service.local.server().process.send_signal(getattr(signal, name))
    pump(addon)
    assert addon.tasks.status.failure.startswith(message)
    bpy.context.view_layer.objects.active = found()["preview"]
    found()["preview"].select_set(True)
    assert not bpy.ops.fewview.export_splats.poll()
    bpy.context.scene.fewview.method = "auto"
    bpy.ops.fewview.reconstruct()
    assert found().keys() >= WHOLE


def test_a_server_gives_the_whole_result_to_a_client_that_missed_every_preview(addon, result, monkeypatch):
    follow, events = addon.protocol.client.Client.follow, []

    def follow_late(client, job):
        events.extend(follow(client, job))
        yield from follow(client, job)

    monkeypatch.setattr(addon.protocol.client.Client, "follow", follow_late)
    with running_server() as server:
        addon.preferences.preferences().connection = server.text
        found = start(addon, result, "auto")
        pump(addon)
    expected = events[-1]
    assert found().keys() >= WHOLE
    np.testing.assert_equal(
        values(found()["splats"].data, "position"), expected.splats.positions[~expected.splats.backdrop]
    )


def test_rough_points_do_not_outlast_the_result(addon, result, monkeypatch):
    show, clouds = addon.results.arrival.Arrival.show, []

    def show_rough_clouds(arrival, event):
        clouds.append(getattr(event, "cloud", event if type(event).__name__ == "Cloud" else None))
        if clouds[-1] is event:
            event = type(event)(event.origin, event.positions[:9], event.normals[:9], event.rgb[:9])
        return show(arrival, event)

    monkeypatch.setattr(addon.results.arrival.Arrival, "show", show_rough_clouds)
    found = start(addon, result, "auto")
    pump(addon)
    assert len(found()["points"].data.vertices) == len(clouds[-1].positions) > 9


def test_a_server_needs_a_good_string_and_online_access(addon, monkeypatch):
    stage.build()
    monkeypatch.setattr(addon.service.access, "Client", None)  # nothing may be reached
    for text, message in (
        ("gpu-box:7713", "not a connection string"),
        (f"fewview://gpu.invalid:1/{'A' * 86}", "Online Access"),
    ):
        addon.preferences.preferences().connection = text
        with pytest.raises(RuntimeError, match=message):
            bpy.ops.fewview.reconstruct()


def test_a_million_points_arrive_in_small_steps_and_despite_undo(addon, monkeypatch):
    cloud, threads = made_up.cloud(addon, np.random.default_rng(0).random((10**6, 3))), []
    prepare = addon.results.shapes.of_cloud
    monkeypatch.setattr(
        addon.results.shapes, "of_cloud", lambda it: threads.append(threading.current_thread()) or prepare(it)
    )
    bpy.ops.ed.undo_push()
    sizes = []
    for pause in made_up.arrival(addon).show(cloud):
        if pause is None and not sizes.append(len(bpy.data.meshes[-1].attributes)) and len(sizes) in (2, 4):
            bpy.ops.ed.undo_push()
            if len(sizes) == 4:
                bpy.ops.ed.undo()
    assert threading.main_thread() not in threads and max(np.diff(sizes)) == 1
    assert len(bpy.data.meshes) == 1
    np.testing.assert_equal(values(results()["points"].data, "position"), cloud.positions)
