"""Posed sets as other tools write them, and our COLMAP model as COLMAP reads it."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from PIL import Image

from backend.files.folder import check_destination, write_result
from backend.images.decoding import decode
from backend.inputs.reading import read_inputs
from backend.views.pictures import ideal_view
from backend.views.view import View
from protocol.camera import Lens
from protocol.errors import FewviewError
from tests.cameras.shoot import ANGLES, camera_at, saved
from tests.scenes import result_of, views_of

CAMERAS = [camera_at(*pair, focal=300.0) for pair in ANGLES]
POINT = np.array([2.1, 0.3, 1.4])
LENSES = {
    "SIMPLE_PINHOLE": [300, 195, 153],
    "PINHOLE": [300, 310, 195, 153],
    "SIMPLE_RADIAL": [300, 195, 153, -0.1],
    "RADIAL": [300, 195, 153, -0.1, 0.05],
    "OPENCV": [300, 310, 195, 153, -0.1, 0.05, 0.01, -0.005],
    "FULL_OPENCV": [300, 310, 195, 153, -0.1, 0.05, 0.01, -0.005, 0.02, 0.1, -0.04, 0.01],
    "OPENCV_FISHEYE": [300, 310, 195, 153, 0.1, 0.05, -0.02, 0.01],
    "SIMPLE_RADIAL_FISHEYE": [300, 195, 153, 0.1],
    "RADIAL_FISHEYE": [300, 195, 153, 0.1, 0.05],
    "SIMPLE_FISHEYE": [300, 195, 153],
    "FISHEYE": [300, 310, 195, 153],
}


def save_dot(path, xy, shrink=1):
    x, y = CAMERAS[0].pixel_centres()
    dot = Image.fromarray((255 * np.exp(-((x - xy[0]) ** 2 + (y - xy[1]) ** 2) / 12)).astype(np.uint8))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(saved(dot.reduce(shrink)))


def assert_dots_are_at_the_point(photos):
    assert len(photos) == 3
    for photo in photos:
        view = ideal_view(View("", photo.camera, decode(photo, 1e6).rgba), 1e6)
        found = [np.average(axis, weights=view.rgba[..., 0]) for axis in view.camera.pixel_centres()]
        assert found == pytest.approx(view.camera.project(POINT)[:2], abs=0.15)


def save_colmap(folder, binary, model="PINHOLE", images="images", shrink=1):
    scene = pycolmap.Reconstruction()
    lens = pycolmap.Camera(
        model=model, width=400, height=300, params=LENSES.get(model, [300, 300, 200, 150, 0.5]), camera_id=7
    )
    scene.add_camera_with_trivial_rig(lens)
    for n, camera in enumerate(CAMERAS):
        pose = pycolmap.Rigid3d(camera.camera_from_world[:3])
        image = pycolmap.Image(f"day 1/写真{n}.png", np.ones((2 * n, 2)), camera_id=7, image_id=9 - n)
        scene.add_image_with_trivial_frame(image, pose)
        save_dot(folder / images / image.name, lens.img_from_cam(pose * POINT), shrink)
    (folder / "sparse/0").mkdir(parents=True)
    (scene.write_binary if binary else scene.write_text)(folder / "sparse/0")
    return folder / "sparse/0"


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("model", LENSES)
def test_colmap_lens_models(tmp_path, model, binary):
    save_colmap(tmp_path, binary, model)
    assert_dots_are_at_the_point(read_inputs([tmp_path]))


@pytest.mark.parametrize("given", ["sparse", "sparse/0", "sparse/0/images.txt"])
def test_a_colmap_model_edited_on_windows_with_shrunk_images(tmp_path, given):
    for file in save_colmap(tmp_path, False, images="images_2", shrink=2).iterdir():
        lines = [line + " \t" for line in file.read_text("utf-8").splitlines() if line]
        file.write_text("\n".join(lines), "utf-8-sig", newline="\r\n")
    assert_dots_are_at_the_point(read_inputs([tmp_path / given]))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("images.bin", lambda data: data[:100], "cut short"),
        ("cameras.bin", lambda data: b"\xff" * 8 + data[8:], "cut short"),
        ("cameras.txt", lambda data: data.replace(b"PINHOLE", b"FOV"), "FOV.*image_undistorter"),
        ("cameras.txt", lambda data: data.replace(b" 310", b""), r"Line 4 of .*cameras\.txt"),
        ("cameras.txt", lambda data: data.replace(b"\n7 ", b"\n8 "), "uses camera 7"),
        ("images.txt", lambda data: data.replace(b"0.", b"0,"), r"Line 5 of .*images\.txt"),
        ("images.txt", lambda data: data.replace(b"1.png", b"7.png"), r"7\.png is missing"),
    ],
)
def test_bad_colmap_files_are_named(tmp_path, name, spoil, message):
    file = save_colmap(tmp_path, name.endswith("bin")) / name
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(FewviewError, match=message):
        read_inputs([tmp_path])


def test_llff(tmp_path):
    rows = []
    for n, camera in enumerate(CAMERAS):
        save_dot(tmp_path / f"images_4/{n}.png", camera.project(POINT)[:2])
        right, down, forward = camera.rotation.T
        rows.append([*np.column_stack([down, right, -forward, camera.centre, [1200, 1600, 1200]]).flat, 1, 9])
    np.save(tmp_path / "poses_bounds.npy", rows)
    assert_dots_are_at_the_point(read_inputs([tmp_path]))
    (tmp_path / "images_4/1.png").unlink()
    with pytest.raises(FewviewError, match=r"holds 3 cameras, but .* has 2 images"):
        read_inputs([tmp_path])


@pytest.mark.parametrize(("factor", "shrink"), [(1, 1), (-0.01, 2)])
def test_idr(tmp_path, factor, shrink):
    arrays = {}
    for n, camera in enumerate(CAMERAS):
        save_dot(tmp_path / f"image/{n:06}.png", camera.project(POINT)[:2], shrink)
        intrinsics = np.array([[300, 0, 199.5, 0], [0, 300, 149.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        arrays |= {f"world_mat_{n}": factor * intrinsics @ camera.camera_from_world, f"scale_mat_{n}": 3 * np.eye(4)}
        arrays[f"world_mat_inv_{n}"] = np.eye(4)
    np.savez(tmp_path / "cameras.npz", **arrays)
    assert_dots_are_at_the_point(read_inputs([tmp_path]))


@pytest.mark.parametrize("name", ["poses_bounds.npy", "cameras.npz"])
@pytest.mark.parametrize("content", [np.zeros((3, 5)), np.array([{}]), None])
def test_bad_arrays_are_named(tmp_path, name, content):
    with (tmp_path / name).open("wb") as file:
        if content is not None:
            np.save(file, content) if name.endswith("npy") else np.savez(file, world_mat_0=content)
    with pytest.raises(FewviewError, match=f"{name} is not"):
        read_inputs([tmp_path])


def test_photos_join_a_posed_set_but_two_sets_do_not(tmp_path):
    for name in ("a", "b"):
        save_colmap(tmp_path / name, True)
    save_dot(tmp_path / "extra.png", (9, 9))
    photos = read_inputs([tmp_path / "a", tmp_path / "a/images/day 1", tmp_path / "extra.png"])
    assert [photo.camera is None for photo in photos] == [False, False, False, True]
    with pytest.raises(FewviewError, match="frames of their own"):
        read_inputs([tmp_path / "a", tmp_path / "b"])


def renamed(result, *names):
    return replace(result, views=[replace(view, name=name) for view, name in zip(result.views, names, strict=True)])


def test_colmap_reads_our_model_and_so_do_we(tmp_path):
    write_result(tmp_path, renamed(result_of(), "../../a b.JPG", "x/写真.heic", "y\\写真.png"))
    scene, photos = (
        pycolmap.Reconstruction(tmp_path / "sparse/0"),
        {each.name: each for each in read_inputs([tmp_path])},
    )
    assert [scene.images[n].name for n in (1, 2, 3)] == ["a_b.png", "写真.png", "写真_2.png"]
    for number, view in enumerate(views_of(), 1):
        image = scene.images[number]
        np.testing.assert_array_equal(Image.open(tmp_path / "images" / image.name), view.rgba)
        np.testing.assert_allclose(image.project_point(POINT), view.camera.project(POINT)[:2])
        np.testing.assert_allclose(photos[image.name].camera.project(POINT), view.camera.project(POINT))
    np.testing.assert_allclose(scene.points3D[1].xyz, result_of().cloud.origin + result_of().cloud.positions[0])


def test_a_picture_never_takes_the_path_of_a_photo_that_it_differs_from(tmp_path):
    result = renamed(result_of(), "images/a.png", "images/b.png", "c.png")
    result.views[0] = replace(result.views[0], camera=replace(result.views[0].camera, lens=Lens(k1=0.1)))
    write_result(tmp_path, result)
    assert sorted(file.name for file in tmp_path.glob("images/*")) == ["a_ideal.png", "b.png", "c.png"]


def test_a_new_model_replaces_our_pictures_and_keeps_the_users(tmp_path):
    write_result(tmp_path, renamed(result_of(), "a", "b", "c"))
    (tmp_path / "images/d.png").write_text("mine")
    check_destination(tmp_path)
    write_result(tmp_path, renamed(result_of(), "c", "d", "e"))
    assert sorted(file.name for file in tmp_path.glob("images/*")) == ["c.png", "d.png", "d_2.png", "e.png"]
    assert (tmp_path / "images/d.png").read_text() == "mine"


@pytest.mark.parametrize("name", ["images/view0.png", "sparse/0/images.txt", "sparse/1/cameras.bin", "images"])
def test_someone_elses_images_or_model_are_refused(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    for attempt in (check_destination, lambda folder: write_result(folder, result_of())):
        with pytest.raises(FewviewError, match="not from Fewview"):
            attempt(tmp_path)
    assert [file.read_text() for file in tmp_path.rglob("*") if file.is_file()] == ["mine"]


def test_a_client_reads_and_writes_without_the_slow_imports(tmp_path):
    save_colmap(tmp_path, True)
    script = f"""
import sys
from pathlib import Path
from backend.files.folder import write_result
from backend.inputs.reading import read_inputs
photos = read_inputs([Path({str(tmp_path)!r})])
assert not {{"torch", "cv2", "numba"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
