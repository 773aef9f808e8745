"""Keeps a job's evidence in the .blend file, so that it can be meshed again at any later time.

It hangs from the collection, on a hidden text block: Blender neither evaluates those nor shows their properties. The
pictures are the cameras' packed backgrounds. The rest is an encoded Evidence, in pieces that each take a short step.
"""

from dataclasses import replace
from typing import Any

import bpy

from .. import images
from ..protocol.codec import decode, encode
from ..protocol.errors import FewviewError
from ..protocol.evidence import FORMAT, Evidence
from ..protocol.settings import Quality

_KEY = "fewview_evidence"
_PIECE_BYTES = 2**22


def pieces_of(evidence: Evidence) -> dict[str, bytes]:
    """Any thread may call it."""
    data = encode(replace(evidence, pictures=[replace(picture, file=b"") for picture in evidence.pictures]))
    starts = range(0, len(data), _PIECE_BYTES)
    return {f"piece {number}": data[start : start + _PIECE_BYTES] for number, start in enumerate(starts)}


def holder(result: Any) -> Any:
    if not result.get(_KEY):
        result[_KEY] = bpy.data.texts.new(".Fewview Evidence")
        result[_KEY].use_fake_user = False
    return result[_KEY]


def picture_key(number: int) -> str:
    return f"picture {number}"


def seal(result: Any, pictures: int, pieces: int, quality: Quality) -> None:
    about = {"format": FORMAT, "pictures": pictures, "pieces": pieces, "quality": quality.value}
    holder(result).id_properties_ensure().update(about)


def is_kept(result: Any) -> bool:
    return bool(result.get(_KEY) and "format" in result[_KEY])


class Kept:
    """Takes a result's evidence out of Blender's data. Any thread may then read it."""

    def __init__(self, result: Any) -> None:
        kept = holder(result)
        if kept["format"] != FORMAT:
            raise FewviewError("This result is from another release of Fewview, which is needed to mesh it again.")
        pictures = [kept.get(picture_key(number)) for number in range(kept["pictures"])]
        if not all(pictures):
            raise FewviewError(
                "One of this result's photos has been deleted from the file, so it cannot be meshed again."
            )
        self.quality = Quality(kept["quality"])
        self._sources = [images.source_of(image) for image in pictures]
        self._pieces = [kept[f"piece {number}"] for number in range(kept["pieces"])]

    def read(self) -> Evidence:
        bare: Evidence = decode(b"".join(self._pieces), Evidence)
        files = zip(bare.pictures, self._sources, strict=True)
        return replace(bare, pictures=[replace(picture, file=images.read(source)) for picture, source in files])
