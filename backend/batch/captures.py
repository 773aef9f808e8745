"""Which captures a batch has, and where their results go."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from backend.inputs.reading import is_capture, is_video
from protocol.errors import FewviewError


@dataclass(frozen=True)
class Capture:
    source: Path
    out: Path


def find_captures(paths: list[Path], out: Path) -> list[Capture]:
    """Each path is a capture, or a folder of them: of subfolders and videos. Results are named after their captures."""
    sources: list[Path] = []
    for path in paths:
        inside = [] if not path.is_dir() or is_capture(path) else sorted(path.iterdir())
        captures = [each for each in inside if (each.is_dir() or is_video(each)) and not each.name.startswith(".")]
        sources += [each for each in captures if each.resolve() != out.resolve()] or [path]
    sources = list({source.resolve(): source for source in sources}.values())
    names = [_name(source.absolute()) for source in sources]
    if twice := [name for name, count in Counter(name.casefold() for name in names).items() if count > 1]:
        raise FewviewError(f'Two captures are called "{twice[0]}", so their results would collide. Rename one.')
    return [Capture(source, out / name) for source, name in zip(sources, names, strict=True)]


def _name(source: Path) -> str:
    return source.stem if is_video(source) else (source.parent if source.is_file() else source).name or "capture"
