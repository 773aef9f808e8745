"""How a server is set up."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    folder: Path
    host: str = "127.0.0.1"
    port: int = 7713
    """0 picks a free one."""
    new_keys: bool = False
    disk_gigabytes: float = 50
    hang_seconds: float = 300
