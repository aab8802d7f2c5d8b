"""The tables that differ for a question on a scale: its scores, and its workers."""

from typing import Any

import numpy as np
import polars as pl

from crowdbp.data.beliefs import TIE
from crowdbp.data.scale import Scale, Scores
from crowdbp.io.columns import Series
from crowdbp.io.writing.tabulate import Frame, table
from crowdbp.outputs.fitted import Fitted
from crowdbp.runtime.arrays import Floats, Ints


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
    columns |= {"label": levels(scale, best.argmax(0)), "confidence": confidence}
    columns |= {"answers": answers, "tie": best.sum(0) > 1}
    if probabilities is not False:
        columns |= zip((f"p_{name}" for name in scale.level_names), p, strict=True)
    return table(tasks, task=tasks, **columns)


def levels(scale: Scale, codes: Ints) -> Any:
    if scale.in_words:
        return pl.Series(scale.names).gather(codes)
    whole = not (scale.levels % 1).any()
    return scale.levels.astype(np.int64 if whole else np.float64)[codes]


def _numbers(values: Floats) -> pl.Series:
    return pl.Series(values, nan_to_null=True)


def workers(fitted: Fitted) -> Frame:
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
