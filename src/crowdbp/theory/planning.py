"""How many answers a task a job needs."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from crowdbp.data.prior import Prior
from crowdbp.errors import InputError, require_within
from crowdbp.io.columns import like
from crowdbp.io.load import announce, load_question
from crowdbp.options import ReadOptions
from crowdbp.theory.calls import count_classes
from crowdbp.theory.limits import MAX_PER_TASK
from crowdbp.theory.pilot import learn
from crowdbp.theory.plan_text import describe
from crowdbp.theory.tree import CrowdModel, limit
from crowdbp.theory.voting import voting_error

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PER_TASK = (1, 2, 3, 5, 7, 9, 11, 15, 21)
PER_WORKER = 20
HIGHEST_TARGET = 0.9999  # rarer errors are beyond the population's resolution


@dataclass(frozen=True, repr=False)
class Plan:
    """Printing it gives the conclusion in words."""

    table: Any  # per_task, majority_error, bp_error, lower_bound, and cost if there is a price
    summary: dict[str, Any]

    def chart(self) -> "Figure":
        """Accuracy against the answers a task, as a matplotlib figure."""
        from crowdbp.theory.charts import plan_chart

        return plan_chart(self.table, self.summary)

    def __repr__(self) -> str:
        return describe(self.summary)


def plan(
    answers: Any = None,
    *,
    prior: str | Prior | None = None,
    per_task: int | Iterable[int] | None = None,
    per_worker: int | None = None,
    target: float | None = 0.95,
    gold: Any = None,
    classes: int | Sequence[Any] | None = None,
    price: float | None = None,
    tasks: int = 1,
    seed: int = 0,
    **reading: Any,
) -> Plan:
    """Forecast the error at each redundancy, and find the least that reaches `target` accuracy.

    It works from a `prior` alone, or from a pilot's `answers`, best with some `gold`. Given both,
    the prior is the workers' accuracy on easy tasks. Costs are for `tasks` tasks at `price` an
    answer. `reading` takes the options with which `aggregate` reads answers.
    """
    rows = _redundancies(per_task)
    require_within("seed", seed, 0)
    require_within("The number of tasks", tasks, 1, 10**15)
    if target is not None:
        require_within("The target accuracy", target, 0.0, HIGHEST_TARGET)
    if price is not None:
        require_within("The price", price, 0.0, 1e9)
    spread = None if prior is None else Prior.parse(prior)
    pilot, ids = None, None
    if answers is not None:
        if not isinstance(classes, Sequence | None):
            raise InputError("With a pilot, name the classes or leave them out.")
        read = load_question(answers, gold=gold, options=ReadOptions(classes=classes, **reading))
        announce([read])
        learned, ids = learn(read.graph, spread, seed), read.tasks
        crowd = learned.crowd
        if per_worker is not None:
            crowd = replace(crowd, loads=CrowdModel.regular(crowd.prior, per_worker).loads)
        pilot = {
            "tasks": read.n_tasks,
            "workers": read.graph.n_workers,
            "answers": read.n_answers,
            "skipped": read.skipped,
            "gold_tasks": learned.gold_tasks,
            "multi_select": read.options is not None,
            "ambiguous": crowd.difficulty.ambiguous,
            "misleading": crowd.difficulty.misleading,
            "treacherous": crowd.difficulty.treacherous,
            "ceiling": crowd.difficulty.ceiling,
            "ceiling_range": list(learned.ceiling_range),
        }
    elif spread is None or gold is not None:
        raise InputError(
            "Give a pilot's answers, or without gold a prior such as --prior 0.5:0.5,0.9:0.5."
        )
    else:
        load = PER_WORKER if per_worker is None else per_worker
        crowd = CrowdModel.regular(spread, load, 2 if classes is None else count_classes(classes))

    errors = cache(lambda answers: forecast(crowd, answers, seed))
    needed = by_vote = None
    if target is not None and target < crowd.difficulty.ceiling:
        needed = fewest(lambda answers: 1 - errors(answers)[1], target)
        by_vote = fewest(lambda answers: 1 - _voting(crowd, answers), target)
    if per_task is None and needed:
        rows = sorted({*rows, needed})
    names = ["per_task", "majority_error", "bp_error", "lower_bound"]
    table = pl.DataFrame([(row, *errors(row)) for row in rows], names, orient="row")
    if price is not None:
        table = table.with_columns(cost=pl.col("per_task") * float(price * tasks))
    summary = {
        "target": target,
        "per_task": needed,
        "accuracy": needed and 1 - errors(needed)[1],
        "majority_per_task": by_vote,
        "tasks": tasks,
        "cost": None if price is None or not needed else needed * price * tasks,
        "majority_cost": None if price is None or not by_vote else by_vote * price * tasks,
        "classes": crowd.classes,
        "prior": str(crowd.prior),
        "mean_accuracy": crowd.prior.mean,
        "per_worker": int(np.median(crowd.loads)),
        "pilot": pilot,
    }
    if ids is None:
        return Plan(table, summary)
    first, *others = (like(ids, column.name, column) for column in table)
    return Plan(first.to_frame().with_columns(others).to_native(), summary)


def forecast(crowd: CrowdModel, per_task: int, seed: int = 0) -> tuple[float, float, float]:
    """The errors of voting and of BP, and the lower bound."""
    voting, root = _voting(crowd, per_task), limit(crowd, per_task, seed)
    # The order of the three is a theorem, so only sampling noise can upset it.
    bp = min(root.bp_error, voting)
    return voting, bp, min(root.lower_bound, bp)


def fewest(accuracy: Callable[[int], float], target: float) -> int | None:
    """The fewest answers a task that reach the target. More answers never hurt (Lemma 2)."""
    low, high = 1, 1
    while accuracy(high) < target - 1e-9:
        if high == MAX_PER_TASK:
            return None
        low, high = high + 1, min(2 * high + 1, MAX_PER_TASK)
    return low + bisect_left(range(low, high), True, key=lambda n: accuracy(n) >= target - 1e-9)


def _voting(crowd: CrowdModel, per_task: int) -> float:
    return voting_error(per_task, crowd.prior.mean, crowd.classes, crowd.difficulty)


def _redundancies(per_task: int | Iterable[int] | None) -> list[int]:
    if per_task is None:
        return list(PER_TASK)
    rows = list(per_task) if isinstance(per_task, Iterable) else [per_task]
    if not rows:
        raise InputError("List at least one number of answers a task, as in 1,3,5.")
    for row in rows:
        require_within("The number of answers a task", row, 1, MAX_PER_TASK)
    return sorted({int(row) for row in rows})
