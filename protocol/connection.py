"""The connection string: where a server is, and the keys that open it."""

import base64
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from .errors import FewviewError

_KEY_BYTES = 32


@dataclass(frozen=True)
class Connection:
    host: str
    port: int
    server_key: bytes
    """The server's public CURVE key."""
    client_secret: bytes = field(repr=False)
    """The secret CURVE key of the one client identity that the server admits."""

    @classmethod
    def parse(cls, text: str) -> "Connection":
        try:
            url = urlsplit(text.strip())
            keys = base64.urlsafe_b64decode(url.path.strip("/") + "==")
            if url.scheme == "fewview" and url.hostname and url.port and len(keys) == 2 * _KEY_BYTES:
                return cls(url.hostname, url.port, keys[:_KEY_BYTES], keys[_KEY_BYTES:])
        except ValueError:
            pass
        raise FewviewError('That is not a connection string. Copy the whole line that "fewview serve" prints.')

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        keys = base64.urlsafe_b64encode(self.server_key + self.client_secret).decode().rstrip("=")
        return f"fewview://{self.address}/{keys}"
