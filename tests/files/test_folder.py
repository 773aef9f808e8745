"""Result files through other readers, and the promise that an earlier result is never damaged."""

import errno
import json
import os
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from plyfile import PlyData

from backend.cameras.frame import SceneFrame
from backend.files import textured
from backend.files.colmap import own_files
from backend.files.folder import FILES, check_destination, write_result
from backend.splats.gaussians import Gaussians
from protocol.errors import FewviewError
from tests.scenes import result_of, views_of


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_files_open_in_other_readers(tmp_path):
    result = result_of()
    write_result(tmp_path, result)
    assert set(contents(tmp_path)) == {*FILES, *own_files(tmp_path)}
    world = result.mesh.origin + result.mesh.positions
    mesh = trimesh.load(tmp_path / "mesh.ply", process=False)
    np.testing.assert_allclose(mesh.vertices, world, atol=1e-5)
    np.testing.assert_array_equal(mesh.faces, result.mesh.faces)
    np.testing.assert_array_equal(mesh.visual.vertex_colors[:, :3], result.mesh.rgb)
    np.testing.assert_array_equal(trimesh.load(tmp_path / "points.ply").colors[:, :3], result.cloud.rgb)
    y_up = trimesh.load(tmp_path / "mesh.glb", process=False).to_mesh().triangles
    np.testing.assert_allclose(y_up, (world[:, [0, 2, 1]] * [1, 1, -1])[mesh.faces], atol=1e-5)

    frames = json.loads((tmp_path / "transforms.json").read_text())["frames"]
    assert [frame["file_path"] for frame in frames] == [view.name for view in views_of()]
    backwards = np.array(frames[0]["transform_matrix"])[:3, 2]
    np.testing.assert_allclose(backwards * 5.5 + (0, 0, 0.15), views_of()[0].camera.centre)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["settings"]["quality"], report["counts"]["faces"]) == ("draft", len(mesh.faces))
    assert report["stage_seconds"].keys() == {"prepare", "depth", "fit", "surface"}


def test_splats_have_the_3dgs_layout(tmp_path):
    splats = result_of().splats
    sh = np.random.default_rng(0).normal(size=(len(splats.positions), 16, 3)).astype("f")
    write_result(tmp_path, replace(result_of(), splats=replace(splats, sh=sh)))
    table = PlyData.read(tmp_path / "splats.ply")["vertex"].data
    assert table.dtype.names[:9] == ("x", "y", "z", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2")
    assert table.dtype.names[54:] == (
        "opacity",
        *(f"scale_{n}" for n in range(3)),
        *(f"rot_{n}" for n in range(4)),
        "backdrop",
    )
    assert table.dtype.itemsize == 63 * 4
    assert all(np.isfinite(table[name]).all() for name in table.dtype.names)
    np.testing.assert_array_equal(table["f_rest_17"], sh[:, 3, 1])  # green starts at 15


def test_clear_opaque_and_flat_splats_are_finite_in_another_reader(tmp_path):
    quats, flat = torch.tensor([[2.0, 0, 0, 0]] * 2), torch.tensor([[1, 1, 0.0]] * 2).log()
    logits, zeros = torch.tensor([0, 1.0]).logit(), torch.zeros(2, 3)
    splats = Gaussians(zeros + 1, quats, flat, logits, zeros, torch.zeros(2, 0, 3), logits > 0)
    write_result(tmp_path, replace(result_of(), splats=splats.export(SceneFrame(np.zeros(3), 1.0))))
    table = trimesh.load(tmp_path / "splats.ply").metadata["_ply_raw"]["vertex"]["data"]
    assert all(np.isfinite(table[name]).all() for name in table.dtype.names)
    np.testing.assert_allclose(1 / (1 + np.exp(-table["opacity"])), [0, 1], atol=1e-6)
    assert np.exp(table["scale_2"]).max() < 1e-9


def test_a_scene_far_from_the_origin_keeps_its_detail(tmp_path):
    mesh = replace(result_of().mesh, origin=np.array([5e5, 5e6, 300.0]))
    write_result(tmp_path, replace(result_of(), mesh=mesh))
    found = trimesh.load(tmp_path / "mesh.ply", process=False).vertices
    np.testing.assert_allclose(found - mesh.origin, mesh.positions, atol=1e-6)


@pytest.mark.parametrize("room", [0, 1000, 100_000, 300_000])
def test_a_full_disk_leaves_the_earlier_result(tmp_path, room):
    resource = pytest.importorskip("resource")
    write_result(tmp_path, replace(result_of(), mesh=None))
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(FewviewError, match="cannot be written to"):
            check_destination(tmp_path) if room < 2000 else write_result(tmp_path, result_of())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="modes and users")
def test_a_read_only_folder_is_refused_before_the_work(tmp_path):
    tmp_path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        with pytest.raises(FewviewError, match="cannot be written to: Permission denied"):
            check_destination(tmp_path / "new")
    finally:
        os.seteuid(user)


def test_ctrl_c_while_writing_lets_the_result_be_saved(tmp_path, monkeypatch):
    write = textured.write_textured
    monkeypatch.setattr(textured, "write_textured", lambda *given: (signal.raise_signal(signal.SIGINT), write(*given)))
    write_result(tmp_path, result_of())
    assert set(FILES) <= contents(tmp_path).keys()


def test_what_a_killed_writer_left_goes_but_not_while_it_may_be_alive(tmp_path):
    for name, age in ((".fewview-0000aaaa", 4000), (".fewview-0000bbbb", 5), (".fewview-notes", 4000)):
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, (time.time() - age,) * 2)
    write_result(tmp_path, result_of())
    assert sorted(path.name for path in tmp_path.glob(".*")) == [".fewview-0000bbbb", ".fewview-notes"]


def test_a_locked_file_leaves_the_earlier_result(tmp_path, monkeypatch):
    def locked(source, target):
        if source == tmp_path / "transforms.json":
            raise PermissionError(errno.EACCES, "In use")
        return source.rename(target)

    write_result(tmp_path, replace(result_of(), mesh=None))
    before = contents(tmp_path)
    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(FewviewError, match="In use"):
        write_result(tmp_path, result_of())
    assert contents(tmp_path) == before


def test_a_new_result_drops_a_stale_mesh_and_keeps_other_files(tmp_path):
    write_result(tmp_path, result_of())
    (tmp_path / "notes.txt").write_text("mine")
    check_destination(tmp_path)
    write_result(tmp_path, replace(result_of(), mesh=None))
    assert set(contents(tmp_path)) == {
        name for name in (*FILES, *own_files(tmp_path), "notes.txt") if "mesh" not in name
    }


def test_files_that_are_not_ours_are_never_replaced(tmp_path):
    (tmp_path / "transforms.json").write_text("the user's cameras")
    with pytest.raises(FewviewError, match="not from Fewview"):
        check_destination(tmp_path)
    with pytest.raises(FewviewError, match="cannot be written to"):
        check_destination(tmp_path / "transforms.json" / "below a file")
