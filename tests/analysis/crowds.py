"""Small crowds whose workers are known."""

import numpy as np

from crowdbp.data.graph import Graph
from crowdbp.engine.shards import LocalShards
from crowdbp.models.registry import fit

SILENT = -1


def answering(truth, accuracy, rng, k=2):
    """Answers that match `truth` with this accuracy, and are otherwise any other class."""
    wrong = (truth + rng.integers(1, k, len(truth))) % k
    return np.where(rng.random(len(truth)) < accuracy, truth, wrong)


def graph_of(columns, k=2, gold=None):
    """From a column of answers for each worker."""
    matrix = np.column_stack(columns)
    task, worker = np.nonzero(matrix != SILENT)
    n, m = matrix.shape
    label = matrix[task, worker]
    return Graph.from_answers(task, worker, label, n_tasks=n, n_workers=m, n_classes=k, gold=gold)


def fitted(graph, model="one-coin"):
    shards = LocalShards.of(graph, 1)
    return fit(shards, model)
