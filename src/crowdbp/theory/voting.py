"""The exact error of majority vote, with ties broken at random."""

import math

import numpy as np

from crowdbp.runtime.arrays import Floats
from crowdbp.theory.difficulty import Difficulty

NODES = 16  # Gauss-Legendre nodes, exact for ties of up to 32 classes


def voting_error(per_task: int, accuracy: float, classes: int, difficulty: Difficulty) -> float:
    """Workers are drawn afresh for each task, so only their mean accuracy matters."""
    slip = (1 - accuracy) / (classes - 1)
    error = 0.0
    for lure, share in zip(*difficulty.lures(), strict=True):
        if share:
            truth, decoy = accuracy + lure * (slip - accuracy), slip + lure * (accuracy - slip)
            error += share * (1 - _chance_of_winning(per_task, truth, decoy, slip, classes - 2))
    return abs(round(float(error), 10))  # what lies beyond is rounding


def _chance_of_winning(n: int, truth: float, decoy: float, slip: float, others: int) -> float:
    """Votes are independent Poisson counts, given that they add up to n.

    With c votes for the truth, a rival's polynomial has its chances of fewer votes, and z times its
    chance of as many. A tie with t rivals is won with probability 1/(t + 1), the integral of z^t.
    """
    nodes, weights = np.polynomial.legendre.leggauss(min(NODES, others // 2 + 2))
    of_truth, of_decoy, of_other = (_poisson(n * rate, n) for rate in (truth, decoy, slip))
    won = 0.0
    for c in range(1, n + 1):
        for z, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            allowed = np.r_[np.ones(c), z, np.zeros(n - c)]
            rivals, power, left = of_decoy * allowed, of_other * allowed, others
            while left:  # raise to the power by squaring
                if left % 2:
                    rivals = np.convolve(rivals, power)[: n - c + 1]
                power, left = np.convolve(power, power)[: n - c + 1], left // 2
            won += weight * of_truth[c] * rivals[n - c]
    return float(won / _poisson(n, n)[n])


def _poisson(rate: float, most: int) -> Floats:
    return math.exp(-rate) * np.cumprod(np.r_[1, max(rate, 0) / np.arange(1, most + 1)])
