"""Small ways to make graphs and fit them, for the tests of the models."""

from dataclasses import replace

import numpy as np

from crowdbp.data.graph import Graph
from crowdbp.data.prior import Prior
from crowdbp.engine.shards import LocalShards
from crowdbp.models.registry import fit


def graph_of(task, worker, label, n_classes, gold=None):
    task, worker, label = map(np.asarray, (task, worker, label))
    known = np.full(task.max() + 1, -1)
    known[list(gold or {})] = list((gold or {}).values())
    return Graph.from_answers(
        task, worker, label, n_tasks=len(known), n_workers=worker.max() + 1, n_classes=n_classes,
        gold=known,
    )  # fmt: skip


def panel(sheet, n_classes=2):
    """From a tasks-by-workers sheet with -1 for silence."""
    task, worker = np.nonzero(sheet >= 0)
    return graph_of(task, worker, sheet[task, worker], n_classes)


def with_gold(graph, truth, count):
    gold = np.where(np.arange(graph.n_tasks) < count, truth, -1).astype(np.int16)
    return replace(graph, gold=gold)


def fitted(graph, model, prior=None, threads=1):
    """The tasks-by-classes probabilities, and the fit."""
    shards = LocalShards.of(graph, threads)
    done = fit(shards, model, prior and Prior.parse(prior))
    return done.beliefs().dense(), done


def error(p, truth):
    return np.mean(p.argmax(axis=1) != truth)
