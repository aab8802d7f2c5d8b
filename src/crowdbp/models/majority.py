"""Majority vote."""

import numpy as np

from crowdbp.data.beliefs import ALL_LISTED, REST
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.shards import Shard, Shards
from crowdbp.engine.sweeps import Fit
from crowdbp.runtime.arrays import Ints


def fit_majority(shards: Shards) -> Fit:
    shards.each(vote)
    shards.each(clamp_gold)
    return Fit()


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


def slots(shard: Shard) -> Ints:
    """The place of each answer's class among its task's options."""
    graph, beliefs = shard.graph, shard.beliefs
    k = graph.n_classes
    if k <= ALL_LISTED:
        return graph.label
    if "slots" not in shard.kept:
        owner = np.repeat(np.arange(graph.n_tasks), np.diff(beliefs.start))
        task = graph.task().astype(np.int64)
        keys = owner * (k + 1) + beliefs.option % (k + 1)
        found = np.searchsorted(keys, task * (k + 1) + graph.label)
        shard.kept["slots"] = (found - beliefs.start[task]).astype(np.int16)
    kept: Ints = shard.kept["slots"]
    return kept


def places(shard: Shard) -> Ints:
    """Where in the shard's beliefs each answer's class stands."""
    found: Ints = np.repeat(shard.beliefs.start[:-1], shard.graph.answers_per_task()) + slots(shard)
    return found
