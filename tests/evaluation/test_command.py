"""The protocols' splits, and `fewview eval` as a user runs it."""

import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image
from typer.testing import CliRunner

from backend.cli.app import app
from backend.demo.scene import STILL_LIFE, orbit_camera, trace
from backend.evaluation.names import Protocol
from backend.evaluation.protocols import read_rules, read_split, split_indices
from backend.views.view import View
from protocol.errors import FewviewError
from tests.scenes import PIXEL, save, views_of


def fewview(*arguments):
    return CliRunner().invoke(app, ["eval", *map(str, arguments)])


@pytest.mark.parametrize(
    ("count", "train"), [(20, [1, 10, 19]), (34, [1, 17, 33]), (62, [1, 30, 61]), (55, [1, 28, 54])]
)
def test_llff_trains_on_the_published_views(count, train):
    assert split_indices(Protocol.LLFF, count, 3) == (train, list(range(0, count, 8)))


def test_the_fixed_splits():
    train, test = split_indices(Protocol.DTU, 49, 3)
    assert (train, len(test)) == ([25, 22, 28], 25)
    train, test = split_indices(Protocol.LEVIR, 21, 3)
    assert sorted(train + test) == list(range(21))
    with pytest.raises(FewviewError, match="needs 49 views, and this set has 30"):
        split_indices(Protocol.DTU, 30, 3)


def numbered(count):
    camera = orbit_camera(0, 30, 64, 48)
    return [View(f"{n:03}.png", camera, np.full((48, 64, 4), (n % 256, 0, 0, 255), np.uint8)) for n in range(count)]


def test_a_large_set_keeps_its_numbering_and_is_shrunk(tmp_path):
    split = read_split(save(numbered(321)[::-1], tmp_path), Protocol.MIP_NERF_360)
    assert [view.name for view in split.test] == [f"{n:03}.png" for n in range(0, 321, 8)]
    assert (len(split.train), split.train[-1].name) == (12, "319.png")
    assert split.test[1].rgba.shape == (6, 8, 4)
    assert (split.train[0].camera.width, split.train[0].camera.fx) == (8, pytest.approx(1.3 * 8))


def test_blender_tests_on_its_own_file_over_white(tmp_path):
    (save(numbered(17), tmp_path) / "transforms.json").rename(tmp_path / "transforms_test.json")
    (save(numbered(100), tmp_path) / "transforms.json").rename(tmp_path / "transforms_train.json")
    split = read_split(tmp_path, Protocol.BLENDER)
    assert [int(photo.name[:3]) for photo in split.train] == [2, 16, 26, 55, 73, 76, 86, 93]
    assert ([view.rgba[0, 0, 0] for view in split.test], split.rules.background) == ([0, 8, 16], 1)


@pytest.mark.parametrize("text", ["[1]", "{", '{"cap": "far"}', '{"cap": -1}', '{"background": NaN}'])
def test_bad_rules_are_refused(tmp_path, text):
    (tmp_path / "scoring.json").write_text(text)
    with pytest.raises(FewviewError, match=r"scoring\.json"):
        read_rules(tmp_path)


def test_methods_are_reconstructed_scored_and_pictured(tmp_path, monkeypatch):
    monkeypatch.setattr("backend.evaluation.surfaces._SAMPLES", 20_000)
    monkeypatch.setattr("backend.evaluation.robustness._SAMPLES", 600)
    scene, out = tmp_path / "still life", tmp_path / "out"
    held_out = replace(views_of(STILL_LIFE, ((10, 33),))[0], name="new.png")
    for views, name in ((views_of(), "train"), ([held_out], "test")):
        (save(views, scene) / "transforms.json").rename(scene / f"transforms_{name}.json")
    trimesh.PointCloud(trace(held_out.camera)[1][held_out.rgba[..., 3] > 0]).export(scene / "reference.ply")

    run = fewview(scene, "--out", out, "--quality", "draft", "--device", "cpu", "--seeds", 2)
    assert run.exit_code == 0, run.output
    (row,) = json.loads((out / "scores.json").read_text())["rows"]
    assert row["scores"]["psnr"] > 26
    assert row["scores"]["chamfer"] < 3 * PIXEL
    assert row["scores"]["imr"] < 0
    assert f"| still life | auto | {row['scores']['psnr']:.2f} |" in run.stdout == (out / "table.md").read_text()
    assert Image.open(out / "still life.png").size == (1024, 384)

    assert "| still life | seed-1 |" in fewview(scene, "--out", out, "--result", out / "still life/auto/seed-1").stdout
    (tmp_path / "splats.ply").write_text("not splats")
    assert fewview(scene, "--out", out, "--result", tmp_path).exit_code == 1


def test_another_s_table_is_not_replaced(tmp_path):
    (tmp_path / "table.md").write_text("mine")
    assert fewview(tmp_path, "--out", tmp_path).exit_code == 1
    assert (tmp_path / "table.md").read_text() == "mine"
