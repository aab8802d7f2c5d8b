"""Tasks by workers without ids, as MACE reads them, and Snorkel's, in which -1 is silence."""

import re
from collections import Counter

import numpy as np
import polars as pl

from crowdbp.io import names
from crowdbp.io.account import Account
from crowdbp.io.answers import Answers, task_key
from crowdbp.io.cleaning.classes import class_key
from crowdbp.io.columns import as_text
from crowdbp.io.layouts.sheets import label_uses, melt, sharing_labels
from crowdbp.io.table import Table, trimmed
from crowdbp.options import ReadOptions

SILENCE = -1
_MINUS_ONE = re.compile(r"-1(\.0*)?(e\+?0+)?|\(1\)|1-")  # as NumPy and accountants write it


def recognises(table: Table, options: ReadOptions) -> bool:
    """Not if a column has many values of its own, as ids in a long table without a header do."""
    if table.has_header or options.task or options.worker or options.label:
        return False
    columns = [trimmed(column).drop_nulls().to_list() for column in table.sample()]
    spread = Counter(label for cells in columns for label in set(cells))
    own = [[label for label in cells if spread[label] == 1] for cells in columns]
    mostly = [2 * len(alone) > len(cells) for alone, cells in zip(own, columns, strict=True)]
    if any(most and len(set(alone)) > 3 for most, alone in zip(mostly, own, strict=True)):
        return table.is_array and len(columns) != 3
    return table.is_array or 2 * sum(mostly) < len(columns)


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    if options.worker or options.label or options.worker_from_file:
        raise table.error("every column of a matrix is a worker, so give no --worker or --label.")
    rows = table.read()
    task = [table.need(column, "--task") for column in options.task]
    if table.has_header and not task and rows.width:
        first = rows.columns[0]
        task = [first] if names.is_unnamed(first) or names.role_of(first) == "task" else []
    cells = rows[[column for column in rows.columns if column not in task]]
    if not table.has_header:  # blank lines after the last answer are not tasks
        last = cells.select(
            pl.any_horizontal(pl.all().cast(pl.String) != "").arg_true().max()
        ).item()
        cells = cells if table.is_array else cells[: (last or 0) + 1]
    texts = (text for column in cells.select(pl.col(pl.String)) for text in column.unique())
    spelled = {text: "-1" for text in texts if text and _MINUS_ONE.fullmatch(class_key(text))}
    cells = cells.with_columns(pl.col(pl.String).replace(spelled)) if spelled else cells
    if not (options.format or table.is_array):
        _require_only_workers(table, cells)
        _require_only_tasks(table, cells)
    kind = options.format or ("matrix" if _rates_silence(cells, options) else _kind(table, cells))
    if kind == "snorkel" and pl.String in cells.dtypes:
        cells = _as_numbers(cells)
    ids = task_key(rows, task) if task else pl.Series(np.arange(cells.height))
    named = table.has_header and cells.columns != [str(j) for j in range(cells.width)]
    workers = pl.Series(cells.columns if named else np.arange(cells.width))
    where = "a row a task, a column a worker" + "; -1 is no answer" * (kind == "snorkel")
    batches = melt(cells, ids, workers, SILENCE if kind == "snorkel" else None)
    return Answers(batches, kind, where, numbered=not task, all_tasks=ids, task=task)


def _require_only_workers(table: Table, cells: pl.DataFrame) -> None:
    """With no header, only their values show that a column of remarks is not a worker's."""
    uses = label_uses(cells.head(1000))
    alone = [column for column in uses if column not in sharing_labels(uses)]
    if len(cells) > 4 and 0 < 2 * len(alone) < len(uses):
        ways = {"--format matrix": "it is a worker's", "the file without it": "it is not"}
        raise table.undecided(f"column {alone[0]} shares few labels with the others", ways)


def _require_only_tasks(table: Table, cells: pl.DataFrame) -> None:
    """A remark or a total at either end opens with a word of its own, and has no usual label."""
    text = pl.DataFrame([trimmed(column) for column in cells])
    text = text.filter(pl.any_horizontal(pl.all().is_not_null()))
    for rows in (text.head(1000), text.tail(1000).reverse()) if len(text) > 4 else ():
        first, *others = (class_key(cell) for cell in rows.row(0) if cell)
        usual = set(map(class_key, rows[1:].unpivot()["value"].drop_nulls().unique()))
        alone = first not in others and usual.isdisjoint([first, *others])
        if alone and 2 * len(usual) < len(rows) and any(map(str.isalpha, first)):
            word = next(filter(None, rows.row(0)))
            ways = {"--format matrix": "it is a task's", "the file without it": "it is not"}
            raise table.undecided(f"the row of {word[:60]!r} shares no label with the others", ways)


def _as_numbers(cells: pl.DataFrame) -> pl.DataFrame:
    """NumPy's savetxt writes -1 as -1.000000000000000000e+00."""
    text = pl.DataFrame([trimmed(column) for column in cells])
    numbers = text.select(pl.all().str.replace("\u2212", "-")).cast(pl.Float64, strict=False)
    return numbers if numbers.null_count().equals(text.null_count()) else text


def _rates_silence(cells: pl.DataFrame, options: ReadOptions) -> bool:
    """Whether -1 is a rating: the scale reaches it or, having no range, has other negatives."""
    if options.scale is None or options.scale.bounded:
        return bool(options.scale and options.scale.low <= SILENCE)
    numbers = cells.cast(pl.Float64, strict=False).to_numpy()
    return bool(((numbers < 0) & (numbers != SILENCE)).any())


def _kind(table: Table, cells: pl.DataFrame) -> str:
    """Whether -1 is silence or a class."""
    if table.is_array:
        return "snorkel"
    rows = cells.filter(pl.any_horizontal(pl.all().cast(pl.String).str.strip_chars() != ""))
    labels = [{class_key(text or "") for text in as_text(column.unique())} for column in rows]
    labels = [used for used in labels if used != {""}]
    every = set().union(*labels)
    classes = every - {"-1", ""}
    if "-1" not in every or ("" in every and "0" not in classes):
        return "matrix"
    # Snorkel's classes are 0, 1, 2..., it leaves no cell blank, and most rules name one class only.
    numbered = "0" in classes and "" not in every and all(map(str.isdigit, classes))
    one_sided = sum(len(used - {"-1"}) <= 1 for used in labels)
    if numbered and (len(classes) > 2 or 2 * one_sided > len(labels)):
        return "snorkel"
    raise table.error(
        "-1 could be a class or no answer. Give --format snorkel if it is no answer, or --format"
        " matrix if it is a class."
    )
