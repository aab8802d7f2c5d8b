"""How much further answers would raise the chance that a task's label is right.

A task is reduced to the contest between its label and the runner-up, and answers to evidence in
that contest: a normal log-likelihood ratio whose variance, the information, adds up over answers.
"""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from crowdbp.data.beliefs import Beliefs
from crowdbp.runtime.arrays import Floats
from crowdbp.runtime.jit import helper

POINTS = 128  # along each side of the table
MOST_MARGIN = 16.0  # log odds; past this nothing is left to gain
MOST_SPREAD = 12.0  # the square root of information; this much settles any task


def information(skill: Floats) -> Floats:
    """That of an answer which removes the share `skill` of the error from an even contest."""
    spread = np.linspace(0, 6, 256)
    return np.interp(skill, [math.erf(s / math.sqrt(8)) for s in spread], spread) ** 2


def contests(beliefs: Beliefs) -> tuple[Floats, Floats]:
    """Each task's chance of a wrong label, and the label's log odds against the runner-up."""
    top, second = beliefs.top_two()
    return np.maximum(1 - top, 0), np.log(top / np.maximum(second, 1e-30))


@cache
def error_removed() -> Floats:
    """The share of a task's error that information removes, by margin and root of information.

    One answer often cannot overturn a label, though two or three could. So each row is raised to
    the least concave curve above it, which credits an answer with its part of the best such run.
    """
    margin = np.linspace(0, MOST_MARGIN, POINTS)[:, None]
    spread = np.linspace(0, MOST_SPREAD, POINTS)[1:]
    normal = np.vectorize(NormalDist().cdf)
    mended = normal(spread / 2 - margin / spread)
    spoiled = normal(-spread / 2 - margin / spread) * np.exp(margin)
    rate = (mended - spoiled) / spread**2
    best_rate = np.maximum.accumulate(rate[:, ::-1], axis=1)[:, ::-1]
    return np.pad(best_rate * spread**2, ((0, 0), (1, 0)))


def variance_removed() -> Floats:
    """The same table for a normal score, whose information is in units of its own precision."""
    held = np.linspace(0, MOST_SPREAD, POINTS) ** 2
    return np.tile(held / (1 + held), (2, 1))


@helper
def removed(table: Floats, margin: float, held: float) -> float:
    """Read `error_removed` between its points, at the information `held`."""
    x = min(margin / MOST_MARGIN, 1 - 1e-9) * (POINTS - 1)
    y = min(math.sqrt(held) / MOST_SPREAD, 1 - 1e-9) * (POINTS - 1)
    i, j = int(x), int(y)
    part = (y * y - j * j) / (2 * j + 1)  # linear in information, so that it stays concave
    near = table[i, j] + part * (table[i, j + 1] - table[i, j])
    far = table[i + 1, j] + part * (table[i + 1, j + 1] - table[i + 1, j])
    return float(near + (x - i) * (far - near))
