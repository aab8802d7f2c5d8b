"""Reads the tasks' other columns, from --task-table or from beside the answers."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.data.task_table import TaskTable
from crowdbp.errors import InputError
from crowdbp.io import names
from crowdbp.io.account import Account, counted, listed
from crowdbp.io.answers import Answers, task_key
from crowdbp.io.columns import Series, as_text, extended, to_polars
from crowdbp.io.side_tables.lookups import id_columns, open_lookup, positions
from crowdbp.io.sources.paths import with_dotted_columns
from crowdbp.io.table import Table, trimmed
from crowdbp.io.writing.formulas import unguarded
from crowdbp.options import ReadOptions

_ID = "\0"  # no column is called so


@dataclass
class TaskReader:
    """Is shown each file of answers while it is open, and then makes the question's table."""

    source: Any = None  # of --task-table
    wanted: Sequence[str] = ()  # the columns that any option names
    keep: Sequence[str] = ()
    text: Sequence[str] = ()  # the columns whose tasks are labelled even without answers
    described: Sequence[pl.Series] = ()  # the ids of other such tasks
    key: dict[str, pl.DataType] = field(default_factory=dict)
    _listed: pl.DataFrame | None = None  # the rows of the source
    _name: str = ""  # of the source
    _beside: list[pl.DataFrame] = field(default_factory=list)
    _lacking: str = ""  # what to say of a wanted column that is found nowhere

    def add(self, answers: Answers, account: Account) -> None:
        self.key = self.key or _key_of(answers)
        if self.source is not None and self._listed is None:
            self._listed = self._read_source(answers.task or ())
        if not (rest := [c for c in self.wanted if self._listed is None or c not in self._listed]):
            return
        task = answers.task or ()
        table = answers.table and with_dotted_columns(answers.table, task)
        if table is None or answers.task is None or not table.has(*task):
            self._lacking += f" In the layout {answers.format}, a row is not one task."
            return
        self._lacking += f" {table.name}: {table.choices()}" * (not self._beside)
        skipped = account.skipped.copy()  # rows that are skipped again are counted already
        self._beside.append(_rows(table, task, _find(table, rest)))
        account.skipped = skipped

    def and_described(self, tasks: pl.Series) -> pl.Series:
        """The tasks of the answers, and then those that have only content."""
        tables = [rows for rows in (self._listed, *self._beside) if rows is not None]
        texts = ((rows[_ID], rows[c]) for rows in tables for c in self.text if c in rows)
        ids = [*self.described, *(own.filter(trimmed(text).is_not_null()) for own, text in texts)]
        if not ids:
            return tasks
        others = pl.concat(ids).unique(maintain_order=True)
        others = others.filter(positions(others, tasks) < 0)
        if tasks.dtype == pl.String:  # a row of an export may hold several tasks, such as 12|0
            others = others.filter(~others.is_in(tasks.str.replace(r"\|[^|]*$", "").implode()))
        return to_polars(extended(nw.from_native(tasks, series_only=True), others))

    def finish(self, tasks: Series, name: str, account: Account) -> TaskTable:
        """For these distinct tasks, of the answers that messages call `name`."""
        if self.source is None and not self.wanted:
            return TaskTable(key=self.key)
        ids = as_text(tasks)
        columns: dict[str, pl.Series] = {}
        if self._listed is not None:
            rows = _one_row_each(self._listed, self._name)
            place = positions(rows[_ID], tasks)
            self._require_overlap(rows[_ID], place >= 0, ids, account)
            ids = pl.concat([ids, rows[_ID].filter(place < 0)])
            place[place < 0] = np.arange(len(tasks), len(ids))
            row = np.full(len(ids), -1)
            row[place] = np.arange(len(place))
            columns |= rows_at(rows.drop(_ID), row).to_dict()
        if self._beside:
            rows = _one_row_each(pl.concat(self._beside, how="diagonal_relaxed"), name)
            row = positions(ids, rows[_ID])
            if (row < 0).any():  # a row of an export may hold several tasks, such as 12|0 and 12|1
                whole = positions(ids.str.replace(r"\|[^|]*$", ""), rows[_ID])
                row = np.where(row < 0, whole, row)
            columns |= rows_at(rows.drop(_ID), row).to_dict()
        if missing := [column for column in self.wanted if column not in columns]:
            raise InputError(
                f"The tasks have no column {missing[0]!r}.{self._lacking} Name one of those"
                " columns, or give a file that has it to --task-table."
            )
        keep = tuple(dict.fromkeys(self.keep if self.wanted else columns))
        return TaskTable(ids, pl.DataFrame(columns), keep, self.key)

    def _read_source(self, task: Sequence[str]) -> pl.DataFrame:
        options = ReadOptions(task=task)
        with ExitStack() as stack:
            table = with_dotted_columns(open_lookup(self.source, "task", options, stack), task)
            key = id_columns(table, options, "task")
            others = [c for c in table.columns if c not in key and not names.is_unnamed(c)]
            self._name, self._lacking = table.name, f" {table.name}: {table.choices()}"
            rows = _rows(table, key, _find(table, self.wanted or others))
        return rows.with_columns(unguarded(rows[_ID]).alias(_ID))

    def _require_overlap(
        self, own: pl.Series, found: Any, ids: pl.Series, account: Account
    ) -> None:
        if not found.any():
            raise InputError(
                f"{self._name} has no task of the answers. It names {listed(own, 3) or 'none'},"
                f" and they name {listed(ids, 3)}. Use the same ids in both."
            )
        if (count := len(ids) - int(found.sum())) > 0:
            account.note(f"{self._name} has no row for {counted(count, 'task')} of the answers.")


