"""Weighted votes, and the two methods that alternate them with rating workers: EM and AMF.

Both follow Liu, Peng and Ihler, "Variational Inference for Crowdsourcing", NIPS 2012. Unlike belief
propagation they keep one accuracy a worker, and let an answer vouch for the worker who gave it.
"""

import math
from dataclasses import dataclass

import numpy as np

from crowdbp.data.beliefs import REST
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shapes, Shard, Shards, Totals
from crowdbp.engine.sweeps import run
from crowdbp.models.majority import fit_majority
from crowdbp.models.task_steps import clamped
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import kernel

DOUBT = 1e-6  # no accuracy, and no belief but gold's, comes closer than this to 0 or 1
# Sums of multiples of this are exact, so that their order cannot decide which way a tie falls.
GRAIN = 2.0**-26
TYPICAL = 0.75  # of the mean margin; wrong labels are won by about half of it
# A Beta(2, 1) prior's imagined answers, right and wrong: EM takes the mode and AMF the mean.
IMAGINED = {"em": (1, 0), "amf": (2, 1)}


@dataclass(frozen=True)
class MeanField:
    """Shares each worker's weight."""

    name: str
    n_classes: int
    answers: Floats  # of each worker

    def begin(self, shard: Shard) -> None:
        """There are no messages, only beliefs."""

    def shapes(self, shared: Floats) -> Shapes:
        return {"right": shared.shape}

    def sweep(self, shard: Shard, messages: None, shared: Floats, totals: Totals) -> float:
        return weigh(shard, shared, shard.graph.worker, totals["right"])

    def update(self, shared: Floats, totals: Totals) -> Floats:
        return self.rate(totals["right"])

    def rate(self, expected_right: Floats) -> Floats:
        right, wrong = IMAGINED[self.name]
        accuracy = (expected_right + right) / np.maximum(self.answers + right + wrong, 1)
        return log_odds(accuracy, self.n_classes)


def fit_mean_field(shards: Shards, name: str) -> Posterior:
    """Start from the vote, and once more from the opposite if that ends on the mirror solution."""
    model = MeanField(name, shards.n_classes, answers_per_worker(shards))
    fit_majority(shards)
    start = model.rate(shards.total(_count_expected, {"right": (shards.n_workers,)})["right"])
    done = run(model, shards, start)
    if not is_mirrored(shards, done.shared):
        return Posterior(shards, name, done.sweeps, done.converged)
    again = run(model, shards, -done.shared)
    return Posterior(shards, name, done.sweeps + again.sweeps, again.converged)


def log_odds(accuracy: Floats, n_classes: int) -> Floats:
    """The weight of an answer: how much likelier its class makes it than any other class does."""
    p = accuracy.clip(DOUBT, 1 - DOUBT)
    weight: Floats = np.rint(np.log(p * max(n_classes - 1, 1) / (1 - p)) / GRAIN) * GRAIN
    return weight


def weigh(shard: Shard, weight: Floats, voter: Ints, right: Floats) -> float:
    """Set the beliefs by a vote in which answer e has `weight[voter[e]]`.

    Adds each voter's expected number of right answers to `right`, and returns the squared change.
    """
    g, b = shard.graph, shard.beliefs
    return _weigh(
        g.start, voter, shard.slots, g.gold, g.n_classes, b.start, b.option, b.p, weight, right
    )


def answers_per_worker(shards: Shards) -> Floats:
    return shards.total(_count, {"answers": (shards.n_workers,)})["answers"]


def _count(shard: Shard, totals: Totals) -> None:
    totals["answers"] += np.bincount(shard.graph.worker, minlength=shard.graph.n_workers)


def _count_expected(shard: Shard, totals: Totals) -> None:
    right = np.rint(shard.clamped()[shard.places()] / GRAIN) * GRAIN
    totals["right"] += np.bincount(shard.graph.worker, right, shard.graph.n_workers)


def is_mirrored(shards: Shards, weight: Floats) -> bool:
    """Whether the labels that these workers' weights give should all be flipped.

    With two classes, flipping every label and every worker explains the answers as well. The side
    that is reached from the vote stands, unless gold is two standard errors against it. Even then
    it stands if the gold lies on close votes, as a list of corrections does.
    """
    if shards.n_classes != 2 or not any(shards.each(Shard.has_gold)):
        return False
    agree, disagree, on_gold, on_all = shards.total(_check_gold, {"gold": (4,)}, weight)["gold"]
    typical = on_gold >= TYPICAL * on_all / shards.n_tasks * (agree + disagree)
    return bool(typical and disagree - agree > 2 * math.sqrt(agree + disagree))


def _check_gold(shard: Shard, totals: Totals, weight: Floats) -> None:
    g = shard.graph
    margin = np.bincount(g.task(), (2 * g.label - 1) * weight[g.worker], g.n_tasks)
    for_gold = (margin * (2 * g.gold - 1))[g.gold != NO_GOLD]
    sides = np.count_nonzero(for_gold > 0), np.count_nonzero(for_gold < 0)
    totals["gold"] += *sides, np.abs(for_gold).sum(), np.abs(margin).sum()


@kernel
def _weigh(
    start: Ints, voter: Ints, slot: Ints, gold: Ints, k: int, first: Ints, option: Ints, p: Floats,
    weight: Floats, right: Floats,
) -> float:  # fmt: skip
    """b(s) is proportional to exp(the sum of the weights of the answers that name s)."""
    score = np.empty(k + 1)
    change = 0.0
    for i in range(len(gold)):
        at, width = first[i], first[i + 1] - first[i]
        for j in range(width):
            score[j] = 0.0
        for e in range(start[i], start[i + 1]):
            score[slot[e]] += weight[voter[e]]
        rest = k + 1 - width  # how many classes REST stands for
        top = -1e300
        for j in range(width):
            if score[j] > top and (rest > 0 or option[at + j] != REST):
                top = score[j]
        total = 0.0
        for j in range(width):
            odds = math.exp(score[j] - top) if score[j] < top else 1.0
            score[j] = odds * (rest if option[at + j] == REST else 1)
            total += score[j]
        scale = (1 - 2 * DOUBT) / total
        for j in range(width):
            belief = score[j] * scale + 2 * DOUBT / k * (rest if option[at + j] == REST else 1)
            change += (belief - p[at + j]) ** 2
            p[at + j] = belief
            score[j] = np.rint(clamped(belief, option[at + j], gold[i]) / GRAIN) * GRAIN
        for e in range(start[i], start[i + 1]):
            right[voter[e]] += score[slot[e]]
    return change
