"""Cohen's kappa for pairs of workers, each on the tasks that both answered."""

import math
from dataclasses import dataclass

import numpy as np

from crowdbp.analysis.record import NOBODY
from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.models.weighted import answers_per_worker
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import kernel

MOST_WORKERS = 200  # pairs grow as the square, so only the busiest workers are compared
MOST_CELLS = 1 << 22  # of pairs by classes; past 100 classes this lowers the number of workers


@dataclass(frozen=True)
class Pairs:
    """Pairs with two shared tasks or more."""

    first: Ints
    second: Ints
    shared: Ints
    agreement: Floats  # the share of those tasks on which they agree
    kappa: Floats  # NaN if both only ever gave the same one answer


def cohen_kappas(shards: Shards) -> Pairs:
    k = shards.n_classes
    most = min(MOST_WORKERS, math.isqrt(MOST_CELLS // k))
    chosen = np.sort(np.argsort(-answers_per_worker(shards), kind="stable")[:most])
    n = len(chosen)
    seat = np.full(shards.n_workers, NOBODY, np.int32)
    seat[chosen] = np.arange(n)
    totals = shards.total(_count, {"said": (n, k, n), "same": (n, n)}, seat)
    said = totals["said"]  # how often one worker gave each answer on tasks shared with another
    shared = said.sum(1)
    pair = a, b = np.nonzero(np.triu(shared >= 2, 1))
    agreement = totals["same"][pair] / shared[pair]
    chance = (said[a, :, b] * said[b, :, a]).sum(1) / shared[pair] ** 2
    kappa = (agreement - chance) / np.where(chance < 1, 1 - chance, np.nan)
    return Pairs(chosen[a], chosen[b], shared[pair].astype(np.int64), agreement, kappa)


def _count(shard: Shard, totals: Totals, seat: Ints) -> None:
    g = shard.graph
    _count_pairs(g.start, g.worker, g.label, seat, totals["said"], totals["same"])


@kernel
def _count_pairs(
    start: Ints, worker: Ints, label: Ints, seat: Ints, said: Floats, same: Floats
) -> None:
    """A worker who answered a task more than once counts with the last answer."""
    n = len(same)
    present, answer, seen = np.empty(n, np.int32), np.empty(n, np.int16), np.zeros(n, np.int64)
    for i in range(len(start) - 1):
        count = 0
        for e in range(start[i + 1] - 1, start[i] - 1, -1):
            s = seat[worker[e]]
            if s != NOBODY and seen[s] != i + 1:
                seen[s], present[count], answer[count] = i + 1, s, label[e]
                count += 1
        for x in range(count):
            s, a = present[x], answer[x]
            for y in range(count):
                said[s, a, present[y]] += 1
                same[s, present[y]] += a == answer[y]
