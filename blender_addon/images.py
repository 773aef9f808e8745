"""Image files in and out of Blender's data, without decoding them."""

from pathlib import Path
from typing import Any

import bpy


def packed(name: str, suffix: str, file: bytes) -> Any:
    """Blender decodes it when it is first shown."""
    image = bpy.data.images.new(name, 1, 1)
    image.pack(data=file, data_len=len(file))
    image.source = "FILE"
    image.filepath_raw = f"//textures/{bpy.path.clean_name(image.name)}{suffix}"  # where unpacking puts it
    return image


def source_of(image: Any) -> Path | bytes:
    if image.packed_file:
        return bytes(image.packed_file.data)
    return Path(bpy.path.abspath(image.filepath, library=image.library))


def read(source: Path | bytes) -> bytes:
    """Any thread may call it."""
    return source.read_bytes() if isinstance(source, Path) else source
