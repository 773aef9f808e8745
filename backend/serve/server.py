"""The socket: CURVE keys, and the loop that answers requests and feeds the worker."""

import logging
import socket
from collections.abc import Callable
from dataclasses import dataclass

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils import z85

from backend.serve.jobs import Jobs
from backend.serve.worker import Worker
from protocol.codec import decode, encode
from protocol.connection import Connection
from protocol.errors import FewviewError
from protocol.messages import MAX_MESSAGE_BYTES, VERSION, Failed, Reply, Request

_log = logging.getLogger(__name__)
_TICK_MILLISECONDS = 20


@dataclass(frozen=True)
class _OneKey:
    """Admits the clients that hold the connection string."""

    public: bytes

    def callback(self, domain: str, key: bytes) -> bool:
        return key == self.public


def serve(host: str, port: int, announce: Callable[[Connection], None]) -> None:
    """Runs until interrupted. Port 0 picks a free one."""
    (server_public, server_secret), (client_public, client_secret) = zmq.curve_keypair(), zmq.curve_keypair()
    context = zmq.Context()
    gate = ThreadAuthenticator(context)
    gate.start()
    gate.configure_curve_callback(credentials_provider=_OneKey(client_public))
    router = context.socket(zmq.ROUTER)
    try:
        router.curve_server, router.curve_secretkey = True, server_secret
        router.ipv6, router.maxmsgsize, router.hwm = ":" in host, MAX_MESSAGE_BYTES, 16
        port = _bind(router, host, port)
        reachable = socket.gethostname() if host in ("0.0.0.0", "::") else host
        worker = Worker()
        try:
            announce(Connection(reachable, port, z85.decode(server_public), z85.decode(client_secret)))
            _run(router, worker)
        finally:
            worker.stop()
    finally:
        gate.stop()
        context.destroy(linger=0)


def _bind(router: zmq.Socket, host: str, port: int) -> int:
    try:
        router.bind(f"tcp://{f'[{host}]' if ':' in host else socket.gethostbyname(host)}:{port or '*'}")
    except (zmq.ZMQError, OSError) as error:
        raise FewviewError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    return int(router.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])


def _run(router: zmq.Socket, worker: Worker) -> None:
    jobs = Jobs()
    while True:
        asked = router.poll(_TICK_MILLISECONDS)
        worker.collect()
        if asked:
            client, *frames = router.recv_multipart()
            router.send_multipart([client, VERSION, encode(_answer(jobs, frames))])
        jobs.drop_abandoned()
        if worker.job and not jobs.holds(worker.job):
            _log.info("The job was cancelled")
            worker.restart()
        if not worker.job and (job := jobs.next_ready()):
            worker.run(job)


def _answer(jobs: Jobs, frames: list[bytes]) -> Reply:
    if len(frames) != 2 or frames[0] != VERSION:
        return Failed(f"This server speaks protocol {VERSION.decode()}.")
    try:
        return jobs.answer(decode(frames[1], Request))
    except FewviewError as error:
        return Failed(str(error))
