import numba
import numpy as np
import pytest

from crowdbp.runtime.simd import add_to, aligned, exp, lane_max, lane_sum, larger, load, log, store


@numba.njit
def apply_all(x, logs, exps, mixed, sums, tops, totals):
    for row in range(len(x)):
        value = load(x, row)
        store(logs, row, log(value))
        store(exps, row, exp(log(value)))
        store(mixed, row, larger((value + 1) * 3 / (2 - value * 0), 2))
        sums[row], tops[row] = lane_sum(value), lane_max(value)
        add_to(totals, 0, value)


@pytest.mark.parametrize("shape", [(500, 8), (500,)])
def test_lanes_and_scalars_agree_with_numpy(shape):
    x = np.exp(np.random.default_rng(0).uniform(-70, 10, shape)).astype(np.float32)
    logs, exps, mixed = np.empty((3, *shape), np.float32)
    sums, tops, totals = np.empty(500), np.empty(500), np.zeros((1, *shape[1:]))
    apply_all(x, logs, exps, mixed, sums, tops, totals)
    rows = x.reshape(500, -1).astype(float)
    np.testing.assert_allclose(logs, np.log(x.astype(float)), rtol=3e-7, atol=2e-7)
    np.testing.assert_allclose(exps, x, rtol=2e-5)
    np.testing.assert_allclose(mixed, np.maximum((x + 1) * 1.5, 2), rtol=1e-6)
    np.testing.assert_allclose(sums, rows.sum(axis=1), rtol=1e-6)
    np.testing.assert_array_equal(tops, rows.max(axis=1))
    np.testing.assert_allclose(totals.ravel(), rows.sum(axis=0))


def test_large_tables_start_on_a_cache_line():
    assert all(aligned((9000 + n, 8)).ctypes.data % 64 == 0 for n in range(5))
