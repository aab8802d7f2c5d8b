"""Which classes get taken for which."""

from dataclasses import dataclass

import numpy as np

from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shard, Shards
from crowdbp.runtime.arrays import Ints


@dataclass(frozen=True)
class Confusion:
    """On tasks labelled `label[j]`, `worker[j]` gave `answer[j]` `count[j]` times.

    Only cells that occur are listed, in order. Tasks whose label is no check on the answer are left
    out: those that tie, and those with a single answer and no gold.
    """

    worker: Ints | None  # None for the crowd as a whole
    label: Ints
    answer: Ints
    count: Ints


def confusion(posterior: Posterior) -> Confusion:
    """Each worker's table."""
    return Confusion(*_cells(posterior.shards, by_worker=True))


def class_confusion(posterior: Posterior) -> Confusion:
    """All workers' tables added up."""
    return Confusion(None, *_cells(posterior.shards, by_worker=False)[1:])


def _cells(shards: Shards, by_worker: bool) -> tuple[Ints, Ints, Ints, Ints]:
    keys, counts = np.concatenate(shards.each(_count_cells, by_worker), axis=1)
    order = np.argsort(keys, kind="stable")  # which only has to merge the shards' sorted runs
    first = np.flatnonzero(np.diff(keys[order], prepend=-1))
    rest, answer = np.divmod(keys[order[first]], shards.n_classes)
    worker, label = np.divmod(rest, shards.n_classes)
    return worker, label, answer, np.add.reduceat(counts[order], first)


def _count_cells(shard: Shard, by_worker: bool) -> Ints:
    g, k = shard.graph, shard.graph.n_classes
    label, _, tie = shard.beliefs.best()
    size = g.answers_per_task()
    keys = np.repeat(label.astype(np.int64) * k, size) + g.label
    if by_worker:
        keys += g.worker * np.int64(k * k)
    checked = ((size > 1) | (g.gold != NO_GOLD)) & ~tie
    return np.stack(np.unique(keys[np.repeat(checked, size)], return_counts=True))
