"""How many of the labels that are not gold are right, with a 90% interval."""

import math
from typing import NamedTuple

import numpy as np

from crowdbp.analysis.sample import Sample, worth
from crowdbp.runtime.beta import beta_lower

TAIL = 0.05
CLAIM_WORTH = 1.0  # in gold tasks, beside a sample: so that a clean one is not read as perfection
# How far the real accuracy lies below and above the claim, in log odds, for a crowd of very many
# workers and for one of two. Fitted to real sets by benchmarks/review.py.
BELOW, ABOVE = (0.9, 1.2), (0.7, 0.7)


class Accuracy(NamedTuple):
    expected: float
    low: float
    high: float
    measured: bool


def label_accuracy(claim: float, sample: Sample, workers: int) -> Accuracy:
    """`claim` is the model's own figure, which stands where the gold is no sample."""
    return estimated(claim, sample.rest, workers) if sample.flaw else _measured(claim, sample)


def estimated(
    claim: float,
    tasks: int,
    workers: int,
    below: tuple[float, float] = BELOW,
    above: tuple[float, float] = ABOVE,
) -> Accuracy:
    """The model's error about such jobs, and the luck of this one's tasks."""
    wrong = ((1 - claim) * tasks + 0.5) / (tasks + 1)
    centre, luck = (
        math.log((1 - wrong) / wrong),
        1.645 / math.sqrt((tasks + 1) * wrong * (1 - wrong)),
    )
    few = math.sqrt(2 / max(workers, 2))
    down, up = (math.hypot(many + (two - many) * few, luck) for many, two in (below, above))
    low, high = (1 / (1 + math.exp(-end)) for end in (centre - down, centre + up))
    return Accuracy(claim, min(low, claim), max(high, claim), False)


def _measured(claim: float, sample: Sample) -> Accuracy:
    used = sample.weight > 0
    weight, gold = sample.weight[used], sample.claims.take(used)
    # The sample may by chance be more or less doubtful than the rest, which is allowed for.
    wrong = float(np.clip(np.average(gold.wrong - gold.doubt, weights=weight) + sample.doubt, 0, 1))
    n = 1 / (1 / worth(weight, gold.doubt)[-1] + 1 / sample.rest)
    expected = float(((1 - wrong) * n + claim * CLAIM_WORTH) / (n + CLAIM_WORTH))
    right, mistaken = (1 - wrong) * n + 0.5, wrong * n + 0.5
    low, high = beta_lower(TAIL, right, mistaken), 1 - beta_lower(TAIL, mistaken, right)
    return Accuracy(expected, min(float(low), expected), max(float(high), expected), True)
