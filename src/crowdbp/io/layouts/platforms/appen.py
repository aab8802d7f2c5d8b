"""The full report of Appen, which was Figure Eight and before that CrowdFlower."""

import polars as pl

from crowdbp.io.account import Account
from crowdbp.io.answers import Answers, about
from crowdbp.io.cleaning.times import MONTH_FIRST, seconds
from crowdbp.io.layouts import questions as asked
from crowdbp.io.table import Table
from crowdbp.options import ReadOptions

_TRUE = ["true", "t", "1", "yes", "wahr", "vrai", "verdadero", "vero"]  # as Excel translates it


def recognises(table: Table, options: ReadOptions) -> bool:
    others = ("_worker_id", "_trusted_judgments", "_unit_state")
    return table.has("_unit_id") and any(map(table.has, others))


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    if not (table.has("_worker_id") or options.worker):
        raise table.error(
            "this is Appen's aggregated report, which does not say which worker gave which answer."
            " Download the full report instead."
        )
    rows = table.text()
    base, task, worker = asked.identify(table, rows, options, ["_unit_id"], "_worker_id")
    questions = {
        column: rows[column]
        for column in table.columns
        if not column.startswith("_") and not column.casefold().endswith(("_gold", "_gold_reason"))
    }
    chosen = asked.choose(table, questions, options, _likely(table, rows, questions, options))

    def flag(name: str) -> pl.Series:
        return table.cells(rows, name).str.to_lowercase().is_in(_TRUE).fill_null(False)

    time = table.cells(rows, "_created_at")
    stamps = seconds(time.str.to_lowercase(), MONTH_FIRST)  # Appen's own order, so no doubt arises
    base = base.with_columns(
        time=time if stamps.null_count() else stamps,
        skip=pl.when(flag("_tainted")).then(pl.lit("tainted")),
    )
    gold = {}
    for name in chosen:
        right = table.cells(rows, f"{name}_gold")
        if not table.has("_golden") and right.null_count() < len(right):
            account.note(f"{table.name}: no column _golden marks gold, so {name}_gold is not used.")
        gold[name] = right.set(~flag("_golden"), None)
    batches = asked.kept(table, asked.stacked(base, questions, chosen, gold), options, account)
    label = ", ".join(chosen)
    return Answers(batches, "appen", about(task, worker, label), label, task=task)


def _likely(
    table: Table, rows: pl.DataFrame, questions: asked.Questions, options: ReadOptions
) -> list[str]:
    """Questions stand beside the uploaded data. They have a gold column or differ within a unit."""
    if options.label:
        return []
    differing = asked.varying(rows, table.need("_unit_id", "the task"), list(questions))
    return asked.plausible(
        {c: cells for c, cells in questions.items() if c in differing or table.has(f"{c}_gold")}
    )
