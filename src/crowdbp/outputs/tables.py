"""The tables of one fitted question. The analysis that few runs need is imported late."""

from typing import Any

import numpy as np
import polars as pl

from crowdbp.analysis.doubts import Doubts
from crowdbp.data.beliefs import TIE, Beliefs
from crowdbp.io.columns import Series, as_text
from crowdbp.io.writing.tabulate import Frame, pick, table
from crowdbp.outputs import scale_tables
from crowdbp.outputs.fitted import Fitted
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.memory import require_memory
from crowdbp.runtime.progress import log

MOST_COLUMNS = 50  # past this many classes, their probabilities are given on request only


def labels(fitted: Fitted) -> Frame:
    q = fitted.question
    answers, probabilities = q.graph.answers_per_task(), fitted.options.probabilities
    if q.scale:
        return scale_tables.labels_of(q.tasks, q.scale, answers, fitted.scores, probabilities)
    if q.options is not None:
        return sets_of(
            q.tasks.gather_every(q.width), q.options, answers[:: q.width], fitted.beliefs
        )
    return labels_of(q.tasks, q.classes, answers, fitted.beliefs, probabilities)


def labels_of(
    tasks: Series, classes: Series, answers: Ints, beliefs: Beliefs, probabilities: bool | None
) -> Frame:
    """It needs only the tasks that it is given, so a node can tabulate its own shard."""
    label, confidence, tie = beliefs.best()
    named = pick(classes, label)
    columns = {"label": named, "confidence": confidence, "answers": answers, "tie": tie}
    if len(classes) <= MOST_COLUMNS if probabilities is None else probabilities:
        names = (f"p_{name}" for name in as_text(classes))
        columns |= zip(names, class_probabilities(beliefs, confidence, tie), strict=True)
    return table(tasks, task=tasks, **columns)


def sets_of(tasks: Series, options: Series, answers: Ints, beliefs: Beliefs) -> Frame:
    """Each task's set of options, and the probability of the set and of each option."""
    names: list[str] = as_text(options).to_list()
    label, confidence, tie = (part.reshape(-1, len(names)) for part in beliefs.best())
    chosen = pl.DataFrame(label.astype(np.bool_), orient="row")
    ticks = [pl.when(pl.nth(j)).then(pl.lit(name)) for j, name in enumerate(names)]
    joined = chosen.select(pl.concat_str(ticks, separator="|", ignore_nulls=True)).to_series()
    yes = beliefs.dense()[:, 1].reshape(label.shape)
    columns: dict[str, Any] = {
        "label": joined.fill_null(""),
        "confidence": confidence.prod(axis=1, dtype=np.float64),
        "answers": answers.copy(),
        "tie": tie.any(axis=1),
    } | {f"p_{name}": yes[:, j].astype(np.float64) for j, name in enumerate(names)}
    return table(tasks, task=tasks, **columns)


def class_probabilities(beliefs: Beliefs, confidence: Floats, tie: Flags) -> Floats:
    """A row a class. Tied classes get the very same value, so none outdoes the label."""
    require_memory(
        3 * 4 * beliefs.n_tasks * beliefs.n_classes,  # single precision, here and in two copies
        f"A probability for each of {beliefs.n_classes:,} classes on {beliefs.n_tasks:,} tasks",
        "Leave the probabilities out with --no-probabilities.",
    )
    p = beliefs.dense().T.copy()
    tied, top = p[:, tie], confidence[tie]
    p[:, tie] = np.where(tied >= top.astype(np.float64) - TIE, top, tied)
    return p


def workers(fitted: Fitted) -> Frame:
    fitted.question.require_workers("table of workers")
    if fitted.question.scale:
        return scale_tables.workers(fitted)
    q, ratings = fitted.question, fitted.ratings
    return table(
        q.workers,
        worker=q.workers,
        answers=ratings.answers.copy(),
        accuracy=ratings.accuracy.copy(),
        accuracy_low=ratings.low.copy(),
        accuracy_high=ratings.high.copy(),
        verdict=ratings.verdicts(),
        favours=pick(q.classes, ratings.favours, optional=True),
        echoes=pick(q.workers, ratings.echoes, optional=True),
    )


def confusion(fitted: Fitted) -> Frame:
    fitted.question.require_workers("confusion table for each")
    return _confusion(fitted, by_worker=True)


def class_confusion(fitted: Fitted) -> Frame:
    return _confusion(fitted, by_worker=False)


def _confusion(fitted: Fitted, by_worker: bool) -> Frame:
    from crowdbp.analysis.confusion import confusion

    q, level = fitted.question, None
    if q.scale and q.values is not None:
        level = q.scale.nearest_level(q.values)
        if not q.scale.labelled:
            log.warning("The scale %s has no levels, so its confusion table is empty.", q.scale)
    posterior = fitted.every_batch if by_worker else fitted.posterior
    found = confusion(posterior, by_worker=by_worker, level=level)
    who = {} if found.worker is None else {"worker": q.workers[found.worker]}
    label, answer = (
        scale_tables.levels(q.scale, codes) if q.scale else q.classes[codes]
        for codes in (found.label, found.answer)
    )
    return table(q.workers, **who, label=label, answer=answer, count=found.count)


def kappas(fitted: Fitted) -> Frame:
    from crowdbp.analysis.kappa import cohen_kappas

    q = fitted.question
    q.require_workers("kappas")
    ids, found = q.workers, cohen_kappas(fitted.every_batch.shards, q.values)
    weighted = {"weighted_kappa": found.weighted, "linear_kappa": found.linear}
    return table(
        ids,
        first=ids[found.first],
        second=ids[found.second],
        shared=found.shared,
        agreement=found.agreement,
        kappa=found.kappa,
        **(weighted if q.scale else {}),
    )


def doubtful_answers(fitted: Fitted) -> Frame:
    q, found = fitted.question, fitted.doubtful_answers(fitted.options.doubts)
    return _doubts(fitted, found, worker=q.workers[found.worker], answer=q.classes[found.given])


def doubtful_gold(fitted: Fitted) -> Frame:
    found = fitted.doubtful_gold(fitted.options.doubts)
    return _doubts(fitted, found, gold=fitted.question.classes[found.given])


def _doubts(fitted: Fitted, found: Doubts, **given: Series) -> Frame:
    q, tasks = fitted.question, fitted.task_columns(found.task)
    likely = found.likely.astype(np.float32) if q.scale else q.classes[found.likely]
    return table(q.tasks, **tasks, **given, likely=likely, chance_wrong=found.chance_wrong)
