"""Toloka's assignments."""

import polars as pl

from crowdbp.io.account import Account
from crowdbp.io.answers import Answers, about
from crowdbp.io.layouts import questions as asked
from crowdbp.io.table import Table
from crowdbp.options import ReadOptions

_WORKER, _TASK = "ASSIGNMENT:worker_id", "ASSIGNMENT:task_id"
_KEPT = ["approved", "accepted", "submitted"]  # the API says accepted for approved


def recognises(table: Table, options: ReadOptions) -> bool:
    return bool(table.after("OUTPUT:")) and bool(table.after("INPUT:") or table.has(_WORKER))


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    if not (table.has(_WORKER) or options.worker or options.worker_from_file):
        raise table.error(
            f"this Toloka file has no column {_WORKER}, so it does not say which worker answered."
            " Download the assignments, with the workers' ids, instead of the aggregated results."
        )
    rows = table.text()
    # An assignment or a task suite is a page of tasks, so neither can stand in for the task's id.
    has_ids = table.cells(rows, _TASK).null_count() < len(rows)
    key = [_TASK] if has_ids else list(table.after("INPUT:").values()) or [_TASK]
    base, task, worker = asked.identify(table, rows, options, key, _WORKER)
    status = table.cells(rows, "ASSIGNMENT:status").str.to_lowercase()
    base = base.with_columns(
        time=table.cells(rows, "ASSIGNMENT:submitted").fill_null(
            table.cells(rows, "ASSIGNMENT:started")
        ),
        skip=pl.when(~status.is_in(_KEPT)).then(status),
    )
    questions = {name: rows[column] for name, column in table.after("OUTPUT:").items()}
    chosen = asked.choose(table, questions, options)
    gold = {name: table.cells(rows, f"GOLDEN:{name}") for name in chosen}
    batches = asked.kept(table, asked.stacked(base, questions, chosen, gold), options, account)
    label = ", ".join(chosen)
    return Answers(batches, "toloka", about(task, worker, label), label, task=task)
