"""Quantiles of the beta law, without the cost of importing SciPy."""

from statistics import NormalDist

import numpy as np

from crowdbp.runtime.arrays import Floats


def beta_lower(tail: float, a: Floats | float, b: Floats | float) -> Floats:
    """The point that Beta(a, b) falls below with the chance `tail`, which is under a half.

    By Paulson's formula, in which the cube root of each of the two gamma variables is normal.
    """
    z = -NormalDist().inv_cdf(tail)
    a, b = np.maximum(a, 0.2), np.maximum(b, 0.2)
    u, v = 1 / (9 * a), 1 / (9 * b)
    spread = np.sqrt(np.maximum((1 - u) ** 2 * v + (1 - v) ** 2 * u - z * z * u * v, 0))
    root = np.maximum((1 - u) ** 2 - z * z * u, 0) / ((1 - u) * (1 - v) + z * spread)
    point: Floats = a * root**3 / (a * root**3 + b)
    return point
