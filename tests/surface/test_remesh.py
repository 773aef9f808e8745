"""Meshing again from what a result stores."""

from dataclasses import replace

import numpy as np
import pytest

from backend.pipeline import run
from backend.surface.evidence import pack, unpack
from protocol.codec import decode, encode
from protocol.errors import FewviewError
from protocol.messages import Remesh, Work
from protocol.settings import MeshSettings
from tests.scenes import DRAFT, PIXEL, ROOM, distance_to, result_of
from tests.surface.exact import FRONT, WORLD, exact_maps, picture_of, solid


def remeshed(evidence, **wanted):
    *_, result = run(decode(encode(Remesh(evidence, replace(DRAFT, mesh=MeshSettings(**wanted)))), Work))
    return result.mesh


def test_stored_depth_keeps_its_points_and_normals():
    maps = exact_maps(ROOM, FRONT)
    copies, frame = unpack(pack(maps, [picture_of(each.view) for each in maps], WORLD))
    pixels = np.nonzero(maps[1].confirmed)
    np.testing.assert_array_equal(copies[1].confirmed, maps[1].confirmed)
    np.testing.assert_allclose(
        frame.origin + frame.unit * copies[1].points(*pixels), maps[1].points(*pixels), atol=2e-4
    )
    assert np.percentile((copies[1].normals(*pixels) * maps[1].normals(*pixels)).sum(1), 1) > 0.999


def test_meshing_again_gives_the_same_surface_or_a_smaller_one():
    result = result_of(ROOM)
    assert solid(remeshed(result.evidence)).area == pytest.approx(solid(result.mesh).area, rel=0.02)
    small = remeshed(result.evidence, faces=2000)
    assert len(small.faces) <= 2000
    assert np.median(distance_to(ROOM, small.origin + small.positions)) < PIXEL


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda evidence: {"format": 2}, "later release"),
        (lambda evidence: {"depths": [each[:999] for each in evidence.depths]}, "damaged"),
        (lambda evidence: {"depths": evidence.depths[:1]}, "damaged"),
        (lambda evidence: {"pictures": [replace(each, file=b"") for each in evidence.pictures]}, "damaged"),
        (lambda evidence: {"pictures": [], "depths": []}, "damaged"),
    ],
)
def test_damaged_evidence_is_refused(spoil, message):
    with pytest.raises(FewviewError, match=message):
        remeshed(replace(result_of().evidence, **spoil(result_of().evidence)))
