"""How many of the labels that are not gold are right, with a 90% interval."""

import math
from typing import NamedTuple

import numpy as np

from crowdbp.analysis.review.sample import Sample, worth
from crowdbp.runtime.quantiles import TAIL, beta_lower

CLAIM_WORTH = 1.0  # in gold tasks, beside a sample: so that a clean one is not read as perfection
# How far the real accuracy lies below and above the model's claim, as the arcsine of its root, on
# which errors are about equally large at any accuracy. Fitted to real sets by benchmarks/review.py.
BELOW, ABOVE = 0.16, 0.17


class Accuracy(NamedTuple):
    expected: float
    low: float
    high: float
    measured: bool


def label_accuracy(claim: float, sample: Sample) -> Accuracy:
    """`claim` is the model's own figure, which stands where the gold is no sample."""
    return estimated(claim, sample.rest) if sample.flaw else _measured(claim, sample)


def estimated(claim: float, tasks: int, below: float = BELOW, above: float = ABOVE) -> Accuracy:
    """The model's error about such jobs, and the luck of this one's tasks."""
    angle, luck = math.asin(math.sqrt(claim)), 1.645 / math.sqrt(4 * tasks)
    low = max(angle - math.hypot(below, luck), 0)
    high = min(angle + math.hypot(above, luck), math.pi / 2)
    return Accuracy(claim, math.sin(low) ** 2, math.sin(high) ** 2, False)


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
