"""The way to the chosen backend, here or on a server."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import bpy

from ..preferences import preferences
from ..protocol.client import Client, wait
from ..protocol.connection import Connection
from ..protocol.errors import FewviewError
from ..protocol.link import ServerLostError
from ..protocol.messages import About, Summary
from ..steps import Steps, awaited
from . import local

_LOCAL_PATIENCE, _REMOTE_PATIENCE = 5.0, 60.0


@dataclass(frozen=True)
class Access:
    """Any thread may use it."""

    connection: Connection
    server: local.Server | None = None

    @contextmanager
    def client(self) -> Iterator[Client]:
        try:
            with Client(self.connection, _LOCAL_PATIENCE if self.server else _REMOTE_PATIENCE) as client:
                yield client
        except ServerLostError:
            if not self.server:
                raise
            self.server.stop()
            raise FewviewError("The backend hung, and has been stopped. The next job starts it again.") from None

    @property
    def on_closing(self) -> str:
        """What becomes of an accepted job."""
        return "Closing Blender stops this job." if self.server else "You can close Blender and pick it up later."

    def ask(self) -> tuple[About, list[Summary]]:
        with self.client() as client:
            return wait(client.describe()), wait(client.jobs())

    def check(self) -> None:
        """Tells of a dead backend at once, where the client would wait for it to come back."""
        if self.server:
            self.server.check()


def obstacle() -> str | None:
    """What the user must do before anything can run."""
    if preferences().place == "LOCAL":
        return None if local.python() else "Set up the backend first"
    return None if preferences().connection else "Paste the server's connection string first"


def connect() -> Steps[Access]:
    if preferences().place == "LOCAL":
        server = local.server()
        return Access((yield from awaited(server.connection)), server)
    connection = Connection.parse(preferences().connection)
    if not (bpy.app.online_access or _is_loopback(connection.host)):
        raise FewviewError("The server is another machine. Turn on Allow Online Access in Preferences > System.")
    return Access(connection)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
