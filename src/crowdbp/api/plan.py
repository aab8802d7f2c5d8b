"""The call that finds how many answers a task a job needs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from crowdbp.analysis.doubts import expected_accuracy
from crowdbp.analysis.review.label_accuracy import Accuracy, label_accuracy
from crowdbp.analysis.review.sample import sample_of
from crowdbp.data.beliefs import Beliefs
from crowdbp.data.prior import Prior
from crowdbp.data.question import Question
from crowdbp.engine.shards import LocalShards
from crowdbp.errors import InputError, require_within
from crowdbp.io.columns import like
from crowdbp.io.load import announce, load_question
from crowdbp.models.registry import fit
from crowdbp.options import ModelOptions, ReadOptions
from crowdbp.theory.calls import count_classes
from crowdbp.theory.forecast import PILOT_TASKS, Errors, Forecast
from crowdbp.theory.limits import MAX_PER_TASK
from crowdbp.theory.oracles import error_rate
from crowdbp.theory.pilot import learn
from crowdbp.theory.plan_text import describe
from crowdbp.theory.tree import CrowdModel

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
    pilot, ids, gold = None, None, ModelOptions(gold=gold).gold
    if answers is not None:
        if not isinstance(classes, Sequence | None):
            raise InputError("With a pilot, name the classes or leave them out.")
        read = load_question(answers, gold=gold, options=ReadOptions(classes=classes, **reading))
        announce([read])
        (forecast, pilot), ids = _study(read, spread, per_worker, seed), read.tasks
    elif spread is None or gold is not None:
        raise InputError(
            "Give a pilot's answers, or without gold a prior such as --prior 0.5:0.5,0.9:0.5."
        )
    else:
        load = PER_WORKER if per_worker is None else per_worker
        crowd = CrowdModel.regular(spread, load, 2 if classes is None else count_classes(classes))
        forecast = Forecast(crowd, seed)

    crowd, (needed, by_vote) = forecast.crowd, forecast.needed(target)
    if per_task is None and needed:
        rows = sorted({*rows, needed})
    names = ["per_task", *Errors._fields]
    table = pl.DataFrame([(row, *forecast.errors(row)) for row in rows], names, orient="row")
    if price is not None:
        table = table.with_columns(cost=pl.col("per_task") * float(price * tasks))
    summary = {
        "target": target,
        "per_task": needed,
        "accuracy": needed and 1 - forecast.errors(needed).bp_error,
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


def _study(
    read: Question, prior: Prior | None, per_worker: int | None, seed: int
) -> tuple[Forecast, dict[str, Any]]:
    """The forecast from a pilot, and what the summary says of that pilot."""
    graph = read.graph
    accuracy, low, high, _ = _own_accuracy(read)
    per_task = math.ceil(graph.n_answers / np.count_nonzero(graph.answers_per_task()))
    learned = learn(graph, prior, seed)
    crowd, ceiling_range = learned.crowd, learned.ceiling_range
    if per_worker is not None:
        crowd = replace(crowd, loads=CrowdModel.regular(crowd.prior, per_worker).loads)
    forecast = Forecast(crowd, seed, PILOT_TASKS)
    if prior is None:  # else the plan is for other workers than the pilot's
        forecast = forecast.held_to(accuracy, low, per_task)
    if forecast.ceiling > crowd.difficulty.ceiling:
        ceiling_range = max(low, ceiling_range[0]), max(high, ceiling_range[1])
    return forecast, {
        "tasks": read.n_tasks,
        "workers": graph.n_workers,
        "answers": read.n_answers,
        "skipped": read.skipped,
        "gold_tasks": learned.gold_tasks,
        "multi_select": read.options is not None,
        "per_task": per_task,
        "accuracy": accuracy,
        "ambiguous": crowd.difficulty.ambiguous,
        "misleading": crowd.difficulty.misleading,
        "treacherous": crowd.difficulty.treacherous,
        "ceiling": forecast.ceiling,
        "ceiling_range": list(ceiling_range),
        "beats_model": forecast.refuted,
    }


def _own_accuracy(read: Question) -> Accuracy:
    """That of the labels which `aggregate` gives the pilot. A pilot of no use is refused."""
    graph = read.graph
    if graph.n_classes < 2:
        raise InputError("The pilot's answers are all one class, so they say nothing of accuracy.")
    if graph.answers_per_task().max() < 2:
        raise InputError(
            "No task of the pilot has two answers, so it shows nothing of how workers agree."
            " Collect three answers a task, or plan from --prior alone."
        )
    posterior = fit(LocalShards.of(graph))
    if posterior.crowd and posterior.crowd.rules.any():
        raise InputError(
            "The pilot's answers come from rules, which each name one class on tasks of their own "
            "choosing, so they say nothing of what more answers would bring. Plan from a pilot by "
            "people or models, or from --prior alone."
        )
    if (claim := expected_accuracy(posterior)) is None:  # all is gold, which scores the labels
        blind = Beliefs.join(posterior.shards.each(lambda shard: shard.blind or shard.beliefs))
        claim = 1 - error_rate(blind, graph.gold)
        return Accuracy(claim, claim, claim, True)
    draws = read.draws if read.width == 1 else None
    sample = sample_of(posterior, 1, draws, lambda tasks: read.tasks[tasks])
    return label_accuracy(claim, sample)


def _redundancies(per_task: int | Iterable[int] | None) -> list[int]:
    if per_task is None:
        return list(PER_TASK)
    rows = list(per_task) if isinstance(per_task, Iterable) else [per_task]
    if not rows:
        raise InputError("List at least one number of answers a task, as in 1,3,5.")
    for row in rows:
        require_within("The number of answers a task", row, 1, MAX_PER_TASK)
    return sorted({int(row) for row in rows})
