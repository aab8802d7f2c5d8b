"""The tables of groups' shares or means and of their differences, and what to say of them."""

from typing import Any

import numpy as np
import polars as pl

from crowdbp.analysis.estimates import items_of
from crowdbp.analysis.review.sample import ABSENT, WHY_NOT
from crowdbp.io.account import counted
from crowdbp.io.answers import key_parts
from crowdbp.io.columns import Series, as_text
from crowdbp.io.side_tables.lookups import KEPT
from crowdbp.io.writing.tabulate import Frame, table
from crowdbp.outputs.fitted import Fitted
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.progress import log

_OWN = ("question", "task", "class", "tasks", "gold", "estimate", "low", "high")


def estimates(fitted: Fitted) -> Frame:
    found = fitted.estimator
    groups, (estimate, low, high) = found.groups, found.estimates[:, :-1].reshape(3, -1)
    row = np.repeat(np.arange(len(groups.sizes)), found.n_columns)
    keys = {KEPT * (key.name in _OWN) + key.name: key.gather(row) for key in groups.keys}
    return table(
        fitted.question.tasks,
        **keys,
        **_classes(fitted, len(groups.sizes)),
        tasks=groups.sizes[row],
        gold=found.gold[row],
        estimate=estimate,
        low=low,
        high=high,
    )


def differences(fitted: Fitted) -> Frame:
    found, item = fitted.estimator, _items(fitted)
    figures, shared = found.differences(item)
    if item is not None and not shared.all():
        log.warning(
            "%s share too few items to be paired, and are compared as wholes.",
            counted(int(np.count_nonzero(shared == 0)), "pair") + " of groups",
        )
    keys = found.groups.keys
    names = keys.to_series() if keys.width == 1 else pl.Series(found.groups.names())
    first, second = np.repeat(np.triu_indices(len(names), 1), found.n_columns, axis=1)
    difference, low, high = figures.reshape(3, -1)
    return table(
        fitted.question.tasks,
        first=names.gather(first),
        second=names.gather(second),
        **_classes(fitted, len(shared)),
        difference=difference,
        low=low,
        high=high,
        **({} if item is None else {"items": np.repeat(shared, found.n_columns)}),
    )


def class_names(fitted: Fitted) -> list[str | None]:
    """Those of the estimates' columns. A scale has one, which has no name."""
    names = _classes(fitted, 1)
    found: list[str | None] = as_text(names["class"]).to_list() if names else [None]
    return found


def summary_of_estimates(fitted: Fitted) -> dict[str, Any]:
    found, flaw = fitted.estimator, fitted.sample.flaw
    overall: Floats = found.estimates[:, -1].T
    return {
        "describes": "opinion" if flaw else "truth",
        "basis": basis(fitted),
        "tasks": fitted.question.n_tasks,
        "gold": int(found.gold.sum()),
        "groups": len(found.groups.sizes),
        "overall": [
            {"class": name, "estimate": estimate, "low": low, "high": high}
            for name, (estimate, low, high) in zip(
                class_names(fitted), overall.tolist(), strict=True
            )
        ],
    }


def basis(fitted: Fitted) -> str:
    """What the figures can be trusted for."""
    if flaw := fitted.sample.flaw:
        return (
            f"{'Without gold,' if flaw == ABSENT else WHY_NOT[flaw] + ' So'} these figures describe"
            " the workers' opinion, and the intervals leave out any bias that the workers share."
            " To measure the truth, decide the tasks that crowdbp review draws, and give the sheet"
            " to --gold."
        )
    gold = fitted.estimator.gold
    said = f"The figures are corrected by {counted(int(gold.sum()), 'gold label')}, and describe"
    said += " what the gold would say of all the tasks."
    if lacking := int(np.count_nonzero(gold == 0)):
        said += f" There is no gold in {counted(lacking, 'group')}, where the workers are taken to"
        said += " err as they do in the others."
    return said


def _classes(fitted: Fitted, rows: int) -> dict[str, Series]:
    q = fitted.question
    names = q.classes if q.options is None else q.options
    return {} if q.scale else {"class": names[np.tile(np.arange(len(names)), rows)]}


def _items(fitted: Fitted) -> Ints | None:
    """Where groups are a part of the tasks' key, the other parts name the item."""
    q, options = fitted.question, fitted.options
    if options.paired_on:
        return items_of(q.task_table.select(options.paired_on), q.n_tasks)
    key, by = [part.casefold() for part in q.task_table.key], {c.casefold() for c in options.by}
    if not by < set(key):
        return None
    parts = zip(key, key_parts(as_text(q.tasks.gather_every(q.width)), len(key)), strict=True)
    return items_of(pl.DataFrame({name: part for name, part in parts if name not in by}), q.n_tasks)
