"""The tables of one fitted question. The analysis that few runs need is imported late."""

from typing import Any

import numpy as np
import polars as pl

from crowdbp.data.beliefs import TIE, Beliefs
from crowdbp.io.columns import Series, as_text
from crowdbp.io.writing.tabulate import Frame, pick, table
from crowdbp.outputs.fitted import Fitted
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.memory import require_memory

MOST_COLUMNS = 50  # past this many classes, their probabilities are given on request only


def labels(fitted: Fitted) -> Frame:
    q = fitted.question
    answers = q.graph.answers_per_task()
    if q.options is not None:
        return sets_of(
            q.tasks.gather_every(q.width), q.options, answers[:: q.width], fitted.beliefs
        )
    return labels_of(q.tasks, q.classes, answers, fitted.beliefs, fitted.options.probabilities)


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
    from crowdbp.analysis.confusion import confusion

    fitted.question.require_workers("confusion table for each")
    q, found = fitted.question, confusion(fitted.every_batch)
    assert found.worker is not None
    label, answer = q.classes[found.label], q.classes[found.answer]
    return table(
        label, worker=q.workers[found.worker], label=label, answer=answer, count=found.count
    )


def class_confusion(fitted: Fitted) -> Frame:
    from crowdbp.analysis.confusion import class_confusion

    classes, found = fitted.question.classes, class_confusion(fitted.posterior)
    label, answer = classes[found.label], classes[found.answer]
    return table(label, label=label, answer=answer, count=found.count)


def kappas(fitted: Fitted) -> Frame:
    from crowdbp.analysis.kappa import cohen_kappas

    fitted.question.require_workers("kappas")
    ids, found = (
        fitted.question.workers,
        cohen_kappas(fitted.every_batch.shards, fitted.question.values),
    )
    weighted = {"weighted_kappa": found.weighted, "linear_kappa": found.linear}
    return table(
        ids,
        first=ids[found.first],
        second=ids[found.second],
        shared=found.shared,
        agreement=found.agreement,
        kappa=found.kappa,
        **(weighted if fitted.question.scale else {}),
    )


def doubtful_answers(fitted: Fitted) -> Frame:
    from crowdbp.analysis.doubts import doubtful_answers

    q, found = fitted.question, doubtful_answers(fitted.posterior, fitted.options.doubts)
    assert found.worker is not None
    return table(
        q.tasks,
        **fitted.task_columns(found.task),
        worker=q.workers[found.worker],
        answer=q.classes[found.given],
        likely=q.classes[found.likely],
        chance_wrong=found.chance_wrong,
    )


def doubtful_gold(fitted: Fitted) -> Frame:
    from crowdbp.analysis.doubts import doubtful_gold

    q, found = fitted.question, doubtful_gold(fitted.posterior, fitted.options.doubts)
    return table(
        q.tasks,
        **fitted.task_columns(found.task),
        gold=q.classes[found.given],
        likely=q.classes[found.likely],
        chance_wrong=found.chance_wrong,
    )
