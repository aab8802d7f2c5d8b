"""How right the labels should be, and what to look at first."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import LocalShards, Shard, Totals
from crowdbp.models.registry import by_default, fit
from crowdbp.runtime.arrays import Floats, Ints, starts

GOLD_TRUST = 0.95  # the chance that a gold label is right, before the answers are seen
MOST_JUDGED = 50_000  # answers, which judge a vote to within about a third of a point
# A shard's count of tasks, and its columns of `Doubts`, but with the chance of being right.
Found = tuple[int, list[Any]]


@dataclass(frozen=True)
class Doubts:
    """Answers or gold labels that are probably wrong, the surest first."""

    task: Ints
    worker: Ints  # of an answer
    given: Ints  # the class in doubt
    likely: Any  # the class that it should probably be, or on a scale the number
    chance_wrong: Floats


def expected_accuracy(posterior: Posterior) -> float | None:
    """The share of the labels that should be right, gold left out. None if all are gold.

    It is the mean confidence, unless the model's confidence is not `calibrated` as a probability.
    Then the default model judges each label, or in a large job those of an even sample of tasks.
    """
    shards = posterior.shards
    if posterior.calibrated:
        totals = shards.total(_add_confidence, {"sums": (2,)})
    else:
        sample = LocalShards.of(
            Shard.join(shards.each(_sample, shards.n_answers // MOST_JUDGED + 1))
        )
        totals = sample.total(_add_judged, {"sums": (2,)}, fit(sample).shards)
    confidence, tasks = totals["sums"]
    return float(confidence / tasks) if tasks else None


def doubtful_answers(posterior: Posterior, limit: int = 100) -> Doubts:
    """The answers that the labels contradict most surely. Those on gold tasks are left out."""
    return worst(posterior.shards.each(_doubt_answers, limit), limit)


def doubtful_gold(posterior: Posterior, limit: int = 100) -> Doubts:
    """The gold labels that are more likely wrong than right, given the answers."""
    return worst(by_default(posterior).shards.each(_doubt_gold, limit), limit)


def _sample(shard: Shard, every: int) -> Shard:
    """Drawn at random, since tasks often come in a repeating order."""
    n = shard.graph.n_tasks
    return shard.take(np.sort(np.random.default_rng(0).choice(n, -(-n // every), replace=False)))


def _add_confidence(shard: Shard, totals: Totals) -> None:
    _add_open(shard, totals, shard.beliefs.best()[1])


def _add_judged(shard: Shard, totals: Totals, judge: Shard) -> None:
    label = shard.beliefs.best()[0]
    _add_open(shard, totals, judge.beliefs.of(np.arange(len(label)), label))


def _add_open(shard: Shard, totals: Totals, confidence: Floats) -> None:
    confidence = confidence[shard.graph.gold == NO_GOLD]
    totals["sums"] += confidence.sum(dtype=np.float64), len(confidence)


def _doubt_answers(shard: Shard, limit: int) -> Found:
    g, beliefs = shard.graph, shard.beliefs
    task, label = g.task(), beliefs.best()[0]
    e = np.flatnonzero((g.label != label[task]) & (g.gold == NO_GOLD)[task])
    right = beliefs.p[beliefs.start[task[e]] + shard.slots[e]].astype(np.float64)
    least = least_likely(right, limit)
    e = e[least]
    return g.n_tasks, [task[e], g.worker[e], g.label[e], label[task[e]], right[least]]


def _doubt_gold(shard: Shard, limit: int) -> Found:
    g, beliefs = shard.graph, shard.blind or shard.beliefs
    label = beliefs.best()[0]
    task = np.flatnonzero((g.gold != NO_GOLD) & (g.gold != label))
    x = beliefs.of(task, g.gold[task]).astype(np.float64)
    odds = GOLD_TRUST * (g.n_classes - 1) / (1 - GOLD_TRUST)
    right = x * odds / (x * odds + 1 - x)
    least = least_likely(right, limit)
    task = task[least]
    return g.n_tasks, [task, 0 * task, g.gold[task], label[task], right[least]]


def least_likely(right: Floats, limit: int) -> Ints:
    """Where the `limit` smallest chances below a half are, in order. The earlier wins a tie."""
    bar = np.partition(right, limit)[limit] if limit < len(right) else 1
    places = np.flatnonzero((right <= bar) & (right < 0.5))
    return places[np.argsort(right[places], kind="stable")[:limit]]


def worst(parts: list[Found], limit: int) -> Doubts:
    """The surest doubts of all the shards."""
    sizes, columns = zip(*parts, strict=True)
    task, worker, given, likely, right = map(np.concatenate, zip(*columns, strict=True))
    task = task + np.repeat(starts(np.array(sizes))[:-1], [len(own[0]) for own in columns])
    keep = least_likely(right, limit)
    return Doubts(task[keep], worker[keep], given[keep], likely[keep], 1 - right[keep])
