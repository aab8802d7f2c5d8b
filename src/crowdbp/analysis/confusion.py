"""Which classes get taken for which."""

from dataclasses import dataclass

import numpy as np

from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shard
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


def confusion(posterior: Posterior, *, by_worker: bool, level: Ints | None = None) -> Confusion:
    """Each worker's table, or their sum. On a scale, class c is nearest to the level `level[c]`."""
    shards = posterior.shards
    keys, counts = np.concatenate(shards.each(_count_cells, by_worker, level), axis=1)
    order = np.argsort(keys, kind="stable")  # which only has to merge the shards' sorted runs
    first = np.flatnonzero(np.diff(keys[order], prepend=-1))
    rest, answer = np.divmod(keys[order[first]], shards.n_classes)
    worker, label = np.divmod(rest, shards.n_classes)
    count = np.add.reduceat(counts[order], first)
    return Confusion(worker if by_worker else None, label, answer, count)


def _count_cells(shard: Shard, by_worker: bool, level: Ints | None) -> Ints:
    g, k = shard.graph, shard.graph.n_classes
    if shard.scores is None or level is None:
        (label, _, tie), answer = shard.beliefs.best(), g.label
    elif (p := shard.scores.p).size:
        label, tie, answer = p.argmax(1), (p == p.max(1)[:, None]).sum(1) > 1, level[g.label]
    else:
        return np.zeros((2, 0), np.int64)
    size = g.answers_per_task()
    keys = np.repeat(label.astype(np.int64) * k, size) + answer
    if by_worker:
        keys += g.worker * np.int64(k * k)
    checked = ((size > 1) | (g.gold != NO_GOLD)) & ~tie
    return np.stack(np.unique(keys[np.repeat(checked, size)], return_counts=True))
