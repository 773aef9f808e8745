"""The server's CURVE keys, kept across restarts."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import zmq

from protocol.errors import FewviewError
from protocol.files import PRIVATE, replacing


@dataclass(frozen=True)
class Keys:
    """Z85 text. The server admits one client identity, whose secret is part of the connection string."""

    server_secret: bytes = field(repr=False)
    client_secret: bytes = field(repr=False)

    def callback(self, domain: str, client_public: bytes) -> bool:
        """As pyzmq's authenticator asks it."""
        return client_public == zmq.curve_public(self.client_secret)


def load_keys(folder: Path, renew: bool) -> Keys:
    path = folder / "keys.json"
    if renew or not path.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        fresh = {name: zmq.curve_keypair()[1].decode() for name in ("server_secret", "client_secret")}
        with replacing(path, PRIVATE) as file:
            file.write(json.dumps({"format": 1, **fresh}).encode())
    try:
        stored = json.loads(path.read_bytes())
        keys = Keys(stored["server_secret"].encode(), stored["client_secret"].encode())
        if len(keys.server_secret) == len(keys.client_secret) == 40:
            return keys
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise FewviewError(f"{path} is damaged. Replace it with --new-keys.")
