"""The commands as users run them."""

import json
import subprocess
import sys

import pytest
import trimesh

from backend.demo.scene import STILL_LIFE
from backend.files.folder import FILES
from tests.scenes import ROOM, distance_to, save, views_of
from tests.servers import running_server

FEWVIEW = sys.executable, "-m", "backend"


def fewview(*arguments):
    return subprocess.run([*FEWVIEW, *arguments], capture_output=True, text=True)


def test_demo(tmp_path):
    assert fewview("demo", "--out", tmp_path, "--quality", "draft").returncode == 0
    assert all((tmp_path / name).stat().st_size for name in FILES)
    assert (distance_to(STILL_LIFE, trimesh.load(tmp_path / "mesh.ply").vertices) < 0.02).mean() > 0.9

    splats, box = (tmp_path / "splats.ply").read_bytes(), ("-1", "-1", "-0.1", "1", "0", "2")
    assert fewview("remesh", tmp_path, "--faces", "3000", "--closed", "--crop", *box).returncode == 0
    mesh, report = (
        trimesh.load(tmp_path / "mesh.ply", process=False),
        json.loads((tmp_path / "report.json").read_text()),
    )
    assert mesh.is_watertight
    assert report["counts"]["faces"] == len(mesh.faces) <= 3000
    assert mesh.bounds[1, 1] < 0.02
    assert (tmp_path / "splats.ply").read_bytes() == splats
    assert "holds no result" in fewview("remesh", tmp_path / "input").stderr


def test_doctor():
    done = fewview("doctor")
    assert done.returncode == 0
    assert all(subject in done.stdout for subject in ("CPU", "GPU", "Jobs will use"))


def test_the_server_gives_the_same_files_also_to_a_client_that_was_cut_off(tmp_path):
    command = "reconstruct", save(views_of(ROOM), tmp_path / "in [red]"), "--device", "cpu", "--out"
    assert fewview(*command, tmp_path / "local", "--quality", "draft").returncode == 0
    with running_server() as server:
        remote = "--quality", "draft", "--server", server.text
        assert fewview(*command, tmp_path / "remote", *remote).returncode == 0
        with subprocess.Popen([*FEWVIEW, *command, tmp_path / "cut", *remote], stderr=subprocess.PIPE) as process:
            process.stderr.readline()
            process.kill()
        [row] = fewview("jobs", *remote[2:]).stdout.splitlines()[1:]
        assert fewview("fetch", row.split()[0], "--out", tmp_path / "cut", *remote[2:]).returncode == 0
        assert (tmp_path / "cut" / "splats.ply").read_bytes() == (tmp_path / "remote" / "splats.ply").read_bytes()
        assert "has no job" in fewview("forget", row.split()[0], *remote[2:]).stderr

    for name in set(FILES) - {"report.json"}:
        assert (tmp_path / "local" / name).read_bytes() == (tmp_path / "remote" / name).read_bytes()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frames: frames[0].update(file_path="[gone].png"), "[gone].png is missing"),
        (lambda frames: [frames.pop(), frames.pop()], "only one view"),
        (lambda frames: frames[1].update(transform_matrix=[[0] * 4] * 4), "view1.png is singular"),
        (lambda frames: frames[1].update(fl_x=float("nan")), "finite"),
        (
            lambda frames: [frame["transform_matrix"][0].__setitem__(3, 100.0**n) for n, frame in enumerate(frames)],
            "share nothing",
        ),
    ],
)
def test_bad_input_gets_one_message(tmp_path, spoil, message):
    cameras = save(views_of(ROOM), tmp_path / "in") / "transforms.json"
    document = json.loads(cameras.read_text())
    spoil(document["frames"])
    cameras.write_text(json.dumps(document))
    done = fewview("reconstruct", cameras, "--out", tmp_path / "out")
    assert done.returncode == 1
    assert message in done.stderr.splitlines()[-1]
    assert done.stderr.count("Error") == 1
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()
