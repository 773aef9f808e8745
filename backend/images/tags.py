"""What a photo's EXIF and XMP say about its lens and its place. Any of it may be missing or nonsense."""

import math
import re
from dataclasses import dataclass
from typing import Any

from PIL import ImageFile
from PIL.ExifTags import GPS, IFD, Base

_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}
"""In each FocalPlaneResolutionUnit."""


@dataclass(frozen=True)
class Flight:
    """A drone's camera. Angles are in degrees."""

    latitude: float
    longitude: float
    altitude: float
    """In metres."""
    yaw: float
    """Clockwise from north."""
    pitch: float
    """-90 is straight down."""
    roll: float


@dataclass(frozen=True)
class Tags:
    lens: tuple[str, ...]
    """Equal for photos from one camera at one zoom."""
    focal: float | None
    """In pixels."""
    flight: Flight | None
    located: bool


def read_tags(file: ImageFile.ImageFile, width: int, height: int) -> Tags:
    exif = file.getexif()
    tags, gps = {**exif, **exif.get_ifd(IFD.Exif)}, exif.get_ifd(IFD.GPSInfo)
    xmp = file.info.get("xmp") or b""
    xmp = xmp if isinstance(xmp, bytes) else str(xmp).encode()
    keys = Base.Make, Base.Model, Base.LensModel, Base.FocalLength, Base.FocalLengthIn35mmFilm
    lens = tuple(str(tags[key]) for key in keys if key in tags)
    located = GPS.GPSLatitude in gps or b"latitude" in xmp.lower()
    return Tags(lens, _focal(tags, max(width, height), min(width, height)), _flight(gps, xmp), located)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan


def _focal(tags: dict[int, Any], long: int, short: int) -> float | None:
    # The 35 mm equivalent refers to the sensor's diagonal. Other shapes than 3:2 are cut from a 4:3 sensor.
    pixels_per_mm = long / 36 if abs(long / short - 1.5) < 0.03 else max(long / 34.6, short / 25.95)
    equivalent = _number(tags.get(Base.FocalLengthIn35mmFilm)) * pixels_per_mm
    density = _number(tags.get(Base.FocalPlaneXResolution)) / _MILLIMETRES.get(
        tags.get(Base.FocalPlaneResolutionUnit, 2), math.nan
    )
    taken = max(_number(tags.get(Base.ExifImageWidth)), _number(tags.get(Base.ExifImageHeight))) or math.nan
    physical = _number(tags.get(Base.FocalLength)) * density * long / taken
    return next((focal for focal in (equivalent, physical) if 0.2 < focal / long < 30), None)


def _flight(gps: dict[int, Any], xmp: bytes) -> Flight | None:
    def tag(name: bytes) -> float:
        found = re.search(rb":" + name + rb"(?:=[\"']|>)([-+.\d]{1,24})", xmp)
        return _number(found and found[1])

    def degrees(key: int, reference: int) -> float:
        parts = gps.get(key)
        if not isinstance(parts, tuple):
            return math.nan
        angle = sum(_number(part) / unit for part, unit in zip(parts, (1, 60, 3600), strict=False))
        return -angle if gps.get(reference) in ("S", "W") else angle

    place = degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef), degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef)
    altitude = _number(gps.get(GPS.GPSAltitude)) * (-1 if gps.get(GPS.GPSAltitudeRef) in (1, b"\x01") else 1)
    numbers = *place, altitude, *(tag(b"Gimbal%sDegree" % axis) for axis in (b"Yaw", b"Pitch", b"Roll"))
    return Flight(*numbers) if all(map(math.isfinite, numbers)) and any(place) else None
