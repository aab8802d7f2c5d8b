"""Discounts the members of a panel who err together, such as several variants of one metric.

If errors were independent, the correlation of two workers would be the product of their
correlations with the truth. What exceeds that product is error that they share.
"""

import numpy as np

from crowdbp.engine.shards import Shard, Sharded, Shards, Totals
from crowdbp.models.counts import commonest
from crowdbp.runtime.arrays import Flags, Floats, Ints, slices

MOST_MEMBERS = 64
LEAST_SHARE = 0.2  # of the tasks that a member of the panel answers, which keeps its table dense
FEWEST_SHARED = 20  # tasks, for a pair's correlation to count
# A group of k workers with one error has k votes, and each member also vouches for the others,
# which makes them all look precise. So the discount lies between 1/k and its square.
DISCOUNT_POWER = 1.75
LUCK = 2.0  # standard errors of a correlation that are put down to chance
SLACK = 0.2  # added to each error variance, since among precise workers any misfit would look large
_TASKS_AT_ONCE = 1 << 13


def discounts(shards: Shards, answers: Sharded[Floats], counts: Floats) -> Floats:
    """For each worker, the factor by which their answers' weight is multiplied."""
    discount = np.ones(shards.n_workers)
    members = commonest(counts, MOST_MEMBERS, max(LEAST_SHARE * shards.n_tasks, FEWEST_SHARED))
    if (n := len(members)) < 4:  # any three correlations are such products
        return discount
    sums = shards.total(_add_pairs, {"pairs": (4, n, n)}, answers, members)["pairs"]
    shared, correlation = _correlations(sums)
    loading = _loadings(correlation, shared >= FEWEST_SHARED)
    rest = np.sqrt(1 - loading**2 + SLACK)
    excess = (correlation - np.outer(loading, loading)) / np.outer(rest, rest)
    excess = np.clip(excess - LUCK / np.sqrt(np.maximum(shared, 1)), 0, 1) * (
        shared >= FEWEST_SHARED
    )
    group = 1 + (excess * shared / counts[members, None]).sum(1)
    discount[members] = (group / group.min()) ** -DISCOUNT_POWER / group.min()
    return discount


def _add_pairs(shard: Shard, totals: Totals, answers: Floats, members: Ints) -> None:
    """For each pair, over the tasks of both: their number, and the sums of x, x x and x y."""
    graph = shard.graph
    seat = np.full(graph.n_workers, len(members))  # all others share a column, which is dropped
    seat[members] = np.arange(len(members))
    for tasks in slices(graph.n_tasks, _TASKS_AT_ONCE):
        part = graph.part(tasks.start, tasks.stop)
        table = np.zeros((2, part.n_tasks, len(members) + 1))
        cells = part.task(), seat[part.worker]
        table[0][cells] = 1
        table[1][cells] = answers[graph.start[tasks.start] : graph.start[tasks.stop]]
        there, x = table[:, :, :-1]
        totals["pairs"] += [there.T @ there, x.T @ there, (x * x).T @ there, x.T @ x]


def _correlations(sums: Floats) -> tuple[Floats, Floats]:
    """The tasks that each pair of different workers shares, and their correlation on them.

    Workers whose scale runs the other way are turned round.
    """
    shared, total, squares, products = sums
    mean = total / np.maximum(shared, 1)
    spread = np.sqrt(np.maximum(squares - total * mean, 1e-9 * (shared + 1)))
    correlation = np.clip((products - total * mean.T) / (spread * spread.T), -1, 1)
    correlation *= shared >= FEWEST_SHARED
    sign = np.where(np.linalg.eigh(correlation)[1][:, -1] < 0, -1, 1)
    return shared * (1 - np.eye(len(shared))), correlation * np.outer(sign, sign)


def _loadings(correlation: Floats, known: Flags) -> Floats:
    """Each worker's correlation with the truth, by weighted least squares on the pairs.

    With independent errors any weights give the same result. These favour pairs who resemble
    neither each other nor many others, so that the largest group is not taken for the truth.
    """
    alike = np.maximum((np.maximum(correlation, 0) ** 2).sum(1), 1)
    weight = known * (1.001 - correlation**2) / np.outer(alike, alike) ** 2
    loading = np.full(len(alike), 0.5)
    for _ in range(50):
        fitted = (weight * correlation) @ loading / (weight @ loading**2 + 1e-12)
        loading = (loading + np.clip(fitted, 0, 0.99)) / 2
    return loading
