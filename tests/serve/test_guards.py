"""Keys, versions, limits and malformed messages, against our own server on loopback."""

import stat
from contextlib import contextmanager
from dataclasses import replace

import msgpack
import numpy as np
import psutil
import pytest
import zmq
from zmq.utils import z85

from protocol import link
from protocol.client import Client, JobFailedError, wait
from protocol.codec import decode, encode
from protocol.connection import Connection
from protocol.errors import FewviewError
from protocol.messages import VERSION, Job, Label, Listing, ListJobs, Read, Received, Refused, Upload, Watch, new_job_id
from protocol.scene import Photo
from tests.scenes import DRAFT, photos_of, views_of
from tests.serve.jobs import assert_whole, connect, states, submit
from tests.servers import running_server


@contextmanager
def bare_socket(server, keyed=True):
    connection = Connection.parse(server.text)
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger = 0
        if keyed:
            secret = z85.encode(connection.client_secret)
            socket.curve_secretkey, socket.curve_publickey = secret, zmq.curve_public(secret)
            socket.curve_serverkey = z85.encode(connection.server_key)
        socket.connect(f"tcp://{connection.address}")
        yield socket


def ask(socket, *frames):
    socket.send_multipart(frames)
    assert socket.poll(30_000)
    return decode(socket.recv_multipart()[-1], Refused | Received | Listing)


def whole_upload(data):
    return Upload(new_job_id(), Label(), len(data), 0, data)


def test_no_key_gets_no_job_and_no_data(server, client):
    with bare_socket(server, keyed=False) as socket:
        socket.send_multipart([VERSION, b"0", encode(whole_upload(encode(Job(photos_of(views_of()), DRAFT))))])
        assert not socket.poll(1500)
    assert not states(client)


@pytest.mark.parametrize(("key", "message"), [("client_secret", "refused"), ("server_key", "accepts this connection")])
def test_a_wrong_key_gets_no_job_and_no_data(server, client, key, message):
    wrong = replace(Connection.parse(server.text), **{key: bytes(range(32))})
    with Client(wrong) as stranger, pytest.raises(FewviewError, match=message):
        submit(stranger)
    assert not states(client)


def test_keys_are_private_and_can_be_replaced():
    with running_server() as server:
        assert stat.S_IMODE((server.folder / "keys.json").stat().st_mode) == 0o600
        old = Connection.parse(server.text)
        server.stop()
        server.start("--new-keys")
        revoked = replace(Connection.parse(server.text), client_secret=old.client_secret)
        with Client(revoked) as client, pytest.raises(FewviewError, match="refused"):
            wait(client.jobs())


def test_another_protocol_version_is_named(client, monkeypatch):
    monkeypatch.setattr(link, "VERSION", b"99")
    with pytest.raises(FewviewError, match="protocol 1 and this client 99"):
        wait(client.jobs())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"job": "../../elsewhere!"}, "not a job's id"),
        ({"total": 2**40}, "up to 1024 MB"),
        ({"label": {"type": "Label", "name": "x" * 999, "posed": False, "mesh_for": ""}}, "name"),
        ({"label": {"type": "Label", "name": "", "posed": False, "mesh_for": "x" * 999}}, "not a job's id"),
    ],
)
def test_uploads_past_a_limit_are_refused_and_write_nothing(server, change, message):
    before = sorted(server.folder.rglob("*"))
    with bare_socket(server) as socket:
        request = msgpack.packb(msgpack.unpackb(encode(whole_upload(b"x"))) | change)
        assert message in ask(socket, VERSION, b"0", request).reason
    assert sorted(server.folder.rglob("*")) == before


def test_a_job_that_lies_about_its_shape_fails_alone(server, client):
    job = msgpack.unpackb(encode(Job([Photo("a.png", b"")], DRAFT)))
    job["photos"][0]["depth"] = [2**31, 2**31]
    with bare_socket(server) as socket:
        ask(socket, VERSION, b"0", encode(upload := whole_upload(msgpack.packb(job))))
    with pytest.raises(JobFailedError, match="malformed"):
        wait(client.follow(upload.job))


def malformed(random):
    job = random.bytes(8).hex()
    valid = encode([Upload(job, Label("a"), 50, 0, b"12345"), Watch(job), Read(job, "0", 0)][random.integers(3)])
    fields = msgpack.unpackb(valid)
    wrong = [None, 1.5, {}, [[2**62, 2**62], b""], msgpack.ExtType(1, b"x"), True][random.integers(6)]
    return [
        lambda: [random.bytes(random.integers(1, 9)) for _ in range(random.integers(1, 6))],
        lambda: [VERSION, b"0", random.bytes(random.integers(200))],
        lambda: [VERSION, b"0", valid[: random.integers(len(valid))]],
        lambda: [VERSION, b"0", msgpack.packb(fields | {random.choice(list(fields)).item(): wrong})],
        lambda: [VERSION, b"0", encode(Upload(job, Label(), 2 ** int(random.integers(31, 64)), 0, b""))],
        lambda: [
            VERSION,
            b"0",
            random.choice([b"\x91", b"\x81\xa1a", b"\xdc\x04\x01"]).item() * random.integers(1, 30_000),
        ],
        lambda: [VERSION, b"0", random.choice([b"\xdd", b"\xdf", b"\xc6", b"\xdb"]).item() + b"\xff\xff\xff\xff"],
    ][random.integers(7)]()


def test_ten_thousand_malformed_messages(server, client):
    random, process, sizes = np.random.default_rng(0), psutil.Process(server.process.pid), []
    with bare_socket(server) as socket:
        for _ in range(10):
            for _ in range(1000):
                reply = ask(socket, *malformed(random))
                assert isinstance(reply, Refused)
                assert "fault of its own" not in reply.reason
            sizes.append(process.memory_info().rss)
        assert isinstance(ask(socket, VERSION, b"0", encode(ListJobs())), Listing)
    assert max(sizes) - sizes[0] < 5e6
    assert_whole(client.follow(submit(client)))


def test_a_full_disk_allowance_refuses_new_jobs_and_deletes_no_result():
    with running_server("--disk-limit=1") as server, connect(server) as client:
        job = submit(client)
        wait(client.follow(job))
        with bare_socket(server) as socket:
            assert "no room" in ask(socket, VERSION, b"0", encode(Upload(new_job_id(), Label(), 2**29, 0, b""))).reason
        assert_whole(client.follow(job))
