"""The simulator, the oracles and the tree recursion, with tables in and out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.data.prior import Prior
from crowdbp.data.question import Question
from crowdbp.errors import InputError, require_within
from crowdbp.io.cleaning.classes import class_key
from crowdbp.io.columns import as_text
from crowdbp.io.load import load_question
from crowdbp.io.side_tables.lookups import positions
from crowdbp.models.baselines import histogram
from crowdbp.options import ReadOptions
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.theory import simulate as simulator
from crowdbp.theory.limits import MAX_DEPTH, MAX_PER_TASK
from crowdbp.theory.oracles import error_rate, oracle_task, oracle_work
from crowdbp.theory.tree import CrowdModel, levels


@dataclass(frozen=True)
class SimulatedJob:
    """Polars tables. `to_pandas()` and `to_arrow()` convert them."""

    answers: pl.DataFrame  # task, worker, label
    truth: pl.DataFrame  # task, label
    workers: pl.DataFrame  # worker, accuracy, biased


def simulate(
    tasks: int = 1000,
    per_task: int = 5,
    per_worker: int = 20,
    prior: str | Prior = simulator.SPAMMER_HAMMER,
    *,
    classes: int | Sequence[str] = 2,
    seed: int = 0,
    biased: float = 0.0,
    hard: float = 0.0,
    shares: Sequence[float] | None = None,
    heavy_tail: float = 0.0,
) -> SimulatedJob:
    """Make up a labelling job whose truth is known. `classes` is their number or their names.

    It follows the paper's model, unless given a share of `biased` workers or of `hard` tasks,
    uneven class `shares`, or a `heavy_tail` (the standard deviation of the log of the workloads).
    """
    require_within("seed", seed, 0)
    crowd = simulator.simulate(
        tasks, per_task, per_worker, prior, classes=count_classes(classes), seed=seed,
        biased=biased, hard=hard, shares=shares, heavy_tail=heavy_tail,
    )  # fmt: skip

    def named(codes: Ints) -> pl.Series:
        if not isinstance(classes, Sequence):
            return pl.Series(codes)
        names = [str(name) for name in classes]
        return pl.Series(names, dtype=pl.Enum(names)).gather(codes)

    graph = crowd.graph
    task, worker = (np.arange(n, dtype=np.int32) for n in (tasks, graph.n_workers))
    return SimulatedJob(
        pl.DataFrame({"task": graph.task(), "worker": graph.worker, "label": named(graph.label)}),
        pl.DataFrame({"task": task, "label": named(crowd.truth)}),
        pl.DataFrame({"worker": worker, "accuracy": crowd.accuracy, "biased": crowd.biased}),
    )


def oracle_errors(
    answers: Any,
    truth: Any,
    *,
    prior: str | Prior | None = None,
    depth: int | None = 1,
    workers: Any = None,
    **reading: Any,
) -> dict[str, float]:
    """The errors of the paper's two oracles on a job in which every task's truth is known.

    Oracle-Work is told each worker's accuracy, from a `workers` table of worker and accuracy.
    Without one it is measured on these same answers, which flatters that oracle. Oracle-Task is
    told the classes `depth` workers away (None: only those that cut loops), and the `prior`, which
    defaults to the spread of those accuracies.
    """
    crowd = load_question(answers, gold=truth, options=ReadOptions(**reading))
    graph, classes, accuracy = unveil(crowd)
    if workers is not None:
        accuracy = _given_accuracy(workers, crowd)
    spread = histogram(accuracy) if prior is None else Prior.parse(prior)
    return {
        "oracle_task": error_rate(oracle_task(graph, classes, spread, depth), classes),
        "oracle_work": error_rate(oracle_work(graph, accuracy), classes),
    }


def tree_recursion(
    prior: str | Prior,
    per_task: int,
    per_worker: int,
    *,
    classes: int = 2,
    depth: int = 10,
    seed: int = 0,
) -> pl.DataFrame:
    """By depth: BP's error, the oracle's, and the `gap` E sqrt|X - Y| between their beliefs."""
    require_within("The number of answers a task", per_task, 1, MAX_PER_TASK)
    require_within("seed", seed, 0)
    require_within("The depth", depth, 1, MAX_DEPTH)
    tree = levels(CrowdModel.regular(prior, per_worker, classes), per_task, seed)
    rows = [(at.depth, at.bp_error, at.lower_bound, at.gap) for at in islice(tree, depth)]
    return pl.DataFrame(rows, ["depth", "bp_error", "lower_bound", "gap"], orient="row")


def unveil(crowd: Question) -> tuple[Graph, Ints, Floats]:
    """Split a crowd that is all gold into bare answers, the truth and workers' accuracies."""
    graph = crowd.graph
    if len(unknown := np.flatnonzero(graph.gold == NO_GOLD)):
        raise InputError(
            f"The oracles need every task's truth, and {len(unknown):,} have none, such as"
            f" {crowd.tasks[int(unknown[0])]!r}. Add their labels, or leave those tasks out."
        )
    right = np.bincount(graph.worker, graph.label == graph.gold[graph.task()])
    bare = replace(graph, gold=np.full_like(graph.gold, NO_GOLD))
    return bare, graph.gold, right / np.bincount(graph.worker)


def _given_accuracy(workers: Any, crowd: Question) -> Floats:
    table = nw.from_native(workers, eager_only=True, pass_through=True)
    if isinstance(table, nw.DataFrame) and {"worker", "accuracy"} <= set(table.columns):
        row = positions(as_text(crowd.workers), table["worker"])
        if row.min() >= 0 and table["accuracy"].dtype.is_numeric():
            accuracy: Floats = table["accuracy"].cast(nw.Float64).to_numpy()[row]
            if np.all((accuracy >= 0) & (accuracy <= 1)):
                return accuracy
    raise InputError("`workers` must be a table that gives every worker an accuracy from 0 to 1.")


def count_classes(classes: int | Sequence[Any]) -> int:
    if not isinstance(classes, Sequence):
        return classes
    keys = {class_key(str(name)) for name in classes if str(name).strip()}
    if isinstance(classes, str) or len(keys) < len(classes):
        raise InputError(f"Give the classes' number or a list of distinct names, not {classes!r}.")
    return len(classes)
