import numba
import numpy as np

from crowdbp.runtime import simd
from crowdbp.runtime.simd import add_to, aligned, exp, lane_sum, load, log, store, zeros


@numba.njit
def apply_all(x, logs, exps, mixed, sums, totals):
    for row in range(len(x)):
        value = load(x, row)
        store(logs, row, log(value))
        store(exps, row, exp(log(value)))
        store(mixed, row, (value + 1) * 3 / (2 + value * zeros()))
        sums[row] = lane_sum(value)
        add_to(totals, 0, value)


def test_lanes_agree_with_numpy():
    x = np.exp(np.random.default_rng(0).uniform(-70, 10, (500, 8))).astype(np.float32)
    logs, exps, mixed = np.empty((3, *x.shape), np.float32)
    sums, totals, rows = np.empty(500), np.zeros((1, 8)), x.astype(float)
    apply_all(x, logs, exps, mixed, sums, totals)
    np.testing.assert_allclose(logs, np.log(rows), rtol=3e-7, atol=2e-7)
    np.testing.assert_allclose(exps, x, rtol=2e-5)
    np.testing.assert_allclose(mixed, (x + 1) * 1.5, rtol=1e-6)
    np.testing.assert_allclose(sums, rows.sum(axis=1), rtol=1e-6)
    np.testing.assert_allclose(totals.ravel(), rows.sum(axis=0))


def test_the_smaller_and_the_larger():
    both = numba.njit(lambda a, b: (simd.smaller(a, b), simd.larger(a, b)))
    assert both(-2.5, 1.0) == both(1.0, -2.5) == (-2.5, 1.0)


def test_large_tables_start_on_a_cache_line():
    assert all(aligned((9000 + n, 8)).ctypes.data % 64 == 0 for n in range(5))
