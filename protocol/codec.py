"""Dataclasses to msgpack and back. What arrives is checked against the annotations, so nothing else is trusted.

A dataclass is a map of its fields, with its class name under "type". An array stands in it as its shape.
The arrays' little-endian bytes follow the outermost map in their order, so that they are read without a copy.
"""

import io
import math
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, cast, get_args, get_origin, get_type_hints

import msgpack
import numpy as np

from .errors import FewviewError

_ALIGNMENT = 16
"""Each array starts at a multiple of this many bytes."""


class MalformedError(FewviewError):
    """Bytes that are not the expected message."""


def encode(message: Any) -> bytes:
    arrays: list[np.ndarray] = []
    stream = io.BytesIO()
    stream.write(msgpack.packb(_flatten(message, type(message), arrays)))
    for array in arrays:
        stream.write(bytes(-stream.tell() % _ALIGNMENT))
        stream.write(array.ravel().data)
    return stream.getvalue()


def decode(data: bytes, expected: Any) -> Any:
    """`expected` is a dataclass, or a union of them. Arrays are read-only."""
    try:
        unpacker = msgpack.Unpacker(io.BytesIO(data), max_buffer_size=len(data), max_array_len=1024, max_map_len=64)
        raw, tail = unpacker.unpack(), _Tail(data, unpacker.tell())
        message = _build(raw, expected, {}, tail)
        if tail.offset != len(data):
            raise ValueError("it goes on after its last array")
        return message
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException) as error:
        raise MalformedError(f"A message was malformed: {error!s:.200}") from None


class _Tail:
    """The bytes after the map."""

    def __init__(self, data: bytes, offset: int) -> None:
        self._data, self.offset = data, offset

    def take(self, dtype: np.dtype, shape: list[int]) -> np.ndarray:
        start, count = self.offset + -self.offset % _ALIGNMENT, math.prod(shape)
        self.offset = start + count * dtype.itemsize
        if self.offset > len(self._data):
            raise ValueError(f"it ends within an array of shape {tuple(shape)}")
        return np.frombuffer(self._data, dtype, count, start).reshape(shape)


@cache
def _hints(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {field.name: hints[field.name] for field in fields(kind)}


def _array_layout(hint: Any) -> tuple[np.dtype, list[str]]:
    array_type, shape = get_args(hint)
    little = np.dtype(get_args(get_args(array_type)[-1])[0]).newbyteorder("<")
    return np.dtype(little.str), shape.split()  # marked as native where it is, or Blender would not copy it in bulk


def _flatten(value: Any, hint: Any, arrays: list[np.ndarray]) -> Any:
    if is_dataclass(value):
        members = _hints(cast(Any, type(value))).items()
        flat = {name: _flatten(getattr(value, name), kind, arrays) for name, kind in members}
        return {"type": type(value).__name__} | flat
    if isinstance(value, np.ndarray):
        hint = hint if get_origin(hint) is Annotated else get_args(hint)[0]  # an array that may be None
        arrays.append(value.astype(_array_layout(hint)[0], copy=False))
        return value.shape
    if isinstance(value, list):
        return [_flatten(item, None, arrays) for item in value]
    if isinstance(value, str):  # a file name that is not valid Unicode must not stop a job
        return value.encode(errors="replace").decode()
    return value.item() if isinstance(value, np.generic) else value


def _build(raw: Any, hint: Any, sizes: dict[str, int], tail: _Tail) -> Any:
    """`sizes` holds what each letter in the shapes of the enclosing dataclass has stood for so far."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _build_array(raw, hint, sizes, tail)
    if origin in (Union, UnionType):
        if raw is None and NoneType in arguments:
            return None
        name = raw.get("type") if isinstance(raw, dict) else None
        return _build(raw, next((kind for kind in arguments if kind.__name__ == name), arguments[0]), sizes, tail)
    if origin is list:
        return [_build(item, arguments[0], {}, tail) for item in _as(list, raw)]
    if origin is dict:
        return {_as(str, key): _build(item, arguments[1], {}, tail) for key, item in _as(dict, raw).items()}
    if isinstance(hint, type) and is_dataclass(hint):
        members, own_sizes = _hints(hint), dict[str, int]()
        if _as(dict, raw).get("type") != hint.__name__ or raw.keys() != {"type", *members}:
            raise ValueError(f"expected a {hint.__name__} with {', '.join(members)}")
        return hint(**{name: _build(raw[name], kind, own_sizes, tail) for name, kind in members.items()})
    if issubclass(hint, Enum):
        return hint(_as(str, raw))
    return float(raw) if hint is float and type(raw) is int else _as(hint, raw)


def _as(kind: type, raw: Any) -> Any:
    if type(raw) is not kind:
        raise TypeError(f"expected {kind.__name__}, not {type(raw).__name__}")
    return raw


def _build_array(shape: Any, hint: Any, sizes: dict[str, int], tail: _Tail) -> np.ndarray:
    dtype, pattern = _array_layout(hint)
    if len(_as(list, shape)) != len(pattern) or any(_as(int, size) < 0 for size in shape):
        raise ValueError(f"expected an array of shape ({', '.join(pattern)})")
    for size, name in zip(shape, pattern, strict=True):
        if size != (int(name) if name.isdigit() else sizes.setdefault(name, size)):
            raise ValueError(f"an array of shape {tuple(shape)} does not fit ({', '.join(pattern)})")
    return tail.take(dtype, shape)
