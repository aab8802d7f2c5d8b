"""Karger, Oh and Shah, "Iterative Learning for Reliable Crowdsourcing Systems", NIPS 2011.

With answers A of +1 or -1, the messages are sums that leave out the answer they travel along:

    x[i->u] = sum over the task's other workers v of A[i,v] y[v->i]
    y[u->i] = sum over the worker's other tasks j of A[j,u] x[j->u]

The authors draw the first y from N(1, 1). Here it is that draw's mean, so neither a seed nor the
order of the answers matters. Messages are whole numbers, which makes their sums exact.
"""

from typing import NamedTuple

import numpy as np

from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shapes, Shard, Shards, Tasks, Totals
from crowdbp.engine.sweeps import run
from crowdbp.models.weighted import is_mirrored
from crowdbp.runtime.arrays import Floats
from crowdbp.runtime.jit import kernel

UNIT = 2.0**24  # the largest y; doubles hold sums of half a billion such messages exactly


class Sums(NamedTuple):
    """For each worker, the sums of A x and of |x| over their tasks."""

    table: Floats  # workers by 2
    scale: float  # brings y back to at most UNIT; 0 before the first sweep


class Kos:
    name = "kos"

    def begin(self, shard: Shard) -> Floats:
        """A x for each answer. The probabilities need it after the last sweep."""
        return np.zeros(shard.graph.n_answers)

    def shapes(self, shared: Sums) -> Shapes:
        return {"sums": shared.table.shape}

    def sweep(self, shard: Shard, messages: Floats, shared: Sums, totals: Totals) -> float:
        return _sweep(shard.tasks, shared, messages, shard.beliefs.p, totals["sums"])

    def update(self, shared: Sums, totals: Totals) -> Sums:
        return Sums(totals["sums"], UNIT / max(float(totals["sums"][:, 1].max()), 1))


def fit_kos(shards: Shards) -> Posterior:
    """Label by the sign of each task's sum of A y.

    KOS has no probabilities of its own, so the confidence is the label's share of that vote.
    """
    done = run(Kos(), shards, Sums(np.zeros((shards.n_workers, 2)), 0.0))
    table = done.shared.table
    shards.each(_believe, done.messages, table, -1.0 if is_mirrored(shards, table[:, 0]) else 1.0)
    return Posterior(shards, "kos", done.sweeps, done.converged, calibrated=False)


def _believe(shard: Shard, messages: Floats, table: Floats, side: float) -> None:
    _set_beliefs(shard.tasks, messages, table, side, shard.beliefs.p)


@kernel
def _sweep(tasks: Tasks, shared: Sums, ax: Floats, p: Floats, sums: Floats) -> float:
    """y = the worker's sum less A x, and then x = the task's sum less A y.

    Gold sends what it would if all its workers agreed with it. `p` holds the scores for now.
    """
    (start, worker, label, _, gold, _, _), (table, scale) = tasks, shared
    change = 0.0
    for i in range(len(gold)):
        score = size = 0.0
        for e in range(start[i], start[i + 1]):
            y = np.rint((table[worker[e], 0] - ax[e]) * scale) if scale else UNIT
            score += (2 * label[e] - 1) * y
            size += abs(y)
            ax[e] = y
        own = 1.0
        if gold[i] != NO_GOLD:
            score, own = (2 * gold[i] - 1) * size, 0.0
        for e in range(start[i], start[i + 1]):
            sent = (2 * label[e] - 1) * score - own * ax[e]
            ax[e] = sent
            sums[worker[e], 0] += sent
            sums[worker[e], 1] += abs(sent)
        # As a share of its largest possible value, a score does not depend on the scale.
        share = score / size if size else 0.0
        change += (share - p[2 * i]) ** 2
        p[2 * i] = share
    return change


@kernel
def _set_beliefs(tasks: Tasks, ax: Floats, table: Floats, side: float, p: Floats) -> None:
    """A few busy workers often hold all the weight. So the vote counts as the equal votes that it
    is worth (Kish), and one more is imagined for each class (Laplace).

    A task that no message reaches, as when its workers answered nothing else, goes by a plain vote.
    """
    start, worker, label, _, _, _, _ = tasks
    for i in range(len(start) - 1):
        score = size = squares = votes = 0.0
        for e in range(start[i], start[i + 1]):
            y = table[worker[e], 0] - ax[e]
            score += (2 * label[e] - 1) * y
            size += abs(y)
            squares += y * y
            votes += 2 * label[e] - 1
        voters = float(start[i + 1] - start[i])
        if squares:
            votes, voters = side * score * size / squares, size * size / squares
        belief = (1 + votes / (voters + 2)) / 2
        p[2 * i], p[2 * i + 1] = 1 - belief, belief
