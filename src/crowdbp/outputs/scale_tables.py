"""The tables of a question on a scale, under the same names as those of one with classes."""

from typing import Any

import numpy as np
import polars as pl

from crowdbp.data.beliefs import TIE
from crowdbp.data.scale import Scale, Scores
from crowdbp.io.columns import Series
from crowdbp.io.writing.tabulate import Frame, table
from crowdbp.outputs.fitted import Fitted
from crowdbp.outputs.tables import kappas as kappas
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.progress import log


def labels(fitted: Fitted) -> Frame:
    q = fitted.question
    assert q.scale is not None
    answers = q.graph.answers_per_task()
    return labels_of(q.tasks, q.scale, answers, fitted.scores, fitted.options.probabilities)


def labels_of(
    tasks: Series, scale: Scale, answers: Ints, scores: Scores, probabilities: bool | None
) -> Frame:
    """It needs only the tasks that it is given, so a node can tabulate its own shard."""
    columns: dict[str, Any] = {
        "score": scores.score.copy(),
        "score_low": scores.low.copy(),
        "score_high": scores.high.copy(),
    }
    if not scale.labelled:
        return table(tasks, task=tasks, **columns, answers=answers)
    p = scores.p.T.copy()
    confidence = p.max(0)
    best = p >= confidence - TIE
    columns |= {"label": _levels(scale, best.argmax(0)), "confidence": confidence}
    columns |= {"answers": answers, "tie": best.sum(0) > 1}
    if probabilities is not False:
        columns |= zip((f"p_{name}" for name in scale.level_names), p, strict=True)
    return table(tasks, task=tasks, **columns)


def _levels(scale: Scale, codes: Ints) -> Any:
    if scale.in_words:
        return pl.Series(scale.names).gather(codes)
    whole = not (scale.levels % 1).any()
    return scale.levels.astype(np.int64 if whole else np.float64)[codes]


def _numbers(values: Floats) -> pl.Series:
    return pl.Series(values, nan_to_null=True)


def workers(fitted: Fitted) -> Frame:
    fitted.question.require_workers("table of workers")
    ids, habits = fitted.question.workers, fitted.habits
    return table(
        ids,
        worker=ids,
        answers=habits.answers.copy(),
        leniency=_numbers(habits.leniency),
        leniency_low=_numbers(habits.low),
        leniency_high=_numbers(habits.high),
        range=_numbers(habits.range),
        noise=_numbers(habits.noise),
        correlation=_numbers(habits.correlation),
        weight=_numbers(habits.weight),
        verdict=habits.verdicts(),
    )


def confusion(fitted: Fitted) -> Frame:
    fitted.question.require_workers("confusion table for each")
    return _confusion(fitted, by_worker=True)


def class_confusion(fitted: Fitted) -> Frame:
    return _confusion(fitted, by_worker=False)


def _confusion(fitted: Fitted, by_worker: bool) -> Frame:
    from crowdbp.analysis.confusion import level_confusion

    q = fitted.question
    assert q.scale is not None and q.values is not None
    if not q.scale.labelled:
        log.warning("The scale %s has no levels, so its confusion table is empty.", q.scale)
    posterior = fitted.every_batch if by_worker else fitted.posterior
    found = level_confusion(posterior, q.scale.nearest_level(q.values), by_worker)
    who = {} if found.worker is None else {"worker": q.workers[found.worker]}
    label, answer = _levels(q.scale, found.label), _levels(q.scale, found.answer)
    return table(q.workers, **who, label=label, answer=answer, count=found.count)


def doubtful_answers(fitted: Fitted) -> Frame:
    from crowdbp.analysis.workers.habits import stray_answers

    q, found = fitted.question, stray_answers(fitted.on_scale, fitted.options.doubts)
    return table(
        q.tasks,
        **fitted.task_columns(found.task),
        worker=q.workers[found.worker],
        answer=q.classes[found.given],
        likely=found.likely.astype(np.float32),
        chance_wrong=found.chance_wrong,
    )


def doubtful_gold(fitted: Fitted) -> Frame:
    from crowdbp.analysis.workers.habits import stray_gold

    q, found = fitted.question, stray_gold(fitted.on_scale, fitted.options.doubts)
    return table(
        q.tasks,
        **fitted.task_columns(found.task),
        gold=q.classes[found.given],
        likely=found.likely.astype(np.float32),
        chance_wrong=found.chance_wrong,
    )
