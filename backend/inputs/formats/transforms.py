"""Reads posed views in the transforms layout of nerfstudio, instant-ngp and NeRF's synthetic sets."""

import json
import math
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from backend.images.files import checked_size, stored_size
from backend.inputs.shots import Shot
from backend.limits import MAX_CAMERA_FILE_BYTES
from protocol.camera import FLIP_Y_AND_Z, Camera, Lens
from protocol.errors import FewviewError

_PINHOLE_MODELS = {"PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV"}


def read_transforms(path: Path) -> list[Shot]:
    """Every frame of the file."""
    checked_size(path, MAX_CAMERA_FILE_BYTES)
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise FewviewError(f"{path} is not valid JSON: {error}.") from None
    frames = document.get("frames") if isinstance(document, dict) else None
    if not isinstance(frames, list) or not all(isinstance(frame, dict) for frame in frames):
        raise FewviewError(f'{path} has no "frames" list, with one object for each view.')
    return [
        _read_frame(ChainMap(frame, document), path.parent, f"Frame {number} of {path}")
        for number, frame in enumerate(frames, 1)
    ]


def _read_frame(frame: Mapping[str, Any], folder: Path, where: str) -> Shot:
    name = _path(frame, "file_path", where)
    where = f"{where} ({name})"
    if not (folder / name).is_file() and (folder / f"{name}.png").is_file():  # as NeRF's synthetic sets name them
        name += ".png"
    world_from_camera = _matrix(frame, where) @ FLIP_Y_AND_Z
    stated = round(_number(frame, "w", where, 0)), round(_number(frame, "h", where, 0))
    mask = folder / _path(frame, "mask_path", where) if frame.get("mask_path") else None
    width, height = stated if min(stated) > 0 else stored_size(folder / name)

    if frame.get("fl_x") is None and frame.get("camera_angle_x"):
        fx = width / 2 / math.tan(_number(frame, "camera_angle_x", where) / 2)
    else:
        fx = _number(frame, "fl_x", where)
    fy = _number(frame, "fl_y", where, fx)
    cx, cy = _number(frame, "cx", where, width / 2), _number(frame, "cy", where, height / 2)
    camera = Camera(width, height, fx, fy, cx, cy, world_from_camera, _lens(frame, where))
    return Shot(name, folder / name, camera, mask)


def _path(frame: Mapping[str, Any], key: str, where: str) -> str:
    if not isinstance(frame.get(key), str) or not frame[key]:
        raise FewviewError(f'{where} has no "{key}".')
    return str(frame[key]).replace("\\", "/")


def _number(frame: Mapping[str, Any], key: str, where: str, default: float | None = None) -> float:
    value = default if frame.get(key) is None else frame[key]
    if value is None:
        raise FewviewError(f'{where} has no "{key}". Give it in the frame, or once for the whole file.')
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise FewviewError(f'{where}: "{key}" must be a finite number, not {value!r:.40}.')
    return number


def _matrix(frame: Mapping[str, Any], where: str) -> np.ndarray:
    try:
        matrix = np.array(frame.get("transform_matrix"), dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        matrix = np.empty(0)
    if matrix.shape not in ((3, 4), (4, 4)):
        raise FewviewError(f'{where}: "transform_matrix" must be 4 rows of 4 numbers.')
    if not np.isfinite(matrix).all():
        raise FewviewError(f'{where}: "transform_matrix" has a number that is not finite.')
    return np.vstack([matrix, [0, 0, 0, 1]])[:4]


def _lens(frame: Mapping[str, Any], where: str) -> Lens:
    model = str(frame.get("camera_model") or "OPENCV").strip().upper()
    if model not in {*_PINHOLE_MODELS, "OPENCV_FISHEYE"}:
        raise FewviewError(f"{where} has the camera model {model:.40}. Use PINHOLE, OPENCV or OPENCV_FISHEYE.")
    terms = {key: _number(frame, key, where, 0) for key in ("k1", "k2", "k3", "k4", "p1", "p2")}
    return Lens(fisheye=model == "OPENCV_FISHEYE" or frame.get("is_fisheye") is True, **terms)
