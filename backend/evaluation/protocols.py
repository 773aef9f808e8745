"""Splits a data set into training and test views, as the papers that report on it do."""

import io
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from backend.evaluation.names import Protocol
from backend.images.decoding import decode, resize
from backend.inputs.formats.transforms import read_transforms
from backend.inputs.posed import camera_file, read_posed
from backend.inputs.reading import read_inputs
from backend.inputs.shots import Shot, mask_of
from backend.views.pictures import ideal_view
from backend.views.view import View
from protocol.errors import FewviewError
from protocol.scene import Photo

_DTU_TRAIN = 25, 22, 28, 40, 44, 48, 0, 8, 13
_DTU_TEST = 1, 2, *range(9, 13), 14, 15, 23, 24, 26, 27, *range(29, 36), 41, 42, 43, 45, 46, 47
_BLENDER_TRAIN = 2, 16, 26, 55, 73, 76, 86, 93
_LEVIR_TRAIN = 0, 7, 15
_SHRINK = {Protocol.LLFF: 8, Protocol.MIP_NERF_360: 8, Protocol.DTU: 4, Protocol.BLENDER: 2, Protocol.LEVIR: 1}
_VIEWS = {Protocol.LLFF: 3, Protocol.MIP_NERF_360: 12, Protocol.DTU: 3, Protocol.BLENDER: 8, Protocol.LEVIR: 3}


@dataclass(frozen=True)
class Rules:
    """A scene's scoring.json may set these."""

    background: float = 0.0
    """The grey behind both the splats and transparent test views."""
    cap: float | None = None
    """Distances to the reference count as at most this, in its units."""
    tolerance: float | None = None
    """The distance within which a point counts for the F-score."""
    dense: bool = True
    """Whether the reference covers the whole surface, which a scoring.json must say. If not, there is no accuracy."""


@dataclass(frozen=True)
class Split:
    train: list[Photo]
    test: list[View]
    rules: Rules = field(default_factory=Rules)
    masked: bool = False
    """Whether the test views' alpha is an object mask, outside which nothing is judged."""


def split_indices(protocol: Protocol, count: int, views: int) -> tuple[list[int], list[int]]:
    """The training and test views among `count` in name order. Blender's are in two files of which this is one."""
    if protocol in (Protocol.LLFF, Protocol.MIP_NERF_360):
        others = [index for index in range(count) if index % 8]
        if views > len(others):
            raise FewviewError(f"The {protocol} protocol leaves {len(others)} views to train on, not {views}.")
        return [others[round(place)] for place in np.linspace(0, len(others) - 1, views)], list(range(0, count, 8))
    train, test = {
        Protocol.DTU: (_DTU_TRAIN, _DTU_TEST),
        Protocol.BLENDER: (_BLENDER_TRAIN, ()),
        Protocol.LEVIR: (_LEVIR_TRAIN, tuple(index for index in range(21) if index not in _LEVIR_TRAIN)),
    }[protocol]
    if views > len(train):
        raise FewviewError(f"The {protocol} protocol has at most {len(train)} training views, not {views}.")
    if count < (needed := max(train + test) + 1):
        raise FewviewError(f"The {protocol} protocol needs {needed} views, and this set has {count}.")
    return list(train[:views]), list(test)


def read_split(scene: Path, protocol: Protocol, views: int | None = None, shrink: int | None = None) -> Split:
    """`views` and `shrink` replace the protocol's number of training views and its division of the images' sides."""
    rules, test_file = read_rules(scene), scene / "transforms_test.json"
    if protocol == Protocol.GIVEN:
        if not (scene / "transforms_train.json").is_file():
            raise FewviewError(f"{scene} has no transforms_train.json. For a whole data set, name its --protocol.")
        train, test = _shots(scene), read_transforms(test_file) if test_file.exists() else []
        photos = [_shrunk_photo(shot, shrink) for shot in train] if shrink else read_inputs([scene])
        return Split(photos, [_shrunk(shot, shrink or 1) for shot in test], rules)

    shots, shrink = _shots(scene), shrink or _SHRINK[protocol]
    shots = shots if protocol == Protocol.BLENDER else sorted(shots, key=lambda shot: shot.name)
    train, test = ([shots[n] for n in some] for some in split_indices(protocol, len(shots), views or _VIEWS[protocol]))
    if protocol == Protocol.BLENDER:
        test = read_transforms(test_file)[::8]
    if protocol in (Protocol.BLENDER, Protocol.DTU):
        rules = replace(rules, background=1.0)
    masked = protocol == Protocol.DTU  # its masks are for judging, not for training
    photos = [_shrunk_photo(shot, shrink, with_mask=not masked) for shot in train]
    return Split(photos, [_shrunk(shot, shrink) for shot in test], rules, masked)


def read_rules(scene: Path) -> Rules:
    if not (path := scene / "scoring.json").exists():
        return Rules()
    try:
        given = json.loads(path.read_bytes())
        numbers = {name: float(given[name]) for name in ("background", "cap", "tolerance") if name in given}
        if not all(0 <= number < np.inf for number in numbers.values()):
            raise ValueError("a number is negative or not finite")
        return Rules(**numbers, dense=given.get("dense") is True)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise FewviewError(
            f"{path} must be a JSON object with numbers for background, cap and tolerance: {error}."
        ) from None


def _shots(scene: Path) -> list[Shot]:
    """Every view. `read_inputs` thins out a large set, which would change their numbers."""
    if file := camera_file(scene):
        return read_posed(file)
    raise FewviewError(f"{scene} is not a posed set: it has no transforms, COLMAP, LLFF or IDR cameras.")


def _shrunk(shot: Shot, factor: int, with_mask: bool = True) -> View:
    """To that fraction of the size that its camera states, whichever copy of the image the set has."""
    assert shot.camera
    mask = (shot.mask or mask_of(shot.path)) if with_mask else None
    rgba = decode(replace(shot, mask=mask).read(), np.inf).rgba
    size = max(round(shot.camera.width / factor), 1), max(round(shot.camera.height / factor), 1)
    if rgba.shape[1] > size[0] + 1:
        rgba = resize(rgba, size)
    return ideal_view(View(shot.name, shot.camera, rgba), np.inf)


def _shrunk_photo(shot: Shot, factor: int, with_mask: bool = True) -> Photo:
    view, file = _shrunk(shot, factor, with_mask), io.BytesIO()
    Image.fromarray(view.rgba).save(file, "PNG", compress_level=1)
    return Photo(shot.name, file.getvalue(), view.camera)
