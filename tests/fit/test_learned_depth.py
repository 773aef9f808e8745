"""A good depth prior must mend stereo's guesses, and a misleading one must not make anything worse."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from backend.fit.learned_depth import informed
from tests.fit.stage import true_maps
from tests.scenes import ROOM

HOLE = np.s_[25:75, 40:85]


def with_a_hole():
    """The first view has only a flat guess where the ball is."""
    truth, *others = true_maps(ROOM)
    planes, confirmed = truth.planes.copy(), truth.confirmed.copy()
    planes[:, *HOLE], confirmed[HOLE] = true_maps()[0].planes[:, *HOLE], False
    own = replace(truth, planes=planes, confirmed=confirmed)
    return truth.planes[0], own, [own, *others]


def test_a_distorted_truth_mends_the_guesses_and_leaves_the_rest():
    truth, own, maps = with_a_hole()
    prior = 40 * gaussian_filter(truth, 0.7) ** 1.2 * np.linspace(0.99, 1.01, 160) - 3
    found = informed(own, prior.astype(np.float32), maps)
    assert np.abs(found.planes[0] - truth).mean() < 0.5 * np.abs(own.planes[0] - truth).mean()
    np.testing.assert_array_equal(found.planes[:, own.confirmed], own.planes[:, own.confirmed])


@pytest.mark.parametrize(
    "mislead",
    [
        lambda truth: truth[::-1, ::-1],
        lambda truth: gaussian_filter(np.random.default_rng(0).random(truth.shape), 6),
        lambda truth: np.zeros_like(truth),
        lambda truth: np.full_like(truth, np.nan),
    ],
)
def test_a_misleading_prior_changes_nothing(mislead):
    truth, own, maps = with_a_hole()
    np.testing.assert_array_equal(informed(own, mislead(truth), maps).planes, own.planes)


def test_a_prior_that_lies_only_where_it_cannot_be_checked_is_stopped_by_the_other_views():
    truth, own, maps = with_a_hole()
    found = informed(own, np.where(own.confirmed, truth, truth.max()), maps)
    assert np.abs(found.planes[0] - truth).mean() <= np.abs(own.planes[0] - truth).mean()
