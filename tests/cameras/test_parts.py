"""Patches against a known warp, and the adjuster against finite differences and exact matches."""

from dataclasses import replace
from itertools import permutations

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from backend.cameras import bundle
from backend.cameras.alignment import onto
from backend.cameras.graph import best_pairs
from backend.cameras.model import Model, Optics, Pose
from backend.cameras.outlines import Outlines
from backend.cameras.patches import Link, find_patches, grow
from backend.demo.scene import trace
from backend.images.features import detect, grey_of, match
from protocol.camera import Lens
from tests.cameras.shoot import ANGLES, camera_at, projected, usual_shots, worst_angle


def linked(a, b, tilt=1.0):
    greys = grey_of(a), grey_of(b)
    guesses = match(detect(greys[0], 1000, tilt=tilt), detect(greys[1], 1000), 0.9)
    return grow(find_patches(greys[0], a), find_patches(greys[1], b), guesses, 8)


@pytest.mark.parametrize(("warp", "tilt"), [([[0.9, 0.3], [-0.25, 1.05]], 1), ([[0.5, 0.05], [0, 1.1]], 2)])
def test_patches_find_a_known_warp_to_a_fraction_of_a_pixel(warp, tilt):
    image, shift = usual_shots()[1][0], np.array([11.3, 7.6])
    warped = cv2.warpAffine(image, np.column_stack([warp, shift]), (400, 300), flags=cv2.INTER_CUBIC)
    link = linked(image, warped // np.uint8([2, 2, 2, 1]), tilt)
    errors = np.linalg.norm((link.source - 0.5) @ np.transpose(warp) + shift + 0.5 - link.target, axis=1)
    assert len(link) > 500
    assert np.median(errors) < 0.15
    np.testing.assert_allclose(np.median(link.warps, axis=0), warp, atol=0.03)


@pytest.mark.parametrize("direction", [0.0, 0.7, 2.2])
def test_a_tilted_feature_is_where_its_blob_is(direction):
    y, x = np.indices((120, 160)) + 0.5
    blob = (230 * np.exp(-((x - 101.3) ** 2 + (y - 47.8) ** 2) / 50)).astype(np.uint8)
    found = detect(blob, 5, zoom=0.8, tilt=1.8, direction=direction)
    assert np.linalg.norm(found.xy - (101.3, 47.8), axis=1).min() < 0.3


def exact_model(seed):
    """Cameras, and a wrong model of them whose links are exact."""
    random = np.random.default_rng(seed)
    true = [replace(camera_at(*pair, focal=600.0), lens=Lens(k1=-0.05)) for pair in ANGLES]
    points, links = random.uniform(-1.2, 1.2, (200, 3)), {}
    for a, b in permutations(range(3), 2):
        units, weights = np.tile(np.eye(2), (200, 1, 1)), 3 * np.eye(2) + random.normal(0, 0.3, (200, 2, 2))
        links[a, b] = Link(
            np.arange(200), projected(true[a], points), projected(true[b], points), units, weights, np.ones(200)
        )
    poses = {
        n: Pose(
            Rotation.from_rotvec(random.normal(0, 0.01, 3)).as_matrix() @ camera.rotation,
            camera.centre + random.normal(0, 0.05, 3),
        )
        for n, camera in enumerate(true)
    }
    optics = Optics(
        camera_at(0, 0, focal=500.0), np.array([0.5, 2, 2, 0.5, 0.01]), random.normal(0, 0.01, 5), np.ones(5)
    )
    model = Model([optics] * 3, [0, 0, 0], poses, [np.full(200, 0.18) for _ in true], [0, 1, 2])
    return true, model, links


@pytest.mark.parametrize("seed", range(3))
def test_derivatives_match_finite_differences(seed):
    _, model, links = exact_model(seed)
    model, link = model.loosened(zooming=True), links[0, 2]
    table, by_depth = bundle._linearised(model, (0, 2), link, 1e9)

    def errors(moved):
        return bundle._linearised(moved, (0, 2), link, 1e9)[0][..., 22]

    for index, column in enumerate([*bundle._columns(model, 0), *bundle._columns(model, 2)]):
        ahead, behind = (errors(bundle._moved(model, np.eye(33)[column], {}, step)) for step in (1e-6, -1e-6))
        np.testing.assert_allclose(table[..., index], (ahead - behind) / 2e-6, atol=1e-3)
    model.depths[0] += 1e-8
    np.testing.assert_allclose(by_depth, (errors(model) - table[..., 22]) / 1e-8, atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_adjuster_finds_poses_and_lens_despite_wrong_matches(seed):
    true, model, links = exact_model(seed)
    links[0, 1].target[::10] += 25
    found = bundle.settle(model, links, (100.0, 10.0, 1.0), 20)
    cameras = [found.camera(view) for view in range(3)]
    assert worst_angle(cameras, true) < 0.02
    assert (cameras[0].fx, cameras[0].lens.k1) == (pytest.approx(600, abs=1), pytest.approx(-0.05, abs=0.003))


@pytest.mark.parametrize("count", [2, 4])
def test_cameras_on_a_line_are_aligned_by_their_axes(count):
    turn, turns = Rotation.random(rng=1).as_matrix(), Rotation.random(count, rng=2).as_matrix()
    known = [Pose(rotation, np.array([n, 0, 0]) + 5e5) for n, rotation in enumerate(turns)]
    found = [Pose(turn @ pose.rotation, 0.01 * turn @ (pose.centre - 5e5)) for pose in known]
    off_the_line = onto(found, known).apply(0.01 * turn @ np.array([1, 2, 3]))
    np.testing.assert_allclose(off_the_line - 5e5, [1, 2, 3], atol=1e-6)


@pytest.mark.parametrize("span", [80, 140, 200])
def test_an_outline_gives_the_right_pose_or_none(span):
    """From one side of an object, several poses at its back fit the outlines equally well."""
    angles = [
        *((azimuth, 25 + 18 * (n % 2)) for n, azimuth in enumerate(np.linspace(-span / 2, span / 2, 5))),
        (170, 33),
    ]
    true = [camera_at(*pair, focal=400.0) for pair in angles]
    images, points = zip(*map(trace, true), strict=True)
    poses = {n: Pose(camera.rotation, camera.centre) for n, camera in enumerate(true[:5])}
    model = Model([Optics(true[0], *np.zeros((3, 5)))], [0] * 6, poses, [], [0])
    found = Outlines(images).extend(model, {}, {5}, points[2][images[2][..., 3] > 0][::50])
    assert worst_angle([found.camera(n) for n in found.poses], true[: len(found.poses)]) < 2
    assert not Outlines(images).contradict(found)
    assert Outlines(images).contradict(replace(model, poses=poses | {0: poses[4]}))


def test_two_clusters_stay_connected_when_pairs_are_thinned():
    scores = {(a, b): 100 if a // 5 == b // 5 else a + b for a in range(10) for b in range(a + 1, 10)}
    assert [pair for pair in best_pairs(scores, 2) if scores[pair] < 100] == [(4, 9)]