def _key_of(answers: Answers) -> dict[str, pl.DataType]:
    """The parts of a composite id. A caller's whole numbers are to stay numbers."""
    task, own = answers.task or (), answers.table.native if answers.table else {}
    whole = [part for part in task if part in own and own[part].dtype.is_integer()]
    return {part: pl.Int64() if part in whole else pl.String() for part in task if len(task) > 1}


def rows_at(rows: pl.DataFrame, places: Any) -> pl.DataFrame:
    """The rows at these places, with nulls for a place of -1."""
    index = pl.Series(places).cast(pl.UInt32, strict=False)
    return pl.DataFrame([column.gather(index) for column in rows])


def _find(table: Table, wanted: Sequence[str]) -> dict[str, str]:
    """The table's column for each name that it has. `text` also finds `Input.text`."""
    found = {}
    for name in wanted:
        ends = [
            c for c in table.columns if c.lower().endswith((f".{name.lower()}", f":{name.lower()}"))
        ]
        if len(ends) > 1 and not table.has(name):
            raise table.error(f"the column {name!r} could be {listed(ends)}. Name one in full.")
        if column := name if name in table.columns else table.get(name, *ends):
            found[name] = column
    return found


def _rows(table: Table, task: Sequence[str], columns: dict[str, str]) -> pl.DataFrame:
    """The distinct rows of the task's id and these columns. Without `task`, rows are numbered."""
    task = [table.need(column, "the task") for column in task]
    parts, first = [pl.DataFrame(schema={_ID: pl.String})], 0
    for rows in (
        table.batches(list(dict.fromkeys([*task, *columns.values()]))) if columns or task else ()
    ):
        ids = task_key(rows, task) if task else pl.int_range(first, first + len(rows), eager=True)
        cells = {name: _plain(rows[column]) for name, column in columns.items()}
        parts.append(pl.DataFrame({_ID: trimmed(ids), **cells}).unique(maintain_order=True))
        first += len(rows)
    return pl.concat(parts, how="diagonal_relaxed").drop_nulls(_ID)


def _plain(cells: pl.Series) -> pl.Series:
    """Every format of output can hold numbers, truth values, times and text."""
    simple = cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime)
    return cells if simple else trimmed(cells)


def _one_row_each(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """A value that only some of a task's rows give, as under a merged cell, is still its own."""
    ids = rows[_ID].unique(maintain_order=True)
    if len(ids) == len(rows):
        return rows
    columns = {_ID: ids}
    for column in rows.drop(_ID):
        filled = pl.DataFrame({"id": rows[_ID], "text": as_text(column), "value": column})
        filled = filled.drop_nulls("text").unique(["id", "text"], keep="first", maintain_order=True)
        if len(twice := filled.filter(pl.col("id").is_duplicated())):
            task = twice["id"][0]
            raise InputError(
                f"{name}: the column {column.name!r} differs within the task {task!r}"
                f" ({listed(twice.filter(id=task)['text'], 3)}), so it does not describe tasks."
                " Leave it out, or if it tells tasks apart, add it to --task."
            )
        columns[column.name] = rows_at(filled[["value"]], positions(ids, filled["id"]))["value"]
    return pl.DataFrame(columns)
