"""Prodigy's `db-out`."""

import polars as pl

from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers, about, task_key
from crowdbp.io.layouts import questions as asked
from crowdbp.io.options import ReadOptions
from crowdbp.io.table import Table

_FIELDS = "_input_hash _task_hash _annotator_id _session_id _view_id _timestamp answer accept"
# In these views `accept` only means that the person has finished drawing or typing.
_NOT_LABELS = r"_manual$|^relations$|^text_input$"


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("answer") and (table.has("_task_hash") or table.has("_input_hash"))


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    task = [table.need(column, "--task") for column in options.task]
    worker = table.need(options.worker, "--worker") if options.worker else None
    label = table.need(options.label, "--label") if options.label else None
    fields = [name if table.open_ended else table.get(name) for name in _FIELDS.split()]
    rows = table.text([*fields, *task, worker, label])

    def field(name: str) -> pl.Series:
        return rows[name] if name in rows else table.cells(rows, name)

    verdict = field("answer").str.to_lowercase()
    ignored = verdict.eq_missing("ignore")
    has_options = field("accept").is_not_null() | field("_view_id").eq_missing("choice")
    if label in (None, "label"):  # in a yes/no view, `label` is the question
        label = _view(table, has_options.filter(~ignored), field("_view_id").filter(~ignored))
    yes_no = label == "answer"
    task = task or [table.need("_task_hash" if yes_no else "_input_hash", "the task")]
    answers = pl.DataFrame(
        {
            "task": task_key(rows, task),
            "worker": rows[worker]
            if worker
            else field("_annotator_id").fill_null(field("_session_id")),
            "label": field(label),
            "time": field("_timestamp"),
        }
    )
    rejected = verdict.eq_missing("reject") & (not yes_no)
    skip = pl.when(ignored).then(pl.lit("ignored")).when(rejected).then(pl.lit("rejected"))
    batches = asked.kept(answers.with_columns(skip=skip), account)
    if not worker and not options.worker_from_file and answers["worker"].is_not_null().any():
        worker = "_annotator_id" if field("_annotator_id").is_not_null().any() else "_session_id"
    return Answers(batches, "prodigy", about(task, worker, label), label, file_is_worker=True)


def _view(table: Table, has_options: pl.Series, views: pl.Series) -> str:
    """The field that holds the label."""
    if has_options.any():
        if (~has_options & views.is_not_null()).any():
            raise table.error(
                f"it mixes the views {listed(views.drop_nulls().unique(maintain_order=True))}."
                " Export each question's dataset on its own."
            )
        return "accept"
    if len(drawn := views.filter(views.str.contains(_NOT_LABELS))):
        raise table.error(
            f"the view {drawn[0]!r} collects spans, shapes or text, which are not labels. Use a"
            " choice or yes/no view, or name a field with --label."
        )
    return "answer"
