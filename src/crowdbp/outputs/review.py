"""The sheet of tasks for a person to decide."""

from typing import Any

import numpy as np
import polars as pl

from crowdbp.analysis.review.claims import every_claim
from crowdbp.analysis.review.draw import chances, draw
from crowdbp.data.graph import NO_GOLD
from crowdbp.data.question import Question
from crowdbp.io.columns import as_text
from crowdbp.io.table import blanks
from crowdbp.io.writing.tabulate import Frame, table
from crowdbp.outputs import scale_tables, tables
from crowdbp.outputs.fitted import Fitted
from crowdbp.runtime.arrays import Floats, Ints

MOST_VOTES = 12  # the different answers that one cell lists


def undecided(question: Question) -> Ints:
    return np.flatnonzero(question.graph.gold[:: question.width] == NO_GOLD)


def sheet(fitted: Fitted, budget: int, even: float, seed: int) -> Frame:
    """So many of the tasks without gold, in random order."""
    q, among = fitted.question, undecided(fitted.question)
    doubt = (_dispute(fitted) if q.scale else every_claim(fitted.posterior, q.width).doubt)[among]
    chance, number = chances(doubt, budget, even), 1 + int(q.draws.round.max() if q.draws else 0)
    drawn = draw(chance, doubt, np.random.default_rng([seed, number]))
    codes = (among[drawn, None] * q.width + np.arange(q.width)).ravel()
    ids = q.tasks[codes[:: q.width]]
    return table(
        ids,
        task=ids,
        votes=_votes(q, codes),
        **_labels(fitted, codes),
        chance=chance[drawn],
        round=np.full(len(drawn), number),
        decision=blanks(len(drawn)),
    )


def _dispute(fitted: Fitted) -> Floats:
    """A score is in doubt by the width of its interval, and by how far its answers lie apart."""
    graph, scores = fitted.question.graph, fitted.scores
    task, sizes = graph.task(), np.maximum(graph.answers_per_task(), 1)
    answers = fitted.on_scale.shared.units.standard(graph)
    mean = np.bincount(task, answers, graph.n_tasks) / sizes
    apart = np.sqrt(np.bincount(task, (answers - mean[task]) ** 2, graph.n_tasks) / sizes)
    doubt: Floats = np.sqrt(scores.variance * (apart + apart.mean() + 1e-9))
    return doubt


def _labels(fitted: Fitted, codes: Ints) -> dict[str, Any]:
    q = fitted.question
    ids = q.tasks[codes[:: q.width]]
    blank = np.zeros(len(ids), np.int64)
    if q.scale:
        rows = scale_tables.labels_of(ids, q.scale, blank, fitted.scores.take(codes), False)
        if not q.scale.labelled:
            none = pl.Series([None] * len(ids), dtype=pl.Float64)
            return {"label": rows["score"], "confidence": none}
    elif q.options is not None:
        rows = tables.sets_of(ids, q.options, blank, fitted.beliefs.take(codes))
    else:
        rows = tables.labels_of(ids, q.classes, blank, fitted.beliefs.take(codes), False)
    return {"label": rows["label"], "confidence": rows["confidence"]}


def _votes(q: Question, codes: Ints) -> pl.Series:
    """Such as `cat (3), dog (1)`, which no spreadsheet takes for a date or a time."""
    graph = q.graph.take(codes)
    row, option = np.divmod(graph.task(), q.width)
    answers = pl.DataFrame({"row": row, "code": graph.label if q.options is None else option})
    if q.options is not None:
        answers = answers.filter(graph.label == 1)
    name = pl.lit(as_text(q.classes if q.options is None else q.options)).gather(pl.col("code"))
    counts = answers.group_by("row", "code").len().sort("len", "code", descending=[True, False])
    counts = counts.with_columns(vote=pl.format("{} ({})", name, "len"))
    more = pl.when(pl.len() > MOST_VOTES).then(pl.lit(", ...")).otherwise(pl.lit(""))
    cells = counts.group_by("row").agg(pl.col("vote").head(MOST_VOTES).str.join(", ") + more)
    votes = pl.Series([""] * (len(codes) // q.width), dtype=pl.String)
    return votes.scatter(cells["row"], cells["vote"])
