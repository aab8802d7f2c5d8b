"""Cohen's kappa for pairs of workers, each on the tasks that both answered."""

import math
from dataclasses import dataclass

import numpy as np

from crowdbp.analysis.workers.record import NOBODY
from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.models.counts import answers_per_worker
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
    weighted: Floats | None = None  # on a scale, with weights that grow as the squared distance
    linear: Floats | None = None  # or as the distance


def cohen_kappas(shards: Shards, values: Floats | None = None) -> Pairs:
    """Given the ascending `values` of the classes, the weighted kappas are added."""
    k = shards.n_classes
    most = min(MOST_WORKERS, math.isqrt(MOST_CELLS // k))
    chosen = np.sort(np.argsort(-answers_per_worker(shards), kind="stable")[:most])
    n = len(chosen)
    seat = np.full(shards.n_workers, NOBODY, np.int32)
    seat[chosen] = np.arange(n)
    places = np.zeros(0) if values is None else values - values[len(values) // 2]
    shapes = {"said": (n, k, n), "same": (n, n), "apart": (2, n, n)}
    totals = shards.total(_count, shapes, seat, places)
    said = totals["said"]  # how often one worker gave each answer on tasks shared with another
    shared = said.sum(1)
    pair = a, b = np.nonzero(np.triu(shared >= 2, 1))
    agreement = totals["same"][pair] / shared[pair]
    first, second = (said[u, :, v] / shared[pair][:, None] for u, v in ((a, b), (b, a)))
    kappas = [_kappa(1 - agreement, 1 - (first * second).sum(1))]
    if values is not None:
        below, other_below = first.cumsum(1)[:, :-1], second.cumsum(1)[:, :-1]
        distance = (below * (1 - other_below) + other_below * (1 - below)) @ np.diff(places)
        squared = (first + second) @ places**2 - 2 * (first @ places) * (second @ places)
        observed = totals["apart"][:, a, b] / shared[pair]
        kappas += [_kappa(observed[1], squared * (distance > 0)), _kappa(observed[0], distance)]
    return Pairs(chosen[a], chosen[b], shared[pair].astype(np.int64), agreement, *kappas)


def _kappa(observed: Floats, expected: Floats) -> Floats:
    """From the disagreement observed and that expected by chance."""
    return 1 - observed / np.where(expected > 0, expected, np.nan)


def _count(shard: Shard, totals: Totals, seat: Ints, places: Floats) -> None:
    g = shard.graph
    sums = totals["said"], totals["same"], totals["apart"]
    _count_pairs(g.start, g.worker, g.label, seat, places, sums)


@kernel
def _count_pairs(
    start: Ints,
    worker: Ints,
    label: Ints,
    seat: Ints,
    places: Floats,
    sums: tuple[Floats, Floats, Floats],
) -> None:
    """A worker who answered a task more than once counts with the last answer."""
    said, same, apart = sums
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
            for y in range(count if len(places) else 0):
                distance = abs(places[a] - places[answer[y]])
                apart[0, s, present[y]] += distance
                apart[1, s, present[y]] += distance * distance
