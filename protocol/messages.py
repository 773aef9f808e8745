"""The requests and replies that cross the socket. docs/server.md describes the conversation."""

from dataclasses import dataclass
from typing import TypeAlias

from .scene import View
from .settings import Settings

VERSION = b"1"
"""The first frame of every message, so that any two versions can tell each other that they differ."""

CHUNK_BYTES = 2**20
MAX_MESSAGE_BYTES = CHUNK_BYTES + 4096
MAX_JOB_BYTES = 2**30


@dataclass(frozen=True)
class Job:
    """Travels encoded, in `Upload` chunks. It holds pixels, never paths."""

    views: list[View]
    settings: Settings


@dataclass(frozen=True)
class Upload:
    """The next chunk of a job, which is queued once `total` bytes are there. The client invents the job's id."""

    job: str
    total: int
    offset: int
    data: bytes


@dataclass(frozen=True)
class Fetch:
    """Asks for the first event numbered above `after`, from byte `offset`."""

    job: str
    after: int
    offset: int


@dataclass(frozen=True)
class Forget:
    """Stops the job if it is unfinished, and drops all that the server holds of it."""

    job: str


Request: TypeAlias = Upload | Fetch | Forget


@dataclass(frozen=True)
class Done:
    """The request was carried out. To `Fetch`, it means that nothing is new."""


@dataclass(frozen=True)
class Chunk:
    """Part of an encoded event."""

    number: int
    total: int
    data: bytes


@dataclass(frozen=True)
class Failed:
    """The request was refused, or the job ended without a result."""

    reason: str


Reply: TypeAlias = Done | Chunk | Failed
