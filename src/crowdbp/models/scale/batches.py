"""Tells a team that was given the better tasks from a team that is lenient.

Who answered a task is evidence about it. A worker's batch is judged by what the others answered on
the same tasks, so workers are only ever found lenient beside those whose tasks they share.
"""

import numpy as np

from crowdbp.engine.shards import Shard, Sharded, Shards, Totals
from crowdbp.models.scale.units import by_task
from crowdbp.runtime.arrays import Floats

LUCK = 3.0  # standard errors by which batches may differ before they are taken to


def batch_means(shards: Shards, answers: Sharded[Floats]) -> Sharded[Floats]:
    """For each task, the mean over its workers of their batches' means, in standard units."""
    totals = shards.total(_add_others, {"workers": (2, shards.n_workers), "squares": (1,)}, answers)
    n, others = totals["workers"]
    count, workers = n.sum(), np.count_nonzero(n)
    means = None
    if count > workers:  # a one-way analysis of variance, with workers as its groups
        between = others @ (others / np.maximum(n, 1))
        within = max(totals["squares"][0] - between, 1e-9) / (count - workers)
        spread = (between - (workers + LUCK * np.sqrt(2 * workers)) * within) / count
        means = others * spread / (n * spread + within) if spread > 0 else None
    return shards.make(_mean_by_task, means)


def _add_others(shard: Shard, totals: Totals, answers: Floats) -> None:
    graph = shard.graph
    sizes = graph.answers_per_task()
    share = np.where(sizes > 1, 1 / np.maximum(sizes - 1, 1), 0).astype(np.float32).repeat(sizes)
    others = (by_task(graph, answers).repeat(sizes) - answers) * share
    totals["workers"][0] += np.bincount(graph.worker[share > 0], minlength=graph.n_workers)
    totals["workers"][1] += np.bincount(graph.worker, others, graph.n_workers)
    totals["squares"] += others @ others


def _mean_by_task(shard: Shard, means: Floats | None) -> Floats:
    graph = shard.graph
    if means is None:
        return np.zeros(graph.n_tasks)
    return by_task(graph, means.take(graph.worker)) / np.maximum(graph.answers_per_task(), 1)
