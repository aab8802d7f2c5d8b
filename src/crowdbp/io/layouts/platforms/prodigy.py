"""Prodigy's `db-out`."""

from typing import Any

import polars as pl

from crowdbp.io.account import Account, counted, listed
from crowdbp.io.answers import Answers, about, task_key
from crowdbp.io.layouts import questions as asked
from crowdbp.io.sources.json_text import json_cells, objects, parse_json
from crowdbp.io.table import Table
from crowdbp.options import ReadOptions

_HASHES = ("_input_hash", "_task_hash")
_QUESTION = (*_HASHES, "_view_id", "view_id", "options", "label")
_DRAWN = ("spans", "audio_spans", "relations", "user_input")
_ANSWER = ("_annotator_id", "_session_id", "_timestamp", "answer", "accept", *_DRAWN)
# In these views `accept` only means that the person has finished drawing or typing.
_NOT_LABELS = r"_manual$|^relations$|^text_input$"


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("answer") and any(map(table.has, _HASHES))


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    rows = _rows(table, options)
    if not (options.worker or options.worker_from_file):
        rows = _before_review(table, rows, options, account)
    return _answers(table, rows, options, account)


def ground_truth(table: Table, options: ReadOptions) -> pl.DataFrame | None:
    """The `task` and `label` that the reviewer settled on, if this is a review's export."""
    rows, reviewed = _rows(table, options), pl.col("versions").is_not_null()
    if not rows.select(reviewed.any()).item():
        return None
    rows = rows.with_columns(answer=pl.when(reviewed).then("answer").otherwise(pl.lit("ignore")))
    return pl.concat(_answers(table, rows, options, Account()).batches)[["task", "label"]]


def _rows(table: Table, options: ReadOptions) -> pl.DataFrame:
    """Prodigy's fields, blank where the file has none, and those that the options name."""
    named = [table.need(column, "--task") for column in options.task]
    for name, option in ((options.worker, "--worker"), (options.label, "--label")):
        named += [table.need(name, option)] if name else []
    fields = [*_QUESTION, *_ANSWER, "versions"]
    rows = table.text([*(name if table.open_ended else table.get(name) for name in fields), *named])
    return rows.with_columns(table.cells(rows, f).alias(f) for f in fields if f not in rows)


def _before_review(
    table: Table, rows: pl.DataFrame, options: ReadOptions, account: Account
) -> pl.DataFrame:
    """In place of each review, the answers that were reviewed: a row for each of their sessions."""
    if rows["versions"].null_count() == len(rows):
        return rows
    own = [*_ANSWER, *([table.need(options.label, "--label")] if options.label else [])]
    own = [name for name in own if name not in _QUESTION]
    found = [
        {name: version.get(name) for name in own} | {"_annotator_id": session, "row": row}
        for row, versions in enumerate(json_cells(rows["versions"], table.name))
        for version in objects(versions)
        if "answer" in version or "accept" in version
        for session in version.get("sessions") or [version.get("_annotator_id")]
    ]
    if not found:
        return rows
    answers = pl.DataFrame(asked.from_records(found)).cast({"row": pl.UInt32})
    account.skip("reviewer's decision", count := answers["row"].n_unique())
    account.note(
        f"{table.name} holds {counted(count, 'review')}. The answers that were reviewed are read."
        " To use the reviewer's decisions as gold, also give the file to --gold."
    )
    rows = rows.with_row_index("row")
    reviewed = rows[answers["row"]].with_columns(answers)
    others = rows.join(answers, on="row", how="anti")
    return pl.concat([others, reviewed]).sort("row", maintain_order=True).drop("row")


