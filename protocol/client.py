"""The one client. It never blocks unless asked to, so that Blender can drive it from a timer."""

import math
import time
import uuid
from collections.abc import Generator, Iterator
from typing import Self

import zmq
from zmq.utils import z85

from .codec import decode, encode
from .connection import Connection
from .errors import FewviewError
from .events import Event, Result
from .messages import (
    CHUNK_BYTES,
    MAX_MESSAGE_BYTES,
    VERSION,
    Chunk,
    Done,
    Failed,
    Fetch,
    Forget,
    Job,
    Reply,
    Request,
    Upload,
)
from .scene import View
from .settings import Settings

PATIENCE_SECONDS = 5.0
"""How long a server may take to answer, beside the time that a chunk needs on the slowest link."""
SLOWEST_BYTES_PER_SECOND = 50_000
_IDLE_SECONDS = 0.04

_Conversation = Generator[tuple[Request, Event | None], Reply, None]


class RemoteJob:
    """One reconstruction on a server: `submit`, then iterate, or `poll` until `finished`. Closing it cancels it."""

    def __init__(self, connection: Connection) -> None:
        self.connected = self.finished = False
        self._id, self._address = uuid.uuid4().hex, connection.address
        self._conversation: _Conversation | None = None
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.DEALER)
        secret = z85.encode(connection.client_secret)
        self._socket.curve_secretkey, self._socket.curve_publickey = secret, zmq.curve_public(secret)
        self._socket.curve_serverkey = z85.encode(connection.server_key)
        self._socket.ipv6, self._socket.maxmsgsize = ":" in connection.host, MAX_MESSAGE_BYTES
        self._next: Request | None = None
        self._first: Request | None = None
        self._due = 0.0
        try:
            self._socket.connect(f"tcp://{connection.address}")
        except zmq.ZMQError as error:
            self._context.destroy(linger=0)
            raise FewviewError(f"{connection.address} is not an address that can be reached: {error}.") from None
        self._send(Forget(self._id))  # small and harmless: a server that is not there shows within seconds

    def submit(self, views: list[View], settings: Settings) -> None:
        self._conversation = _converse(self._id, encode(Job(views, settings)))
        self._first = next(self._conversation)[0]
        if self.connected:
            self._send(self._first)

    def poll(self, seconds: float = 0.0) -> Event | None:
        """The next event, or None if there is none within `seconds`. Raises FewviewError if the job fails."""
        deadline = time.monotonic() + seconds
        while not self.finished:
            now = time.monotonic()
            if self._next and now >= self._due:
                self._send(self._next)
            wait = max(min(deadline, self._due) - now, 0)
            if self._socket.poll(round(wait * 1000)):
                if event := self._receive():
                    return event
            elif not self._next and now > self._due:
                raise FewviewError(
                    f"The server at {self._address} stopped answering."
                    if self.connected
                    else f"No server at {self._address} accepts this connection string. "
                    "Check that it is running, and copy the line that it printed when it last started."
                )
            if time.monotonic() >= deadline:
                break
        return None

    def __iter__(self) -> Iterator[Event]:
        while not self.finished:
            if event := self.poll(1.0):
                yield event

    def close(self) -> None:
        if not self._context.closed:
            if self.connected:
                self._send(Forget(self._id))
            self._context.destroy(linger=200 if self.connected else 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, request: Request) -> None:
        self._socket.send_multipart([VERSION, encode(request)])
        bulky = isinstance(request, Upload) or (isinstance(request, Fetch) and request.offset > 0)
        self._next = None
        self._due = time.monotonic() + PATIENCE_SECONDS + bulky * CHUNK_BYTES / SLOWEST_BYTES_PER_SECOND

    def _receive(self) -> Event | None:
        version, *body = self._socket.recv_multipart()
        if version != VERSION:
            raise FewviewError(
                f"The server speaks protocol {version.decode(errors='replace'):.20} and this client "
                f"{VERSION.decode()}. Install the same release of Fewview on both."
            )
        reply = decode(b"".join(body), Reply)
        if isinstance(reply, Failed):
            raise FewviewError(reply.reason)
        if not self.connected:
            self.connected, self._due = True, math.inf
            if self._first:
                self._send(self._first)
            return None
        assert self._conversation is not None
        request, event = self._conversation.send(reply)
        self.finished = isinstance(event, Result)
        if isinstance(reply, Done) and isinstance(request, Fetch):
            self._next, self._due = request, time.monotonic() + _IDLE_SECONDS
        elif not self.finished:
            self._send(request)
        return event


def _converse(job: str, data: bytes) -> _Conversation:
    """Yields each request, with the event that the last reply completed, and is sent the next reply."""
    for offset in range(0, len(data), CHUNK_BYTES):
        yield Upload(job, len(data), offset, data[offset : offset + CHUNK_BYTES]), None
    del data
    after, received, event = 0, bytearray(), None
    while True:
        reply = yield Fetch(job, after, len(received)), event
        event = None
        if isinstance(reply, Chunk):
            received += reply.data
            if len(received) >= reply.total:
                after, received, event = reply.number, bytearray(), decode(received, Event)
