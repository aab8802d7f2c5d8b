"""Quantiles of the beta law and of Student's t, without the cost of importing SciPy."""

from statistics import NormalDist

import numpy as np

from crowdbp.runtime.arrays import Floats

TAIL = 0.05  # on each side of every interval that users see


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


def t_quantile(probability: float, freedom: float) -> float:
    """By Fisher's series. At 0.95 it is off by 5% with one degree of freedom, and 0.3% with two."""
    z = NormalDist().inv_cdf(probability)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
