"""The exact error of majority vote, with ties broken at random."""

import math
from functools import cache, lru_cache

import numpy as np

from crowdbp.runtime.arrays import Floats
from crowdbp.theory.difficulty import Difficulty

NODES = 16  # Gauss-Legendre nodes, exact for ties of up to 32 classes


@lru_cache(256)
def voting_error(per_task: int, accuracy: float, classes: int, difficulty: Difficulty) -> float:
    """Workers are drawn afresh for each task, so only their mean accuracy matters."""
    slip = (1 - accuracy) / (classes - 1)
    error = 0.0
    for lure, share in zip(*difficulty.lures, strict=True):
        if share:
            truth, decoy = accuracy + lure * (slip - accuracy), slip + lure * (accuracy - slip)
            error += share * (1 - _chance_of_winning(per_task, truth, decoy, slip, classes - 2))
    return abs(round(float(error), 10))  # what lies beyond is rounding


def _chance_of_winning(n: int, truth: float, decoy: float, slip: float, others: int) -> float:
    """Votes are independent Poisson counts, given that they add up to n.

    With c votes for the truth, a rival's polynomial has its chances of fewer votes, and z times its
    chance of as many. A tie with t rivals is won with probability 1/(t + 1), the integral of z^t.
    """
    of_truth, of_decoy, of_other = (_poisson(n * rate, n) for rate in (truth, decoy, slip))
    won = 0.0
    for c in range(-(-n // (others + 2)), n + 1):  # fewer votes than these cannot lead
        for z, weight in _nodes(min(NODES, (others + 1) // 2 + 1)):
            rivals, power, left = of_decoy[: c + 1].copy(), of_other[: c + 1].copy(), others
            rivals[c] *= z
            power[c] *= z
            while left:  # raise to the power by squaring
                if left % 2:
                    rivals = np.convolve(rivals, power)[: n - c + 1]
                if left := left // 2:
                    power = np.convolve(power, power)[: n - c + 1]
            won += weight * of_truth[c] * rivals[n - c]
    return float(won / _poisson(n, n)[n])


@cache
def _nodes(count: int) -> list[tuple[float, float]]:
    """Gauss-Legendre nodes and weights, from 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return list(zip((nodes + 1) / 2, weights / 2, strict=True))


def _poisson(rate: float, most: int) -> Floats:
    return math.exp(-rate) * np.cumprod(np.r_[1, max(rate, 0) / np.arange(1, most + 1)])
