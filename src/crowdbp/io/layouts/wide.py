"""A row a task and a column a worker."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers, task_key
from crowdbp.io.classes import class_key
from crowdbp.io.columns import as_text
from crowdbp.io.layouts.long import usual_columns
from crowdbp.io.layouts.worker_columns import (
    find_workers,
    label_uses,
    sharing_labels,
    sounds_like_worker,
)
from crowdbp.io.options import ReadOptions
from crowdbp.io.table import BATCH_ROWS, Table, matching, trimmed
from crowdbp.runtime.arrays import slices


def recognises(table: Table, options: ReadOptions) -> bool:
    if options.worker:
        return not table.get(options.worker) and bool(matching(table.columns, options.worker))
    if options.label or options.worker_from_file or not table.has_header:
        return False
    named = usual_columns(table, "worker")
    if named and usual_columns(table, "label") and usual_columns(table, "task"):
        return False
    sample = table.sample()
    task = _task_columns(table, sample, options)
    workers = sharing_labels(label_uses(sample, task, options))
    # A column called `expert` or `model` is a worker of the sheet only if it holds labels.
    if named and not set(named) <= set(workers):
        return False
    if task:
        return len(workers) > 1 and _mostly_distinct(task_key(sample, task))
    return len(workers) > 1 and table.columns[0] in workers


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    if options.label or options.worker_from_file:
        raise table.error(
            "a wide sheet's labels are in its workers' columns. Name those with --worker."
        )
    rows = table.read()
    task = _task_columns(table, rows, options)
    if options.worker:
        workers = [c for c in matching(rows.columns, options.worker) if c not in task]
        if not workers:
            raise table.error(f"--worker {options.worker!r} names no columns. {table.choices()}")
    else:
        workers = find_workers(table, rows, task, options)
        others = [c for c in rows if c.name not in {*task, *workers} and trimmed(c).count()]
        if others:
            account.note(
                f"{table.name}: not read as workers: {listed((c.name for c in others), 30)}."
                " To choose the workers' columns, list them in --worker."
            )
    if twice := [c for c in workers if names.original(c) != c]:
        raise table.error(f"two columns are called {names.original(twice[0])!r}. Rename one.")
    first = {class_key(text or "") for c in workers[:20] for text in as_text(rows[c].head(1000))}
    if first >= {"-1", "0"} and "" not in first:
        account.note(
            f"{table.name}: -1 was read as a class. If it means silence, give --format snorkel."
        )
    ids = task_key(rows, task) if task else pl.Series(np.arange(len(rows)))
    where = f"task: {' + '.join(task) or 'the row, from 0'}; workers: {listed(workers, 12)}"
    batches = melt(rows[workers], ids, pl.Series(workers))
    return Answers(batches, "wide", where, numbered=not task)


def melt(
    cells: pl.DataFrame, tasks: pl.Series, workers: pl.Series, silence: int | None = None
) -> Iterator[pl.DataFrame]:
    """An answer for each filled cell, row by row."""
    kinds = {column.dtype for column in cells if column.null_count() < len(column)}
    if kinds and all(kind.is_numeric() for kind in kinds):
        kind = pl.Int64 if all(kind.is_integer() for kind in kinds) else pl.Float64
        cells = cells.cast(kinds.pop() if len(kinds) == 1 else kind)
    elif kinds == {pl.Boolean}:
        cells = cells.cast(pl.Boolean)
    else:
        cells = pl.DataFrame([as_text(column) for column in cells])
    for part in slices(cells.height, max(1, BATCH_ROWS // max(1, cells.width))):
        labels = pl.concat([column[part].alias("") for column in cells], rechunk=True)
        filled = labels.is_not_null()
        if labels.dtype == pl.String:
            stripped = labels.str.strip_chars()
            filled &= (stripped != "") & (stripped.str.strip_suffix(".0") != str(silence or ""))
        elif silence and labels.dtype.is_numeric():
            filled &= labels.cast(pl.Float64) != silence
        height = part.stop - part.start
        row, worker = np.nonzero(filled.to_numpy().reshape(cells.width, height).T)
        yield pl.DataFrame(
            {
                "task": tasks[part].gather(row),
                "worker": workers.gather(worker),
                "label": labels.gather(worker * height + row),
            }
        )


def _task_columns(table: Table, rows: pl.DataFrame, options: ReadOptions) -> list[str]:
    if options.task:
        return [table.need(column, "--task") for column in options.task]
    named = usual_columns(table, "task")
    named += [c for c in table.columns if names.role_of(c) == "task" and c not in named]
    if found := next((c for c in named if _mostly_distinct(rows[c])), None):
        return [found]
    if named or not rows.width:
        return named[:1]
    first = rows.to_series(0)
    if not _mostly_distinct(first) or sounds_like_worker(first.name):
        return []
    # In a very short sheet, a worker's labels can all differ too.
    numbers = trimmed(first).cast(pl.Int64, strict=False)
    counts_up = not numbers.null_count() and (numbers.diff() == 1).all()
    is_worker = not counts_up and first.name in sharing_labels(label_uses(rows, [], options))
    return [] if is_worker and not names.is_unnamed(first.name) else [first.name]


def _mostly_distinct(ids: pl.Series) -> bool:
    filled = trimmed(ids).drop_nulls()
    return filled.n_unique() > 0.7 * len(filled)
