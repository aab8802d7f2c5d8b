"""Label Studio's CSV and JSON-MIN: a record an annotation, with a field for each question."""

import polars as pl

from crowdbp.io.columns import text_of
from crowdbp.io.layouts import questions as asked
from crowdbp.io.layouts.platforms.label_studio.nested import (
    REGION,
    REVIEW,
    is_rejected,
    label_of,
    regions_error,
)
from crowdbp.io.layouts.questions import Questions
from crowdbp.io.sources.json_text import json_cells, parse_json
from crowdbp.io.table import Table
from crowdbp.options import ReadOptions

_OWN = "id annotator annotation_id created_at updated_at lead_time agreement history"


def split_columns(table: Table) -> tuple[pl.DataFrame, Questions]:
    """Who and when, and the other columns, in which data and questions are mixed."""
    rows = table.text()
    unannotated = table.cells(rows, "annotation_id").is_null() & table.has("annotation_id")
    actions, reviews = (table.cells(rows, name) for name in REVIEW)
    reviews = reviews.set(
        ~reviews.str.contains(r'(?s)^\[(\]|\{.*"accepted")').fill_null(False), None
    )
    rejected = pl.Series(
        map(is_rejected, actions, json_cells(reviews, table.name)), dtype=pl.Boolean
    )
    skip = (
        pl.when(unannotated).then(pl.lit("no annotation")).when(rejected).then(pl.lit("rejected"))
    )
    base = pl.DataFrame(
        {
            "task": table.cells(rows, "id"),
            "worker": table.cells(rows, "annotator"),
            "time": table.cells(rows, "updated_at").fill_null(table.cells(rows, "created_at")),
        }
    ).with_columns(skip=skip)
    own = {*_OWN.split(), *REVIEW[: 1 + reviews.is_not_null().any()]}  # else `reviews` is data
    return base, {c.name: c for c in rows if c.name.casefold() not in own}


def labels(cells: pl.Series, name: str) -> pl.Series:
    """Only a single choice is plain text. Anything else is the control's value as JSON."""
    keys = "|".join(["choices", "taxonomy", "rating", "number", "selected", *REGION])
    packed = cells.filter(cells.str.contains(rf'^\[?\{{(?s:.*)"(?:{keys})":')).unique().to_list()
    values = (parse_json(text, f"{name}, column {cells.name}", 0) for text in packed)
    found = [text_of(label_of(value[0] if isinstance(value, list) else value)) for value in values]
    return cells.replace(packed, found) if packed else cells


def require_whole_tasks(
    table: Table, columns: Questions, chosen: list[str], options: ReadOptions
) -> None:
    """A flat export drops the region or item that a choice is about, and lists several choices."""
    region = rf'^\[\{{(?s:.*)"(?:{"|".join(REGION)})":'
    drawn = {name: cells for name, cells in columns.items() if cells.str.contains(region).any()}
    for name in chosen:
        cells = columns[name]
        if name in drawn:
            raise regions_error(table, name)
        lists = cells.str.contains(r'(?s)^\[(?:".*",|\{.*\},) ?["{]').any()
        if lists and (drawn or not options.multi_select):
            raise table.error(
                f"{name!r} has several answers in one annotation, one for each region or item, and"
                " this export does not say which is which. For choices about items, export JSON."
            )
        for other, regions in drawn.items():
            answered = regions.filter(cells.is_not_null()).fill_null("")
            single = answered.str.contains(region) & ~answered.str.contains(r"\}, ?\{")
            if single.all() and not options.label:
                raise table.error(
                    f"{name!r} may be a choice about the region drawn in {other!r}, which is no"
                    f" label. If it is about the whole task, give --label {name}."
                )


def likely(base: pl.DataFrame, questions: Questions, options: ReadOptions) -> list[str]:
    """Answers differ within a task. With one annotator, they at least repeat and are not paths."""
    if options.label:
        return []
    rows = pl.DataFrame({**questions, "id": base["task"]})
    found = asked.varying(rows, "id", list(questions)) or [
        name
        for name, cells in questions.items()
        if name not in options.task and not tells_apart(base["task"], cells)
    ]
    return asked.plausible({name: questions[name] for name in found})


def tells_apart(ids: pl.Series, cells: pl.Series) -> bool:
    return cells.drop_nulls().n_unique() > 0.9 * ids.n_unique()
