"""Array annotations. `Annotated[Floats, "N 3"]` is float32 of that shape, and the codec enforces it."""

from typing import Any, TypeAlias

import numpy as np

# Spelled out: what numpy.typing.NDArray expands to at run time differs between versions of numpy.
Bools: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
Bytes: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]
Ints: TypeAlias = np.ndarray[Any, np.dtype[np.int32]]
Longs: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float32]]
Doubles: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
