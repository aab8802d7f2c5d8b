"""How far workers err together, given the beliefs in the shards."""

import math
from dataclasses import dataclass

from crowdbp.data.beliefs import ALL_LISTED
from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel

CROWD_TASKS = 3  # a worker's hit rate on a class starts from this many tasks at the crowd's


@dataclass(frozen=True)
class Dependence:
    """The correlation between two workers' being right on one task, given its class."""

    correlation: float
    error: float  # its standard error among independent workers

    @property
    def lowest(self) -> float:
        return self.correlation - 2 * self.error

    @property
    def highest(self) -> float:
        return self.correlation + 2 * self.error


def measure_dependence(shards: Shards) -> Dependence:
    """Equation (11) of docs/method.md. With many classes, a worker has one hit rate for all."""
    columns = shards.n_classes if shards.n_classes <= ALL_LISTED else 1
    record = shards.total(_count, {"record": (shards.n_workers, columns, 2)})["record"]
    hits, tasks = record.sum(axis=0).T
    record[..., 0] += CROWD_TASKS * (hits + 1) / (tasks + 2)
    record[..., 1] += CROWD_TASKS
    shared, spread, noise, paired, luck = shards.total(_correlate, {"sums": (5,)}, record)["sums"]
    if not spread:
        return Dependence(0.0, 1.0)
    # A few tasks can scatter less than they should, so the error is at least a plain correlation's.
    error = max(math.sqrt(noise) / spread, math.sqrt(luck) / paired)
    return Dependence(float(shared / spread), float(error))


def _count(shard: Shard, totals: Totals) -> None:
    g, b = shard.graph, shard.beliefs
    _add_record(g.start, g.worker, shard.slots, b.start, b.p, totals["record"])


def _correlate(shard: Shard, totals: Totals, record: Floats) -> None:
    g, b = shard.graph, shard.beliefs
    _add_sums(g.start, g.worker, shard.slots, b.start, b.p, record, totals["sums"])


@kernel
def _add_record(
    start: Ints, worker: Ints, slot: Ints, first: Ints, p: Floats, record: Floats
) -> None:
    by_class = record.shape[1] > 1
    for i in range(len(start) - 1):
        for e in range(index(start[i]), index(start[i + 1])):
            u = index(worker[e])
            record[u, index(slot[e] * by_class), 0] += p[index(first[i] + slot[e])]
            for j in range(record.shape[1]):
                record[u, j, 1] += p[index(first[i] + j)] if by_class else 1.0


@kernel
def _add_sums(
    start: Ints, worker: Ints, slot: Ints, first: Ints, p: Floats, record: Floats,
    sums: Floats,
) -> None:  # fmt: skip
    by_class = record.shape[1] > 1
    for i in range(len(start) - 1):
        n, base = start[i + 1] - start[i], first[i]
        shared = spread = 0.0
        for j in range(first[i + 1] - base if n > 1 else 0):
            belief = p[index(base + j)]
            if belief < 1e-6:
                continue
            errors = squares = deviations = variances = 0.0
            for e in range(index(start[i]), index(start[i + 1])):
                own_hit = p[index(base + slot[e])] if slot[e] == j or not by_class else 0.0
                hits = record[index(worker[e]), index(j * by_class), 0] - own_hit
                tasks = record[index(worker[e]), index(j * by_class), 1] - (
                    belief if by_class else 1.0
                )
                rate = hits / tasks
                error, variance = (slot[e] == j) - rate, abs(rate * (1 - rate))
                errors, squares = errors + error, squares + error * error
                deviations, variances = deviations + math.sqrt(variance), variances + variance
            # Sums over pairs of answers. Dividing by n - 1 counts each answer once.
            shared += belief * (errors * errors - squares) / (n - 1)
            spread += belief * (deviations * deviations - variances) / (n - 1)
        sums[0] += shared
        sums[1] += spread
        sums[2] += shared * shared
        if n > 1:
            sums[3] += n
            sums[4] += 2 * n / (n - 1)
