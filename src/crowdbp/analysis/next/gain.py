"""How much further answers would raise the chance that a task's label is right.

A task is reduced to the contest between its label and the runner-up, and answers to evidence in
that contest: a normal log-likelihood ratio whose variance, the information, adds up over answers.
"""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from crowdbp.data.beliefs import REST, Beliefs
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import helper, kernel

POINTS = 128  # along each side of the table
MOST_MARGIN = 16.0  # log odds; past this nothing is left to gain
MOST_SPREAD = 12.0  # the square root of information; this much settles any task


def information(skill: Floats) -> Floats:
    """That of an answer which removes the share `skill` of the error from an even contest."""
    spread = np.linspace(0, 6, 256)
    return np.interp(skill, [math.erf(s / math.sqrt(8)) for s in spread], spread) ** 2


def contests(beliefs: Beliefs) -> tuple[Floats, Floats]:
    """Each task's chance of a wrong label, and the label's log odds against the runner-up."""
    top, second = np.empty(beliefs.n_tasks), np.empty(beliefs.n_tasks)
    _top_two(beliefs.start, beliefs.option, beliefs.p, beliefs.n_classes, top, second)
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


@kernel
def _top_two(start: Ints, option: Ints, p: Floats, k: int, top: Floats, second: Floats) -> None:
    for i in range(len(top)):
        best = next_best = 0.0
        for j in range(start[i], start[i + 1]):
            classes = k + 1 - (start[i + 1] - start[i]) if option[j] == REST else 1
            for _ in range(min(classes, 2)):
                each = p[j] / classes
                best, next_best = max(best, each), max(next_best, min(best, each))
        top[i], second[i] = best, next_best
