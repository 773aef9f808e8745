"""Depth maps to bytes and back, so that a finished result can be meshed again."""

import io
import zipfile
import zlib

import cv2
import numpy as np

from backend.cameras.frame import SceneFrame
from backend.depth.maps import DepthMap
from backend.kernels.threads import each
from backend.limits import MAX_VIEWS
from backend.views.view import View
from protocol.errors import FewviewError
from protocol.evidence import FORMAT, Evidence, Picture
from protocol.settings import Quality

_CONFIRMED, _SOLID = 1, 2
"""Bits of a byte. The four above them hold the confidence."""


def pack(maps: list[DepthMap], pictures: list[Picture], frame: SceneFrame) -> Evidence:
    return Evidence(pictures, each(lambda depth_map: _packed(depth_map, frame), maps))


def _packed(depth_map: DepthMap, frame: SceneFrame) -> bytes:
    """Inverse depth on a logarithmic scale of 16 bits, and slopes relative to it in 8, each as one PNG."""
    camera, (inverse, *slopes) = depth_map.view.camera, depth_map.planes
    logs = np.log(inverse)
    low, step = float(logs.min()), max(float(np.ptp(logs)) / 65535, 1e-7)
    tilts = [np.arctan(slope / inverse * camera.focal) * (254 / np.pi) + 128.5 for slope in slopes]
    layers = {"levels": ((logs - low) / step + 0.5).astype(np.uint16)}
    flags = _CONFIRMED * depth_map.confirmed + _SOLID * depth_map.solid
    flags += (depth_map.certainty * 15 + 0.5).astype(int) << 2
    layers["rest"] = np.dstack([*tilts, flags]).astype(np.uint8)
    files = {name: cv2.imencode(".png", layer)[1] for name, layer in layers.items()}
    np.savez(file := io.BytesIO(), scale=[low - np.log(frame.unit), step], levels=files["levels"], rest=files["rest"])
    return file.getvalue()


def unpack(evidence: Evidence) -> tuple[list[DepthMap], SceneFrame]:
    if evidence.format > FORMAT:
        raise FewviewError("This result is from a later release of Fewview. Upgrade to mesh it again.")
    try:
        pairs = list(zip(evidence.pictures, evidence.depths, strict=True))
        if not 2 <= len(pairs) <= MAX_VIEWS:
            raise ValueError(f"there are {len(pairs)} of them")
        frame = SceneFrame.around([picture.camera for picture in evidence.pictures])
        return each(lambda pair: _unpacked(pair[0], pair[1], frame), pairs), frame
    except (ValueError, KeyError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise FewviewError(f"The depth maps of this result are damaged: {error}.") from None


def _unpacked(picture: Picture, data: bytes, frame: SceneFrame) -> DepthMap:
    with np.load(io.BytesIO(data)) as arrays:
        (low, step), levels, rest = arrays["scale"], _decoded(arrays["levels"]), _decoded(arrays["rest"])
    if levels.ndim != 2 or rest.shape != (*levels.shape, 3) or levels.size > 2 * Quality.HIGH.pixels:
        raise ValueError("one has the wrong size")
    camera = frame.adopt(picture.camera).resized(*levels.shape[::-1])
    inverse = np.exp(levels * step + low) * frame.unit
    slopes = [np.tan((rest[..., axis] - 128.0) * (np.pi / 254)) * inverse / camera.focal for axis in range(2)]
    rgb = cv2.resize(decode_picture(picture), levels.shape[::-1], interpolation=cv2.INTER_AREA)
    confirmed, solid = (rest[..., 2] & flag > 0 for flag in (_CONFIRMED, _SOLID))
    view = View(picture.name, camera, np.dstack([rgb, solid * np.uint8(255)]))
    return DepthMap(
        view,
        np.stack([inverse, *slopes], dtype=np.float32),
        confirmed,
        confidence=(rest[..., 2] >> 2 & 15) / np.float32(15),
    )


def decode_picture(picture: Picture) -> np.ndarray:
    """(H, W, 3) RGB."""
    return _decoded(np.frombuffer(picture.file, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)


def _decoded(file: np.ndarray, flags: int = cv2.IMREAD_UNCHANGED) -> np.ndarray:
    if not file.size or (image := cv2.imdecode(file, flags)) is None:
        raise ValueError("an image cannot be read")
    return image
