from math import comb

import pytest

from crowdbp.runtime.quantiles import beta_lower


@pytest.mark.parametrize(("a", "b"), [(22, 1), (2, 40), (45, 5), (5, 5), (500, 30)])
@pytest.mark.parametrize("tail", [0.01, 0.05, 0.1])
def test_the_tail_is_that_of_the_binomial(a, b, tail):
    x, n = float(beta_lower(tail, a, b)), a + b - 1
    exact = sum(comb(n, k) * x**k * (1 - x) ** (n - k) for k in range(a, n + 1))
    assert exact == pytest.approx(tail, abs=0.003)
