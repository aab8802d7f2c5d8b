"""The most labels of which the gold shows, with 90% confidence, that a given share are right."""

import math
from dataclasses import dataclass

import numpy as np

from crowdbp.analysis.review.claims import Claims
from crowdbp.analysis.review.sample import Sample, worth
from crowdbp.runtime.arrays import Flags, Floats
from crowdbp.runtime.quantiles import beta_lower

RISK = 0.1
CLAIM_WORTH = 20.0  # in gold tasks, in guessing how much gold is needed. No promise rests on it.
SHARES = np.linspace(1, 0.1, 10)  # of the labels, for which that is worked out


@dataclass(frozen=True)
class Accepted:
    tasks: Flags  # gold is accepted too
    count: int  # of the others
    least_confidence: float | None
    more_gold: int | None = None  # if none is accepted: about how many more random tasks it takes
    then_accepted: int | None = None  # and how many labels they would let in


def accept(claims: Claims, sample: Sample, precision: float) -> Accepted:
    """Every cut in confidence is tested on the gold above it, and the lowest that passes wins."""
    used = np.flatnonzero(sample.weight)
    used = used[np.argsort(sample.claims.doubt[used], kind="stable")]
    weight, gold = sample.weight[used], sample.claims.take(used)
    doubts = np.sort(claims.doubt[~claims.known])
    if not len(doubts):
        return Accepted(claims.known, 0, None)
    n, wrong = worth(weight, gold.doubt), np.cumsum(weight * gold.wrong) / np.cumsum(weight)
    if len(used):
        cuts = np.append(gold.doubt[:-1], np.inf)
        above = np.searchsorted(doubts, cuts, side="right").astype(np.float64)
        passed = shown(n, wrong, above, risk_of_each(n[-1], precision)) >= precision
        passed &= np.diff(gold.doubt, append=np.inf) > 0  # a cut cannot part equal confidences
        if passed.any() and (count := int(above[passed][-1])):
            most = doubts[count - 1]
            return Accepted(claims.known | (claims.doubt <= most), count, 1 - float(most))

    needs = []
    for share in SHARES:
        top = doubts[: math.ceil(share * len(doubts))]
        seen = int(np.searchsorted(gold.doubt, top[-1], side="right"))
        had, found = (n[seen - 1], wrong[seen - 1]) if seen else (0, 0)
        likely = (had * found + CLAIM_WORTH * top.mean()) / (had + CLAIM_WORTH)
        if more := _gold_needed(precision, likely, had, share, len(doubts)):
            needs.append((more, -round(share * (len(doubts) - more))))
    if not needs:
        return Accepted(claims.known, 0, None)
    # A little more than the least gold often lets in many more labels.
    more, fewer = min(
        (need for need in needs if need[0] <= 1.25 * min(needs)[0]), key=lambda x: x[1]
    )
    return Accepted(claims.known, 0, None, more, -fewer)


def risk_of_each(gold: float, precision: float) -> float:
    """The risk that one cut may take, so that all of them together take RISK.

    Nearby cuts share most of their gold, so this falls slowly. A test works out the joint risk.
    """
    fewest = math.log(RISK) / math.log(precision)
    return RISK / (1 + math.log(max(gold / fewest, 1)) / 2) ** 2


def shown(n: Floats | float, wrong: Floats | float, labels: Floats | float, risk: float) -> Floats:
    """The Clopper-Pearson bound on the share right, widened for the luck of a finite job."""
    n = n * labels / (n + labels)
    return beta_lower(risk, (1 - wrong) * n, wrong * n + 1)


def _gold_needed(precision: float, wrong: float, had: float, share: float, rest: int) -> int | None:
    """More gold would pass, though it held somewhat more than its due of mistakes."""
    more = 5
    while more < rest:
        n = had + share * more
        found = min(wrong + math.sqrt(wrong / n) / 2, 1)
        if shown(n, found, share * (rest - more), risk_of_each(n / share, precision)) >= precision:
            return more
        more += 5 * math.ceil(more / 50)
    return None
