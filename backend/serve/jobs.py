"""The jobs that a server holds, and its answers to requests about them."""

import time
from dataclasses import dataclass, field

from protocol.codec import encode
from protocol.errors import FewviewError
from protocol.events import Progress, Stage
from protocol.messages import CHUNK_BYTES, MAX_JOB_BYTES, Chunk, Done, Fetch, Forget, Reply, Request, Upload

MAX_JOBS = 32
MAX_WAITING_BYTES = 4 * MAX_JOB_BYTES
ABANDONED_SECONDS = 3600
"""A job that no client has asked about for this long is dropped."""
_FIRST_CHUNK_BYTES = 2**14
"""Small, so that a client can tell a dead server from a slow link."""


@dataclass(frozen=True)
class Post:
    """An encoded event, on its way from the worker to a client."""

    data: bytes
    replaces: str = ""
    """Of the unsent posts that share this word, only the newest is kept."""


@dataclass
class HeldJob:
    total: int
    data: bytearray = field(default_factory=bytearray)
    """The encoded job, until a worker takes it."""
    posts: dict[int, Post] = field(default_factory=dict)
    posted: int = 0
    sending: int = 0
    """The post that the client has begun to fetch, which must not be replaced."""
    failure: str = ""
    asked: float = field(default_factory=time.monotonic)

    def post(self, post: Post) -> None:
        if post.replaces:
            self.posts = {n: old for n, old in self.posts.items() if old.replaces != post.replaces or n == self.sending}
        self.posted += 1
        self.posts[self.posted] = post

    def upload(self, request: Upload) -> Done:
        if request.offset != len(self.data) or self.posted or len(self.data) + len(request.data) > self.total:
            raise FewviewError("Part of the upload is missing or repeated. Start the job again.")
        self.data += request.data
        if self.ready:
            self.post(Post(encode(Progress(Stage.QUEUE, 0.0)), Stage.QUEUE))
        return Done()

    @property
    def ready(self) -> bool:
        return len(self.data) == self.total

    def fetch(self, request: Fetch) -> Done | Chunk:
        self.posts = {number: post for number, post in self.posts.items() if number > request.after}
        if not self.posts:
            if self.failure:
                raise FewviewError(self.failure)
            return Done()
        self.sending, post = next(iter(self.posts.items()))
        size = CHUNK_BYTES if request.offset else _FIRST_CHUNK_BYTES
        return Chunk(self.sending, len(post.data), post.data[request.offset : request.offset + size])


class Jobs:
    def __init__(self) -> None:
        self._held: dict[str, HeldJob] = {}

    def answer(self, request: Request) -> Reply:
        """Raises FewviewError to refuse."""
        if isinstance(request, Forget):
            self._held.pop(request.job, None)
            return Done()
        if isinstance(request, Upload) and request.offset == 0 and request.job not in self._held:
            self._admit(request)
        if request.job not in self._held:
            raise FewviewError("The server no longer has this job. Start it again.")
        job = self._held[request.job]
        job.asked = time.monotonic()
        return job.upload(request) if isinstance(request, Upload) else job.fetch(request)

    def _admit(self, request: Upload) -> None:
        if not 0 < request.total <= MAX_JOB_BYTES:
            raise FewviewError(f"A job may hold up to {MAX_JOB_BYTES >> 20} MB. Send fewer or smaller views.")
        waiting = sum(job.total for job in self._held.values() if job.data)
        if len(self._held) >= MAX_JOBS or waiting + request.total > MAX_WAITING_BYTES:
            raise FewviewError("The server's queue is full. Try again when a job has finished.")
        self._held[request.job] = HeldJob(request.total)

    def drop_abandoned(self) -> None:
        self._held = {name: job for name, job in self._held.items() if time.monotonic() - job.asked < ABANDONED_SECONDS}

    def next_ready(self) -> HeldJob | None:
        return next((job for job in self._held.values() if job.ready), None)

    def holds(self, job: HeldJob) -> bool:
        return any(job is held for held in self._held.values())
