"""The requests and replies that cross the socket. docs/server.md describes the conversation.

Every request can be repeated without harm, so a client that loses a reply simply asks again.
"""

import re
import uuid
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from .errors import FewviewError
from .events import Notice, Progress
from .evidence import Evidence
from .scene import Photo
from .settings import Settings

VERSION = b"1"
"""The first frame of every message, so that any two versions can tell each other that they differ."""

CHUNK_BYTES = 2**20
MAX_MESSAGE_BYTES = CHUNK_BYTES + 4096
MAX_JOB_BYTES = 2**30
MAX_NAME_LENGTH = 200


def new_job_id() -> str:
    return uuid.uuid4().hex[:16]


def _check_id(job: str) -> None:
    if not re.fullmatch("[0-9a-f]{16}", job):  # it names a folder on the server
        raise FewviewError(f"{job!r:.40} is not a job's id, which is 16 hexadecimal digits.")


@dataclass(frozen=True)
class Job:
    photos: list[Photo]
    settings: Settings


@dataclass(frozen=True)
class Remesh:
    """A job that only makes another mesh from what an earlier one measured."""

    evidence: Evidence
    settings: Settings


Work: TypeAlias = Job | Remesh
"""Travels encoded, in `Upload` chunks. It holds files' contents, never paths."""


@dataclass(frozen=True)
class Label:
    """The server keeps it with a job, so that any client can tell later what the job is and where its result goes."""

    name: str = ""
    posed: bool = False
    """Whether cameras were given, which gives the result a place in their world."""
    mesh_for: str = ""
    """For a Remesh, the id of the job whose result is to get the mesh."""

    def __post_init__(self) -> None:
        if len(self.name) > MAX_NAME_LENGTH:
            raise FewviewError(f"A job's name may have up to {MAX_NAME_LENGTH} characters.")
        if self.mesh_for:
            _check_id(self.mesh_for)


@dataclass(frozen=True)
class JobRequest:
    job: str

    def __post_init__(self) -> None:
        _check_id(self.job)


@dataclass(frozen=True)
class Upload(JobRequest):
    """A chunk of a job, which is accepted once `total` bytes are there. Answered by `Received`."""

    label: Label
    total: int
    offset: int
    data: bytes


@dataclass(frozen=True)
class Watch(JobRequest):
    """Answered by `Status`."""


@dataclass(frozen=True)
class Read(JobRequest):
    """Asks for a `Chunk` of one of the job's parts."""

    sha256: str
    offset: int


@dataclass(frozen=True)
class Forget(JobRequest):
    """Stops the job if it is unfinished, and deletes it. Answered by `Listing`."""


@dataclass(frozen=True)
class ListJobs:
    """Answered by `Listing`."""


@dataclass(frozen=True)
class Describe:
    """Answered by `About`."""


Request: TypeAlias = Upload | Watch | Read | Forget | ListJobs | Describe


class State(StrEnum):
    UPLOADING = "uploading"
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"

    @property
    def ended(self) -> bool:
        return self in (State.DONE, State.FAILED)


class Kind(StrEnum):
    CAMERAS = "cameras"
    CLOUD = "cloud"
    PREVIEW = "preview"
    RESULT = "result"


@dataclass(frozen=True)
class Part:
    """A large encoded event that can be read. Only the newest of each kind is listed."""

    kind: Kind
    size: int
    sha256: str


@dataclass(frozen=True)
class Summary:
    job: str
    label: Label
    submitted: float
    """Seconds since 1970."""
    state: State
    failure: str


@dataclass(frozen=True)
class Received:
    size: int
    """How much of the job the server has, and so where to go on."""


@dataclass(frozen=True)
class Status:
    summary: Summary
    progress: Progress
    notices: list[Notice]
    parts: list[Part]


@dataclass(frozen=True)
class Chunk:
    data: bytes
    """Empty if the part has been replaced."""


@dataclass(frozen=True)
class Listing:
    jobs: list[Summary]


@dataclass(frozen=True)
class About:
    version: str
    device: str
    """What a job gets if it leaves the choice to the server. Empty until the first worker has started."""
    device_reason: str
    """Why that device, or why the worker could not start."""


@dataclass(frozen=True)
class Refused:
    reason: str
