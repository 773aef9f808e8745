"""Folders as people leave them."""

import os

import pytest

from backend.batch.captures import find_captures
from backend.files.folder import write_result
from backend.inputs import reading
from backend.inputs.reading import read_inputs
from protocol.errors import FewviewError
from tests.cameras.shoot import saved
from tests.images.test_decoding import CARD, png_claiming
from tests.scenes import result_of


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(saved(CARD) + os.fsencode(name))
    return [folder / name for name in names]


def test_a_folder_as_a_phone_and_two_systems_left_it(tmp_path):
    clutter = ".DS_Store", "._a b.JPG", "Thumbs.db", "a b.AAE", "a b.MOV", "a b.DNG", "notes.txt", "out/preview.png"
    fill(tmp_path / "写真 Säule", "a b.JPG", "10.heic", "9.tiff", *clutter)
    assert [photo.name for photo in read_inputs([tmp_path / "写真 Säule"])] == ["9.tiff", "10.heic", "a b.JPG"]


def test_a_result_written_among_the_photos_does_not_take_their_place(tmp_path):
    fill(tmp_path, "a.jpg", "b.jpg")
    write_result(tmp_path, result_of())
    fill(tmp_path, "c.jpg")
    assert [(photo.name, photo.camera) for photo in read_inputs([tmp_path])] == [(f"{n}.jpg", None) for n in "abc"]


def test_files_with_one_name_are_told_apart_and_one_given_twice_counts_once(tmp_path):
    first, second, junk = fill(tmp_path, "x/a.jpg", "y/a.jpg", "y/Thumbs.db")
    photos = read_inputs([first, second, junk, tmp_path / "y/../x/a.jpg"])
    assert [(photo.name, photo.file[-7:]) for photo in photos] == [("x/a.jpg", b"x/a.jpg"), ("y/a.jpg", b"y/a.jpg")]


@pytest.mark.parametrize(
    "mask", ["images/a_mask.png", "images/a.jpg.mask.png", "images/masks/a.png", "masks/a.jpg.png", "mask/a.jpg"]
)
def test_masks_are_found_and_are_not_photos(tmp_path, mask):
    fill(tmp_path, "images/a.jpg", "images/b.jpg", mask)
    first, second = read_inputs([tmp_path])
    assert (first.mask.endswith(mask.encode()), second.mask) == (True, None)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.jpg"], "only one view"),
        (["a.txt"], "holds no photos"),
        (["a.CR2", "b.CR2"], "a.CR2 is a raw"),
        (["a.mp4"], "video .* cannot be read"),
    ],
)
def test_folders_without_enough_are_explained(tmp_path, names, message):
    for name in names:
        (tmp_path / name).write_bytes(saved(CARD) if name == "a.jpg" else b"something else")
    with pytest.raises(FewviewError, match=message):
        read_inputs([tmp_path])


def test_a_folder_of_captures_points_to_batches(tmp_path):
    fill(tmp_path, "vase/a.jpg", "vase/b.jpg")
    with pytest.raises(FewviewError, match=r"such as .*vase, or do them all"):
        read_inputs([tmp_path])


def test_a_huge_folder_is_thinned_evenly_and_limits_come_before_reading(tmp_path, monkeypatch):
    size = fill(tmp_path, *(f"{n:03}.png" for n in range(599)))[0].stat().st_size
    assert [photo.name for photo in read_inputs([tmp_path])] == [f"{n:03}.png" for n in range(0, 599, 2)]
    monkeypatch.setattr(reading, "MAX_JOB_BYTES", 200 * size)
    assert 100 < len(read_inputs([tmp_path])) < 200
    (tmp_path / "000.png").write_bytes(png_claiming(20_000, 15_000))
    with pytest.raises(FewviewError, match="260 megapixels"):
        read_inputs([tmp_path])
    monkeypatch.setattr(reading, "MAX_PHOTO_BYTES", 10)
    with pytest.raises(FewviewError, match=r"000\.png is larger than"):
        read_inputs([tmp_path])


def test_batches_take_folders_of_photos_and_videos(tmp_path):
    fill(
        tmp_path / "in",
        "vase/a.jpg",
        "vase/b.jpg",
        "vase/masks/a.png",
        "shoe/images/a.jpg",
        "shoe/images/b.jpg",
        "x.mp4",
        "y.mov",
    )
    names = [capture.out.name for capture in find_captures([tmp_path / "in"], tmp_path / "out")]
    assert names == ["shoe", "vase", "x", "y"]
    assert [capture.source.name for capture in find_captures([tmp_path / "in/vase"], tmp_path / "out")] == ["vase"]
