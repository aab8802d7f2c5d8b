"""How far to trust what workers say of each other, when they may be wrong together.

The jury takes mistakes as independent. A mistake that many share then passes for a right answer,
however many answers there are, so its evidence is capped and gold, which is not, counts for more.
"""

from dataclasses import dataclass

import numpy as np

from crowdbp.analysis.accuracy import TINY, Evidence
from crowdbp.analysis.jury import Hearing
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.runtime.arrays import Flags, Floats

RULE_WEIGHT = 5.0  # all that other rules say of a rule counts as this many gold answers
FEWEST_GOLD = 5  # answers of one worker, for them to test the jury
SLIGHT = 0.01  # a smaller correlation of mistakes is ignored


@dataclass(frozen=True)
class Marks:
    """Each worker's answers on gold tasks, and the shares of the classes there."""

    right: Floats
    wrong: Floats
    shares: Floats

    @classmethod
    def count(cls, shards: Shards) -> "Marks":
        totals = shards.total(_mark, {"marks": (2, shards.n_workers), "gold": (shards.n_classes,)})
        classes = totals["gold"] + 1
        return cls(totals["marks"][0], totals["marks"][1], classes / classes.sum())


def with_caution(hearing: Hearing, marks: Marks, correlation: float, rules: Flags) -> Evidence:
    evidence, record = hearing.evidence, hearing.bench.record
    if correlation < SLIGHT and not (rules.any() or marks.right.any() or marks.wrong.any()):
        return evidence
    share, weight = _as_counts(evidence, marks)
    even = 1 / len(record.shares)
    # Shared mistakes flatter a worker in proportion to their skill: a guesser shares none.
    flattery = (correlation >= SLIGHT) * correlation * (record.accuracy - even)
    doubt = flattery**2 + _belied(share, weight, marks)
    share = np.clip(share - flattery, 0, 1)
    weight = weight / (1 + weight * doubt / (record.accuracy * (1 - record.accuracy)))
    # Rules overlap wherever their patterns do, whatever the class, which misleads the jury.
    share = np.where(rules, hearing.believed.accuracy, share)
    weight = np.where(rules, np.minimum(weight, RULE_WEIGHT), weight)
    capped = Evidence.from_counts(marks.right + weight * share, marks.wrong + weight * (1 - share))
    changed = rules | (doubt > 0)
    return Evidence(
        np.where(changed, capped.centre, evidence.centre),
        np.where(changed[:, None], capped.sums, evidence.sums),
    )


def _as_counts(evidence: Evidence, marks: Marks) -> tuple[Floats, Floats]:
    """The evidence apart from gold, as a share right among a number of answers checked for sure."""
    c, (up, up_squared, down, down_squared) = evidence.centre, evidence.sums.T
    right = np.maximum(c * up - marks.right, TINY)
    wrong = np.maximum((c - 1) * down - marks.wrong, TINY)
    information = up_squared + down_squared - marks.right / c**2 - marks.wrong / (1 - c) ** 2
    worth = np.clip(information / (right / c**2 + wrong / (1 - c) ** 2), 0, 1)
    return right / (right + wrong), worth * (right + wrong)


def _belied(share: Floats, weight: Floats, marks: Marks) -> float:
    """The variance of the jury's error, as far as gold shows one beyond two standard errors."""
    n = marks.right + marks.wrong
    tested = (n >= FEWEST_GOLD) & (weight >= FEWEST_GOLD)
    if not tested.any():
        return 0.0
    n, right, share, weight = n[tested], marks.right[tested], share[tested], weight[tested]
    both = (right + weight * share + 1) / (n + weight + 2)
    luck = both * (1 - both) * (1 / n + 1 / weight)
    excess = ((right / n - share) ** 2 / luck - 1).sum() - 2 * np.sqrt(2 * len(n))
    return float(max(excess, 0) / (1 / luck).sum())


def _mark(shard: Shard, totals: Totals) -> None:
    g = shard.graph
    known = g.gold[g.gold != NO_GOLD]
    if not len(known):
        return
    totals["gold"] += np.bincount(known, minlength=g.n_classes)
    gold = np.repeat(g.gold, g.answers_per_task())
    for row, which in enumerate((gold == g.label, (gold != g.label) & (gold != NO_GOLD))):
        totals["marks"][row] += np.bincount(g.worker[which], minlength=g.n_workers)
