"""The SIMD type against numpy."""

import numpy as np
from numba import njit

from backend.kernels.lanes import WIDTH, clamp, exp2, gather, lane_numbers, load, log2, next_random, store, total
from backend.kernels.threads import each, spread


@njit
def apply(values, out):
    for at in range(0, len(values), WIDTH):
        lanes = load(values, at)
        store(out[0], at, exp2(lanes))
        store(out[1], at, log2(lanes * lanes))
        store(out[2], at, clamp(lanes, -1, 2.5))
        store(out[3], at, gather(values, len(values) - 1 - at - lane_numbers()))
        store(out[4], at, total(lanes))
        store(out[5], at, next_random(lane_numbers() + at)[1])


def test_functions_match_numpy():
    values, out = np.random.default_rng(0).uniform(-30, 30, 4096).astype("f"), np.empty((6, 4096), "f")
    apply(values, out)
    np.testing.assert_allclose(out[0], np.exp2(values), rtol=2e-5)
    np.testing.assert_allclose(out[1], np.log2(values**2), atol=1e-4)
    np.testing.assert_array_equal(out[2:4], [values.clip(-1, 2.5), values[::-1]])
    np.testing.assert_allclose(out[4, ::WIDTH], values.reshape(-1, WIDTH).sum(1), atol=1e-3)
    assert np.histogram(out[5], 8, (0, 1))[0].min() > 440
    assert abs(np.corrcoef(out[5, 1:], out[5, :-1])[0, 1]) < 0.05


def test_clamp_makes_nan_safe_to_index_with():
    out = np.empty((6, WIDTH), "f")
    apply(np.full(WIDTH, np.nan, "f"), out)
    assert (out[2] == -1).all()


def test_spread_covers_each_index_once_even_inside_each():
    def count(size):
        counts = np.zeros(size, int)
        spread(lambda first, last: np.add.at(counts, np.arange(first, last), 1), size)
        return counts.tolist()

    sizes = [0, 1, 2, 13, 1000] * 4
    assert each(count, sizes) == [[1] * size for size in sizes]
