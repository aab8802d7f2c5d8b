"""Votes in which each answer counts by its log odds, and the choice between mirror solutions."""

import math

import numpy as np

from crowdbp.data.beliefs import REST
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.shards import Shard, Shards, Tasks, Totals
from crowdbp.models.task_steps import clamped
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import kernel

DOUBT = 1e-6  # no accuracy, and no belief but gold's, comes closer than this to 0 or 1
# Sums of multiples of this are exact, so that their order cannot decide which way a tie falls.
GRAIN = 2.0**-26
TYPICAL = 0.75  # of the mean margin; wrong labels are won by about half of it


def log_odds(accuracy: Floats, n_classes: int) -> Floats:
    """The weight of an answer: how much likelier its class makes it than any other class does."""
    p = accuracy.clip(DOUBT, 1 - DOUBT)
    weight: Floats = np.rint(np.log(p * max(n_classes - 1, 1) / (1 - p)) / GRAIN) * GRAIN
    return weight


def weigh(shard: Shard, weight: Floats, voter: Ints, right: Floats) -> float:
    """Set the beliefs by a vote in which answer e has `weight[voter[e]]`.

    Adds each voter's expected number of right answers to `right`, and returns the squared change.
    """
    tasks = shard.tasks._replace(worker=voter)
    return _weigh(tasks, shard.graph.n_classes, weight, shard.beliefs.p, right)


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
def _weigh(tasks: Tasks, k: int, weight: Floats, p: Floats, right: Floats) -> float:
    """b(s) is proportional to exp(the sum of the weights of the answers that name s)."""
    start, voter, _, slot, gold, first, option = tasks
    score, change = np.empty(k + 1), 0.0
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
