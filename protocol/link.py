"""A client's socket: it asks, and goes on asking through dropped connections and server restarts."""

import time
from collections.abc import Generator
from contextlib import suppress
from itertools import count
from typing import TypeVar

import zmq
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from .codec import decode, encode
from .connection import Connection
from .errors import FewviewError
from .events import Notice
from .messages import CHUNK_BYTES, MAX_MESSAGE_BYTES, VERSION, Read, Refused, Request, Upload

STEP_SECONDS = 0.01
"""The longest that one step waits."""
ANSWER_SECONDS = 5.0
_CHUNK_SECONDS = CHUNK_BYTES / 50_000
"""What a chunk may take on top of that, on a very slow link."""

T = TypeVar("T")


class ServerLostError(FewviewError):
    """The server has not answered in time."""


class Link:
    def __init__(self, connection: Connection, patience: float) -> None:
        self._address, self._patience, self._tickets = connection.address, patience, count()
        self._ever_answered = False
        self._context = zmq.Context()
        self._socket = socket = self._context.socket(zmq.DEALER)
        secret = z85.encode(connection.client_secret)
        socket.curve_secretkey, socket.curve_publickey = secret, zmq.curve_public(secret)
        socket.curve_serverkey = z85.encode(connection.server_key)
        socket.ipv6, socket.maxmsgsize = ":" in connection.host, MAX_MESSAGE_BYTES
        socket.heartbeat_ivl, socket.heartbeat_timeout = 5_000, 30_000  # to reconnect when a router forgets us
        self._monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_FAILED_AUTH)
        try:
            socket.connect(f"tcp://{connection.address}")
        except zmq.ZMQError as error:
            self.close()
            raise FewviewError(f"{connection.address} is not an address that can be reached: {error}.") from None

    def ask(self, request: Request, expected: type[T]) -> Generator[Notice | None, None, T]:
        """Yields None after each short wait, and returns the reply."""
        bulky = isinstance(request, Upload | Read) and self._ever_answered
        allowed, troubled_since = ANSWER_SECONDS + bulky * _CHUNK_SECONDS, None
        ticket, sent = self._send(request), time.monotonic()
        while (body := self._receive(ticket)) is None:
            now, dropped = time.monotonic(), self._dropped()
            if not self._ever_answered and now > sent + allowed:
                raise ServerLostError(
                    f"No server at {self._address} accepts this connection string. "
                    "Check that it is running, and that the string is the one it prints."
                )
            if self._ever_answered and (dropped or now > sent + allowed):
                self._send(request, ticket)  # it waits in the socket until the connection is back
                sent = now
                if troubled_since is None:
                    troubled_since = now
                    yield Notice(f"The server at {self._address} is not answering. Trying again.")
            if troubled_since is not None and now > troubled_since + self._patience:
                raise ServerLostError(
                    f"The server at {self._address} stopped answering. "
                    "It keeps the jobs that it accepted, and lists them when it is back."
                )
            yield None
        self._ever_answered = True
        reply: T | Refused = decode(body, expected | Refused)
        if isinstance(reply, Refused):
            raise FewviewError(reply.reason)
        return reply

    def close(self) -> None:
        self._context.destroy(linger=0)

    def _send(self, request: Request, ticket: bytes | None = None) -> bytes:
        """Returns the ticket that the reply will carry."""
        ticket = ticket or b"%d" % next(self._tickets)
        with suppress(zmq.Again):  # a socket that was refused for good would block
            self._socket.send_multipart([VERSION, ticket, encode(request)], zmq.DONTWAIT)
        return ticket

    def _receive(self, ticket: bytes) -> bytes | None:
        if not self._socket.poll(round(1000 * STEP_SECONDS)):
            return None
        version, *frames = self._socket.recv_multipart()
        if version != VERSION:
            raise FewviewError(
                f"The server speaks protocol {version.decode(errors='replace'):.20} and this client "
                f"{VERSION.decode()}. Install the same release of Fewview on both."
            )
        return frames[-1] if frames[:1] == [ticket] else None

    def _dropped(self) -> bool:
        events = set()
        while self._monitor.poll(0):
            events.add(recv_monitor_message(self._monitor)["event"])
        if zmq.EVENT_HANDSHAKE_FAILED_AUTH in events:
            raise FewviewError(f"The server at {self._address} refused this connection string's key. Copy it again.")
        return bool(events)
