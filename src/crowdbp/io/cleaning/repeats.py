"""A worker counts once on a task."""

import numpy as np
import polars as pl

from crowdbp.data.graph import Graph
from crowdbp.io.account import Account
from crowdbp.io.cleaning.encode import Encoded
from crowdbp.io.cleaning.times import time_order
from crowdbp.runtime.arrays import Flags, Ints, slices
from crowdbp.runtime.jit import kernel

REASON = "repeated answer"


def graph_of(answers: Encoded, n_classes: int, repeats: str, name: str, account: Account) -> Graph:
    """Group the answers by task, leaving out those that the rule for repeats overrules."""
    graph = _grouped(answers, n_classes)
    if _drop(answers, graph, repeats, name, account):
        del graph
        return _grouped(answers, n_classes)
    return graph


def drop_repeats(answers: Encoded, repeats: str, name: str, account: Account) -> None:
    _drop(answers, _grouped(answers, 0), repeats, name, account)


def _grouped(answers: Encoded, n_classes: int) -> Graph:
    return Graph.from_answers(
        answers.task.codes,
        answers.worker.codes,
        answers.label.codes,
        n_tasks=len(answers.task.values),
        n_workers=len(answers.worker.values),
        n_classes=n_classes,
    )


def _drop(answers: Encoded, graph: Graph, repeats: str, name: str, account: Account) -> bool:
    """Finding repeats is one pass over the graph. Only the rows that have one are then sorted."""
    if repeats == "all":
        return False
    places = _repeated(graph)
    if not (count := account.peers.total(len(places))):
        return False
    task, worker = answers.task.codes, answers.worker.codes
    tasks = np.searchsorted(graph.start, places, side="right") - 1
    disputed = np.zeros(graph.n_tasks, np.bool_)
    disputed[tasks] = True
    rows = np.flatnonzero(disputed[task])
    pairs = pl.Series(task[rows].astype(np.int64) * graph.n_workers + worker[rows])
    twice = pairs.is_in(pl.Series(tasks * graph.n_workers + graph.worker[places]).implode())
    rows, pairs = rows[twice.to_numpy()], pairs.filter(twice)
    if (
        answers.time
        and (order := time_order(answers.time, rows, pairs.to_numpy(), name, account)) is not None
    ):
        rows, pairs = rows[order], pairs.gather(order)
    stands = pairs.is_last_distinct() if repeats == "last" else pairs.is_first_distinct()
    kept = np.ones(len(task), np.bool_)
    kept[rows] = stands.to_numpy()
    answers.keep(kept)
    account.skip(REASON, count)
    account.note(
        f"Where a worker answered a task again, the {repeats} answer stands (see --repeats). If"
        " those rows are different questions, name each column of the task with --task."
    )
    return True


def _repeated(graph: Graph) -> Ints:
    """The places of the answers whose worker has answered their task before."""
    latest = np.full(graph.n_workers, -1, np.int32)
    again = np.zeros(graph.n_answers, np.bool_)
    for part in slices(graph.n_tasks, 1 << 20):
        _mark_repeats(graph.start, graph.worker, part.start, part.stop, latest, again)
    return np.flatnonzero(again)


@kernel
def _mark_repeats(
    start: Ints, worker: Ints, first: int, stop: int, latest: Ints, again: Flags
) -> None:
    """`latest` is the last task on which each worker was seen."""
    for i in range(first, stop):
        for e in range(start[i], start[i + 1]):
            if latest[worker[e]] == i:
                again[e] = True
            latest[worker[e]] = i