def _answers(table: Table, rows: pl.DataFrame, options: ReadOptions, account: Account) -> Answers:
    view, verdict = pl.col("_view_id"), pl.col("answer").str.to_lowercase()
    worker = table.need(options.worker, "--worker") if options.worker else None
    rows = rows.with_columns(
        pl.when(view == "review").then(pl.coalesce("view_id", view)).otherwise(view).alias("_view"),
        pl.coalesce([worker] if worker else ["_annotator_id", "_session_id"]).alias("_worker"),
    )
    answered = rows.filter(verdict.ne_missing("ignore"))
    label = table.need(options.label, "--label") if options.label else None
    if label in (None, "label"):  # in a yes/no view, `label` is the question
        label = _label_field(table, answered)
    task = [table.need(column, "--task") for column in options.task]
    question: str | None = label
    if task or label == "answer":
        task = task or [table.need("_task_hash", "the task")]
        keys = task_key(rows, task)
    else:
        table.need("_input_hash", "the task")
        keys, question = _choice_tasks(table, rows, label)
        task = [keys.name]
    rejected = (verdict == "reject") & (label != "answer")
    skip = pl.when(verdict == "ignore").then(pl.lit("ignored"))
    answers = rows.select(
        task=keys,
        worker="_worker",
        label=pl.col(label),
        time="_timestamp",
        skip=skip.when(rejected).then(pl.lit("rejected")),
    )
    batches = asked.kept(table, answers, options, account)
    if not worker and not options.worker_from_file and answers["worker"].is_not_null().any():
        worker = "_annotator_id" if rows["_annotator_id"].is_not_null().any() else "_session_id"
    return Answers(
        batches, "prodigy", about(task, worker, label), question, file_is_worker=True, task=task
    )


def _label_field(table: Table, rows: pl.DataFrame) -> str:
    """Rows can name the choice view and have no options, so the view alone does not tell."""
    view = pl.col("_view")
    choice, ticked = (pl.col(name).fill_null("[]") != "[]" for name in ("options", "accept"))
    if rows.select((ticked & ~choice).any()).item():  # the options were not saved
        choice |= pl.col("accept").is_not_null() | view.eq_missing("choice")
    others = rows.filter(~choice)
    if len(others) < len(rows):
        if len(others := others.drop_nulls("answer").filter(pl.coalesce(view, "label") != "")):
            views = others["_view"].fill_null("choice").replace("choice", "yes/no").unique().sort()
            raise table.error(
                f"it mixes the views {listed(['choice', *views])}."
                " Export each question's dataset on its own."
            )
        return "accept"
    # A yes/no view shows spans too, but then the same ones to everybody.
    drawing = pl.struct(_DRAWN)
    drawn = (
        view.str.contains(_NOT_LABELS)
        | (view.is_in(["blocks", "review"]) & pl.coalesce(_DRAWN).is_not_null())
        | (view.is_null() & (drawing != drawing.first().over(_HASHES)))
    )
    if len(views := rows.filter(drawn)["_view"]):
        raise table.error(
            f"the view {views[0] or 'that it used'!r} collects spans, shapes or text, which are not"
            " labels. Use a choice or yes/no view, or name a field with --label. If only accept"
            " and reject matter, give --label answer."
        )
    return "answer"


def _choice_tasks(table: Table, rows: pl.DataFrame, label: str) -> tuple[pl.Series, str | None]:
    """Each row's task, and what the file asks. That is its text, unless one has several questions.

    The task's own hash would not do throughout, since it changes when the options are shuffled.
    """
    texts = rows["options"].drop_nulls().unique().to_list()
    sets = [_option_ids(parse_json(text, f"{table.name}, column options", 0)) for text in texts]
    rows = rows.with_columns(
        _offered=pl.col("options").replace(texts, sets),
        _shown=pl.when(pl.col("_view") == "choice").then("spans"),
    )
    parts = ["_input_hash", "_offered", "label", "_shown"]
    # A recipe may hash fields of its own, so that one person gets what looks like a task twice.
    alike = [*parts, "options", "_worker"]
    if rows.n_unique([*alike, "_task_hash"]) > rows.n_unique(alike):
        parts.append("_task_hash")
    known = rows.drop_nulls("_input_hash")
    n_texts, n_tasks = known["_input_hash"].n_unique(), known.n_unique(parts)
    if n_tasks == n_texts or rows["_task_hash"].null_count() == len(rows):
        if n_tasks > n_texts:
            raise table.error("it asks several questions of one text. Name the task with --task.")
        fixed = len(set(sets)) == 1 and n_texts > 1
        return rows["_input_hash"], f"which of {sets[0]}" if fixed else None
    keys = rows.select(pl.col("_task_hash").min().over(parts)).to_series()
    if keys.n_unique() < n_tasks:
        raise table.error("different questions share a _task_hash. Name the task with --task.")
    return keys, f"several of one text, in {label}"


def _option_ids(options: Any) -> str:
    each = options if isinstance(options, list) else [options]
    return ", ".join(sorted(str(one.get("id") if isinstance(one, dict) else one) for one in each))
