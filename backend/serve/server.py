"""The socket: who may connect, and the loop that carries requests to the desk."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import ExitStack

import zmq
from zmq.auth import Authenticator
from zmq.utils import z85

from backend.failures import explain
from backend.serve.desk import Desk
from backend.serve.keys import Keys, load_keys
from backend.serve.options import Options
from backend.serve.store import Store
from protocol.codec import decode, encode
from protocol.connection import Connection
from protocol.errors import FewviewError
from protocol.messages import MAX_MESSAGE_BYTES, VERSION, Refused, Request

_TICK_SECONDS = 0.02

_log = logging.getLogger(__name__)


def serve(options: Options, announce: Callable[[Connection], None]) -> None:
    """Runs until interrupted."""
    with ExitStack() as cleanup:
        try:
            keys = load_keys(options.folder, options.new_keys)
            router, gate = _guarded_router(keys, cleanup)
            port = _bind(router, options.host, options.port)
            jobs = options.folder / f"jobs-{port}"  # holding the port keeps a second server out of this folder
            store = Store(jobs, round(options.disk_gigabytes * 1e9))
        except OSError as error:
            raise FewviewError(f"The server cannot keep its data in {options.folder}: {error.strerror}.") from None
        desk = Desk(store, options.hang_seconds)
        cleanup.callback(desk.stop)
        cleanup.callback(_log.info, "Stopping. Unfinished jobs will run at the next start")
        _log.info("Listening on %s, port %d, with %d jobs in %s", options.host, port, len(store.jobs), jobs)
        host = socket.gethostname() if options.host in ("0.0.0.0", "::") else options.host
        announce(
            Connection(host, port, z85.decode(zmq.curve_public(keys.server_secret)), z85.decode(keys.client_secret))
        )
        while True:
            asking, _, _ = zmq.select([router, gate.zap_socket], [], [], _TICK_SECONDS)
            desk.tend()
            if gate.zap_socket in asking:
                asyncio.run(gate.handle_zap_message(gate.zap_socket.recv_multipart()))
            if router in asking:
                client, *frames = router.recv_multipart()
                router.send_multipart([client, VERSION, b"".join(frames[1:2])[:32], _answer(desk, frames)])


def _guarded_router(keys: Keys, cleanup: ExitStack) -> tuple[zmq.Socket, Authenticator]:
    """The loop must tend the gate. pyzmq's own thread for that needs an event loop that Windows does not give it."""
    context = zmq.Context()
    cleanup.callback(context.destroy, linger=0)
    gate = Authenticator(context)
    gate.start()
    cleanup.callback(gate.stop)
    gate.configure_curve_callback(credentials_provider=keys)
    router = context.socket(zmq.ROUTER)
    cleanup.callback(router.close, linger=0)
    router.curve_server, router.curve_secretkey = True, keys.server_secret
    router.maxmsgsize, router.hwm = MAX_MESSAGE_BYTES, 16
    router.handshake_ivl, router.heartbeat_ivl, router.heartbeat_timeout = 10_000, 10_000, 60_000
    return router, gate


def _bind(router: zmq.Socket, host: str, port: int) -> int:
    try:
        router.ipv6 = ":" in host
        router.bind(f"tcp://{f'[{host}]' if ':' in host else socket.gethostbyname(host)}:{port or '*'}")
    except (zmq.ZMQError, OSError) as error:
        raise FewviewError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    return int(router.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])


def _answer(desk: Desk, frames: list[bytes]) -> bytes:
    try:
        if len(frames) != 3 or frames[0] != VERSION:
            raise FewviewError(f"This server speaks protocol {VERSION.decode()}.")
        return encode(desk.answer(decode(frames[2], Request)))
    except Exception as error:  # no request may end the server
        return encode(Refused(explain(error)))
