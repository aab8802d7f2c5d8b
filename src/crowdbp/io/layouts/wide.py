"""A row a task and a column a worker."""

import re

import numpy as np
import polars as pl

from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers, task_key
from crowdbp.io.cleaning.classes import class_key
from crowdbp.io.cleaning.keys import beside, other_columns
from crowdbp.io.columns import as_text
from crowdbp.io.layouts import sheets
from crowdbp.io.layouts.long import usual_columns
from crowdbp.io.table import SAMPLE_ROWS, Table, matching, trimmed
from crowdbp.options import ReadOptions

_WORKER_INITIALS = r"([acjmprw]|ann|label|vote|rating|run)\W?_?\*"  # as in r1, r2, r3


def recognises(table: Table, options: ReadOptions) -> bool:
    if options.worker:
        return not table.get(options.worker) and bool(matching(table.columns, options.worker))
    if options.label or options.worker_from_file or not table.has_header:
        return False
    named = usual_columns(table, "worker")
    complete = named and usual_columns(table, "label") and usual_columns(table, "task")
    if complete and any(map(names.is_surely_worker, named)):
        return False
    sample = table.sample()
    task = sheets.task_columns(table, sample, options)
    # Without a range any column of numbers could be a worker's, so the user must say `wide`.
    scale = options.scale if options.scale and options.scale.bounded else None
    workers = sheets.sharing_labels(sheets.label_uses(sheets.worker_like(sample.drop(task)), scale))
    if len(workers) < 2:
        return False
    plainly = sheets.mostly(names.sounds_like_worker, workers)
    # A column called `expert` or `model` is a worker of the sheet only if it holds labels.
    if others := set(named) - {*workers, *task}:
        if plainly and complete:
            ways = {"--format wide": "they are", "--format long": f"{named[0]!r} names the workers"}
            raise table.undecided(f"{listed(workers, 4)} may be workers", ways)
        return plainly and not any(map(names.is_surely_worker, others))
    if complete or not task:
        return not complete and (plainly or table.columns[0] in workers)
    return plainly or sheets.mostly_distinct(task_key(sample, task))


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    if options.label or options.worker_from_file:
        raise table.error(
            "a wide sheet's labels are in its workers' columns. Name those with --worker."
        )
    rows = table.read()
    task = sheets.task_columns(table, rows, options)
    if options.worker:
        workers = [c for c in matching(rows.columns, options.worker) if c not in task]
        if not workers:
            raise table.error(f"--worker {options.worker!r} names no columns. {table.choices()}")
    else:
        workers = sheets.find_columns(
            table, sheets.worker_like(rows.drop(task)), "worker", options.scale
        )
        unread = [cells.name for cells in rows.drop(*task, *workers) if trimmed(cells).count()]
        sheets.note_unread(table, unread, "worker", account)
    if twice := [c for c in workers if names.original(c) != c]:
        raise table.error(f"two columns are called {names.original(twice[0])!r}. Rename one.")
    if not (options.format or options.scale):
        _require_no_silence(table, rows[workers], account)
    if not (options.format or options.worker):
        _require_workers(table, rows[workers], options)
    ids = task_key(rows, task) if task else pl.Series(np.arange(len(rows)))
    others = other_columns(rows.drop(*task, *workers).head(SAMPLE_ROWS), options)
    where = f"task: {' + '.join(task) or 'the row, from 0'}; workers: {listed(workers, 12)}"
    batches = sheets.melt(rows[workers], ids, pl.Series(workers), beside=beside(rows, others))
    return Answers(batches, "wide", where, numbered=not task, task=task)


def _require_workers(table: Table, cells: pl.DataFrame, options: ReadOptions) -> None:
    """Stop where the columns may as well be tasks or questions."""
    columns = cells.columns
    if sheets.mostly(names.sounds_like_worker, columns):
        return
    sheets.require_worker_names(table, columns, "--format wide")
    within = sheets.Agreement.of(cells)
    rows_are_tasks = bool(options.task) or sheets.names_tasks(table)
    asked = sheets.mostly(lambda name: "?" in name or names.words(name)[:1] == ["q"], columns)
    named = sheets.mostly(sheets.sounds_like_task, columns)
    if asked or (named and not (rows_are_tasks or within.favours_rows)):
        raise sheets.which_way(table, f"{listed(columns, 4)} sound like tasks or questions")
    if rows_are_tasks or cells.width < 4:
        return
    # Biased workers make columns agree too, so in a tall sheet that says little.
    stems = set(map(sheets.series_of, columns))
    series = len(stems) == 1 and not re.fullmatch(_WORKER_INITIALS, min(stems))
    if within.favours_columns and (series or 2 * cells.width > cells.height):
        raise sheets.which_way(table, "the answers agree down the columns more than along the rows")
    if series and cells.width > (2 if within.favours_rows else 1) * cells.height:
        raise sheets.which_way(table, f"{listed(columns, 4)} are more than the rows")


def _require_no_silence(table: Table, cells: pl.DataFrame, account: Account) -> None:
    """Snorkel's rules write -1 for no answer, leave no cell blank, and most name one class."""
    used = [
        {class_key(text or "") for text in as_text(column.unique())} for column in cells[:, :50]
    ]
    if not (every := set().union(*used)) >= {"-1", "0"} or "" in every:
        return
    one_sided = 2 * sum(len(labels - {"-1"}) <= 1 for labels in used) > len(used)
    if one_sided or sheets.mostly(lambda name: names.words(name)[:1] == ["lf"], cells.columns):
        ways = {"--format snorkel": "it is no answer", "--format wide": "it is a class"}
        raise table.undecided("-1 could be a class or no answer", ways)
    account.note(
        f"{table.name}: -1 was read as a class. If it means silence, give --format snorkel."
    )
