"""The long table that every layout is turned into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from crowdbp.io.columns import Series, as_text
from crowdbp.io.table import Table


@dataclass(frozen=True)
class Answers:
    """Batches with `task`, `worker` and `label`, and perhaps `time`, `gold` and `beside`.

    A row is an answer, and `beside` is a struct of other columns that may tell repeats apart.
    Cells are as the source has them: untrimmed, perhaps blank. A list of ticks is JSON text.
    """

    batches: Iterable[pl.DataFrame]
    format: str
    about: str  # where the tasks, workers and labels were found
    question: str | None = None  # which of an export's questions was read
    numbered: bool = False  # tasks are row numbers, which mean nothing across files
    file_is_worker: bool = False  # wherever `worker` is null
    all_tasks: pl.Series | None = None  # tasks that keep their place even without an answer
    native: dict[str, Series] = field(default_factory=dict)  # the caller's columns, row for row
    # The table's columns that name each row's task. None of them, if its number does.
    task: Sequence[str] | None = None  # None where a row is not about one task
    table: Table | None = None  # what it was read from, while that is open


def task_key(rows: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """One id from several columns: `a|b`, with a backslash before any bar or backslash in them."""
    if len(columns) == 1:
        return rows[columns[0]]
    parts = pl.DataFrame({str(i): as_text(rows[name]) for i, name in enumerate(columns)})
    parts = parts.select(pl.all().fill_null("").str.strip_chars())
    escaped = pl.all().str.replace_many(["\\", "|"], ["\\\\", "\\|"])
    key = pl.when(pl.any_horizontal(pl.all() != "")).then(pl.concat_str(escaped, separator="|"))
    return parts.select(key).to_series()


def key_parts(ids: pl.Series, count: int) -> list[pl.Series]:
    """The text of the columns that `task_key` made these ids from."""
    parts = ids.str.extract_groups("(?s)^" + r"\|".join([r"((?:[^\\|]|\\.)*)"] * count))
    return [
        part.str.replace_all(r"\\(.)", "$1").replace("", None) for part in parts.struct.unnest()
    ]


def answer_rows(
    rows: pl.DataFrame, task: Sequence[str], **columns: str | pl.Series | None
) -> pl.DataFrame:
    """A batch of answers. Each keyword gives a column of `rows`, or the values themselves."""
    chosen = {"task": task_key(rows, task)}
    for role, column in columns.items():
        if column is not None:
            chosen[role] = rows[column] if isinstance(column, str) else column
    return pl.DataFrame(chosen)


def about(task: Sequence[str], worker: str | None, label: str) -> str:
    return f"task: {' + '.join(task)}; worker: {worker or 'the file'}; label: {label}"
