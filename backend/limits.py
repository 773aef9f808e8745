"""How much input a job takes. Each limit is above real use, and is checked before the work. See docs/limits.md."""

from protocol.errors import FewviewError

MAX_PHOTOS = 300
"""That a job may choose from."""
MAX_VIEWS = 100
"""That it may use."""
MAX_PHOTO_PIXELS = 260_000_000
MAX_FRAME_PIXELS = 36_000_000
"""Of a video."""
MIN_SIDE = 32
MAX_ASPECT = 8
MAX_PHOTO_BYTES = 2**31
MAX_TOTAL_BYTES = 8 * 2**30
MAX_CAMERA_FILE_BYTES = 2**26


def check_count(count: int) -> None:
    if count < 2:
        found = "is only one view" if count else "are no views"
        raise FewviewError(f"There {found}. Depth needs at least two views of the subject from different places.")
    if count > MAX_PHOTOS:
        raise FewviewError(f"There are {count} views, and the limit is {MAX_PHOTOS}. Choose a few well-spread ones.")


def check_shape(name: str, width: int, height: int) -> None:
    if min(width, height) < max(MIN_SIDE, max(width, height) / MAX_ASPECT):
        raise FewviewError(
            f"{name} is {width}x{height}. Each side needs {MIN_SIDE} pixels and 1/{MAX_ASPECT} of the other."
        )
