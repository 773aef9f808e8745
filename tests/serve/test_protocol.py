"""The encoding, previews and the connection string."""

import contextlib
from dataclasses import replace

import msgpack
import numpy as np
import pytest

from protocol.codec import MalformedError, decode, encode
from protocol.connection import Connection
from protocol.errors import FewviewError
from protocol.events import Event
from protocol.messages import Job
from protocol.preview import SplatPreview
from protocol.scene import Cloud, Photo
from tests.scenes import DRAFT, result_of, views_of

CLOUD = Cloud(np.zeros(3), np.ones((2, 3), "f"), np.ones((2, 3), "f"), np.ones((2, 3), "u1"))


def by_hand(change):
    data = msgpack.packb({"type": "Cloud"} | {name: array.shape for name, array in vars(CLOUD).items()} | change)
    for array in vars(CLOUD).values():
        data += bytes(-len(data) % 16) + array.tobytes()
    return data


def test_a_result_survives_the_trip():
    result = result_of()
    copy = decode(encode(result), Event)
    assert copy.report == result.report
    np.testing.assert_equal(vars(copy.splats), vars(result.splats))
    np.testing.assert_equal(vars(copy.mesh.texture), vars(result.mesh.texture))
    assert decode(encode(replace(result, mesh=None)), Event).mesh is None


@pytest.mark.parametrize(
    "change",
    [
        {"type": "Job"},
        {"extra": 1},
        {"rgb": [3, 3]},
        {"rgb": [6]},
        dict.fromkeys(("positions", "normals", "rgb"), (2**60, 3)),
        dict.fromkeys(("positions", "normals", "rgb"), (1, 3)),
        {"origin": "0 0 0"},
    ],
)
def test_what_does_not_fit_the_annotations_is_refused(change):
    assert by_hand({}) == encode(CLOUD)
    with pytest.raises(MalformedError):
        decode(by_hand(change), Event)


def test_arrays_are_not_copied():
    data = encode(CLOUD)
    assert np.shares_memory(decode(data, Event).normals, np.frombuffer(data, "u1"))


def test_corrupt_bytes_raise_nothing_but_our_error():
    random = np.random.default_rng(0)
    data = encode(
        Job([Photo(view.name, b"PNG", view.camera, depth=np.ones((2, 3), "f")) for view in views_of()], DRAFT)
    )
    survivors = 0
    for _ in range(3000):
        spoilt = bytearray(data)
        spoilt[random.integers(len(data))] = random.integers(256)
        with contextlib.suppress(FewviewError):
            survivors += isinstance(decode(bytes(spoilt), Job), Job)
    assert 0 < survivors < 3000


@pytest.mark.parametrize("host", ["127.0.0.1", "gpu.example", "::1"])
def test_connection_strings(host):
    connection = Connection(host, 5555, bytes(range(32)), bytes(range(224, 256)))
    assert Connection.parse(f"  {connection}\n") == connection
    for wrong in (
        str(connection)[:-4],
        str(connection).replace("fewview", "http"),
        "",
        "fewview://[",
        "fewview://a:b/c",
    ):
        with pytest.raises(FewviewError, match="not a connection string"):
            Connection.parse(wrong)


def test_a_preview_is_compact_and_close():
    splats = result_of().splats
    data = encode(SplatPreview.of(splats))
    copy = decode(data, Event).unpack()
    assert len(data) < 17 * len(splats.positions) + 500
    np.testing.assert_allclose(copy.origin + copy.positions, splats.origin + splats.positions, atol=2e-3)
    np.testing.assert_allclose(copy.log_scales, splats.log_scales, atol=0.04)
    np.testing.assert_allclose(copy.quats_wxyz, splats.quats_wxyz, atol=0.01)
    assert np.median(np.abs(copy.sh - splats.sh)) < 0.01
    assert np.median(np.abs(copy.opacity_logits - splats.opacity_logits)) < 0.02
