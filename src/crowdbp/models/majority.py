"""Majority vote."""

import numpy as np

from crowdbp.data.beliefs import REST
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shard, Shards
from crowdbp.runtime.arrays import Ints


def fit_majority(shards: Shards) -> Posterior:
    shards.each(vote)
    shards.each(clamp_gold)
    return Posterior(shards, "majority", calibrated=False)


def vote(shard: Shard) -> None:
    """Believe each class by its share of the task's answers."""
    beliefs, graph = shard.beliefs, shard.graph
    votes = np.bincount(places(shard), minlength=len(beliefs.p))
    width = np.diff(beliefs.start)
    count = np.repeat(graph.answers_per_task(), width)
    even = np.where(beliefs.option == REST, 1.0, 1 / graph.n_classes)
    beliefs.p[:] = np.where(count > 0, votes / np.maximum(count, 1), even)


def clamp_gold(shard: Shard) -> None:
    """Give each gold task's known class all of its probability."""
    beliefs, known = shard.beliefs, shard.graph.gold
    if known.max() != NO_GOLD:
        gold = np.repeat(known, np.diff(beliefs.start))
        np.copyto(beliefs.p, gold == beliefs.option, where=gold != NO_GOLD)


def places(shard: Shard) -> Ints:
    """Where in the shard's beliefs each answer's class stands."""
    found: Ints = np.repeat(shard.beliefs.start[:-1], shard.graph.answers_per_task()) + shard.slots
    return found
