"""How far workers err together, given the beliefs in the shards."""

import math

import numpy as np

from crowdbp.engine.shards import Shard, Shards, Tasks, Totals
from crowdbp.models.counts import Counts
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel

CROWD_TASKS = 3  # a worker's hit rate on a class starts from this many tasks at the crowd's
IMAGINED = 5.0  # about twenty pairs of independent answers, which steady a small job's figure
UNLIKELY = 1e-4  # a class less likely than this adds nothing worth its time


def error_correlation(shards: Shards, counts: Counts, weights: Floats, discount: Floats) -> float:
    """The correlation between two workers' being right on one task, given its class.

    Pairs within a group of duplicates are left out, as a worker's pair with themselves is.
    """
    crowd = (counts.right.sum(0) + 1) / (counts.met.sum(0) + 2)
    rate = (counts.right + CROWD_TASKS * crowd) / (counts.met + CROWD_TASKS)
    given = counts.columns.of, rate, np.column_stack([weights, 1 / discount])
    covariance, variance = shards.total(_correlate, {"sums": (2,)}, *given)["sums"]
    return max(float(covariance / (variance + IMAGINED)), 0.0)


def _correlate(shard: Shard, totals: Totals, column: Ints, rate: Floats, weights: Floats) -> None:
    totals["sums"] += _add_pairs(shard.tasks, shard.clamped(), column, rate, weights)


@kernel
def _add_pairs(
    tasks: Tasks, p: Floats, column: Ints, rate: Floats, weights: Floats
) -> tuple[float, float]:
    """Equation (14): over pairs of answers, the sums of e_u e_v and of sigma_u sigma_v."""
    start, worker, _, slot, _, first, option = tasks
    covariance = variance = 0.0
    for i in range(len(start) - 1):
        n = start[i + 1] - start[i]
        for j in range(first[i + 1] - first[i] if n > 1 else 0):
            if p[index(first[i] + j)] < UNLIKELY:
                continue
            c = index(column[option[index(first[i] + j)]])
            errors = squares = deviations = variances = np.float32(0)
            for e in range(index(start[i]), index(start[i + 1])):
                u = index(worker[e])
                error = weights[u, 0] * (np.float32(slot[e] == j) - rate[u, c])
                deviation = weights[u, 0] * math.sqrt(abs(rate[u, c] - rate[u, c] * rate[u, c]))
                errors, deviations = errors + error, deviations + deviation
                squares += weights[u, 1] * error * error
                variances += weights[u, 1] * deviation * deviation
            part = p[index(first[i] + j)] / (n - 1)  # so that each answer counts once
            covariance += part * (errors * errors - squares)
            variance += part * (deviations * deviations - variances)
    return covariance, variance
