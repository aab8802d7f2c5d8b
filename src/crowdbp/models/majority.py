"""Votes, plain or weighted."""

import numpy as np

from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shard, Shards, Tasks
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel

NO_VOTE = np.float32(1e-20)  # for each class, so that a task without answers is even


def fit_majority(shards: Shards) -> Posterior:
    shards.each(_believe_vote)
    return Posterior(shards, "majority", calibrated=False)


def votes(shard: Shard, weights: Floats | None = None, column: Ints | None = None) -> Floats:
    """The votes for each option. An answer counts `weights[worker]`, or 1 without them.

    Given each class's `column`, the weights are a table of workers by columns.
    """
    g, found = shard.graph, np.zeros(len(shard.beliefs.p), np.float32)
    weights = np.ones(g.n_workers, np.float32) if weights is None else weights
    column = np.zeros(g.n_classes, np.int16) if column is None else column
    _add_votes(shard.tasks, weights.reshape(g.n_workers, -1), column, found)
    return found


def _believe_vote(shard: Shard) -> None:
    shard.beliefs = shard.beliefs.normalised(votes(shard) + NO_VOTE * shard.beliefs.sizes)


@kernel
def _add_votes(tasks: Tasks, weights: Floats, column: Ints, found: Floats) -> None:
    start, worker, label, slot, _, first, _ = tasks
    for i in range(len(start) - 1):
        for e in range(index(start[i]), index(start[i + 1])):
            weight = weights[index(worker[e]), index(column[index(label[e])])]
            found[index(first[i] + slot[e])] += weight
