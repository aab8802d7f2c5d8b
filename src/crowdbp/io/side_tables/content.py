"""Reads a classifier's predictions and the tasks' features, and lines them up with a question."""

import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crowdbp.data.content import Content, Rows
from crowdbp.data.question import Question
from crowdbp.data.scale import Scale
from crowdbp.errors import InputError
from crowdbp.io import names
from crowdbp.io.account import Account, counted, listed
from crowdbp.io.answers import task_key
from crowdbp.io.cleaning.classes import Classes, is_missing
from crowdbp.io.cleaning.gold import as_the_classes
from crowdbp.io.cleaning.ratings import numbers_of
from crowdbp.io.columns import as_text
from crowdbp.io.side_tables.lookups import id_columns, open_lookup, positions, written_ids
from crowdbp.io.table import decimals, trimmed
from crowdbp.options import FitOptions, ReadOptions
from crowdbp.runtime.arrays import Floats, Ints

ROUNDING = 0.005  # what a probability that was written with two decimals may be off by
SLACK = 0.02  # and the least by which a row's sum may miss 1
LARGEST = 1e30  # of a feature, so that it fits single precision
_MARK = re.compile(r"(?i)p(rob(a|ability)?)?[_ ]")


@dataclass(frozen=True)
class Sheet:
    """A row a task, as it was written."""

    name: str
    ids: pl.Series
    cells: pl.DataFrame

    @classmethod
    def read(cls, source: Any, what: str, options: ReadOptions) -> "Sheet":
        if isinstance(source, np.ndarray) and source.ndim == 2:
            raise InputError(f"The {what} must be a table with a column task, not a bare array.")
        with ExitStack() as stack:
            table = open_lookup(source, what, ReadOptions(task=options.task), stack)
            key, rows = id_columns(table, options, what), table.read()
        ids = written_ids(task_key(rows, key))
        cells = rows.drop(c for c in rows.columns if c in key or names.is_unnamed(c))
        if not cells.width or ids.null_count() == len(ids):
            raise table.error(f"it holds no {what}. Give it a row a task, and columns of numbers.")
        if ids.has_nulls():
            if any(trimmed(column).count() for column in cells.filter(ids.is_null())):
                raise table.error("a row has no task. Give it one, or remove it.")
            ids, cells = ids.drop_nulls(), cells.filter(ids.is_not_null())
        if ids.n_unique() < len(ids):
            first = cells.with_columns(ids.alias("\0")).select(pl.struct("*").is_first_distinct())
            ids, cells = ids.filter(first.to_series()), cells.filter(first.to_series())
            if len(twice := ids.filter(ids.is_duplicated())):
                raise table.error(
                    f"task {twice[0]!r} has rows that differ. Keep one for each task."
                )
        return cls(table.name, ids, cells)

    def numbers(self, columns: list[str]) -> Floats:
        """Tasks by columns. A cell may hold a list of numbers, as an embedding often does."""
        parts = []
        for name in columns:
            cells, width = self.cells[name], 1
            if (
                not cells.dtype.is_numeric()
                and (cells := trimmed(cells)).str.starts_with("[").any()
            ):
                lists = cells.str.extract_all(r"[^\[\],\s]+")
                sizes = lists.list.len().fill_null(0)
                if (odd := sizes != (width := max(sizes[0], 1))).any():
                    raise self.error(odd.arg_true()[0], f"has no list of {width} under {name!r}")
                cells = lists.explode()
            found = (
                (cells if cells.dtype.is_numeric() else _read(cells)).cast(pl.Float32).to_numpy()
            )
            if not (sound := np.abs(found) < LARGEST).all():
                cell = cells[bad := int(np.argmin(sound))]
                blank = cell is None or is_missing(str(cell))
                fault = "no value" if blank else f"{cell!r}, which is no finite number,"
                raise self.error(bad // width, f"has {fault} under {name!r}")
            parts.append(found.reshape(-1, width))
        return np.hstack(parts)

    def error(self, row: int, fault: str) -> InputError:
        return InputError(f"{self.name}: task {self.ids[row]!r} {fault}. Mend or remove its row.")

    def lined_up(self, values: Floats, question: Question, account: Account) -> Rows:
        tasks = question.tasks[:: question.width]
        place = positions(self.ids, tasks)
        lacking = question.graph.answers_per_task()[:: question.width] > 0
        answered = int(lacking.sum())
        lacking[place] = False
        if count := int(lacking.sum()):
            some = listed(as_text(tasks).filter(lacking), 3)
            if count == answered:
                raise InputError(
                    f"{self.name} has no task of the answers. It names {listed(self.ids, 3)}, and"
                    f" they name {some}. Use the same ids in both."
                )
            account.note(f"{self.name} has no row for {counted(count, 'task')}: {some}.")
        order = self.ids.arg_sort().to_numpy()
        return Rows(place[order], values[order])


@dataclass(frozen=True)
class ContentReader:
    """The sheets are read before the answers, since their tasks are to be labelled too."""

    predictions: Sheet | None
    features: Sheet | None
    text: tuple[str, ...]

    @classmethod
    def of(cls, options: FitOptions) -> "ContentReader":
        predictions, features = (
            None if source is None else Sheet.read(source, what, options)
            for what, source in (
                ("predictions", options.predictions),
                ("features", options.features),
            )
        )
        return cls(predictions, features, tuple(options.text))

    @property
    def ids(self) -> list[pl.Series]:
        return [sheet.ids for sheet in (self.predictions, self.features) if sheet]

    def finish(self, question: Question) -> Question:
        """The question with its content, if it has any."""
        if not (self.ids or self.text):
            return question
        account, predictions, features = Account(notices=list(question.notices)), None, None
        if sheet := self.predictions:
            values = _scores(sheet, question.scale) if question.scale else _chances(sheet, question)
            predictions = sheet.lined_up(values, question, account)
        if sheet := self.features:
            features = sheet.lined_up(_features(sheet, account), question, account)
        text = _text(question, self.text, account) if self.text else None
        content = Content(predictions, features, text)
        return replace(question, content=content, notices=account.notices)


def _read(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        return numbers
    text = cells.str.normalize("NFKC").str.to_lowercase().replace({"true": "1", "false": "0"})
    return decimals(text.str.replace_all("\u2212", "-").str.replace(r"\s*%$", "e-2"))


def _features(sheet: Sheet, account: Account) -> Floats:
    """A column of words alone is a note. One with any number in it must be all numbers."""
    written = [trimmed(column).drop_nulls() for column in sheet.cells if column.dtype == pl.String]
    notes = [
        c.name for c in written if len(c) and not c[0].startswith("[") and not _read(c).count()
    ]
    if 0 < len(notes) < sheet.cells.width:
        account.note(f"{sheet.name}: left out the columns that hold no numbers, {listed(notes)}.")
        return sheet.numbers([c for c in sheet.cells.columns if c not in notes])
    return sheet.numbers(sheet.cells.columns)


def _named(sheet: Sheet) -> dict[str, str]:
    """What each column of probabilities is of. Beside any p_<class>, other columns are notes."""
    marked = {c: c[mark.end() :] for c in sheet.cells.columns if (mark := _MARK.match(c))}
    return marked or {c: c for c in sheet.cells.columns}


def _chances(sheet: Sheet, question: Question) -> Floats:
    """A column for each class, or option, in the question's order."""
    ticks, named = question.options is not None, _named(sheet)
    classes = Classes(
        as_text(question.classes if question.options is None else question.options).to_list()
    )
    if (classes.find(sheet.cells.columns) >= 0).sum() == len(classes.names):
        named = named if len(named) > len(classes.names) else {c: c for c in sheet.cells.columns}
    code = classes.find(as_the_classes(list(named.values()), classes, sheet.name))
    columns = [column for column, known in zip(named, code >= 0, strict=True) if known]
    strange = [column for column in named if column not in columns]
    code, k = code[code >= 0], len(classes.names)
    one_of_two = k == 2 and len(named) == len(columns) == 1 and not ticks
    mismatch = InputError(
        f"{sheet.name} has the columns {listed(named)}, but the classes are"
        f" {listed(classes.names)}. Give each class one column, called p_<class> or <class>."
        + " If no answer names one of the classes, name them all with --classes."
        * bool(strange)
    )
    if sorted(code) != list(range(k)) and not one_of_two:
        raise mismatch
    p = sheet.numbers(columns)
    if one_of_two:
        p, code = np.c_[p, 1 - p], np.r_[code, 1 - code]
    if strange and not ticks and np.mean(p.sum(1)) < 1 - ROUNDING:  # the rest is of other classes
        raise mismatch
    return _probabilities(sheet, p, whole=not ticks)[:, np.argsort(code)]


def _scores(sheet: Sheet, scale: Scale) -> Floats:
    """One column: the mean level by the probabilities, or else the score that is predicted."""
    named = _named(sheet)
    levels = numbers_of(pl.Series(list(named.values())), scale)
    if (held := scale.holds(levels)).sum() > 1:
        p = sheet.numbers([column for column, own in zip(named, held, strict=True) if own])
        return (_probabilities(sheet, p, whole=True) @ levels[held])[:, None]
    score = [c for c in sheet.cells.columns if c.lower() == "score"] or sheet.cells.columns
    if len(score) > 1:
        raise InputError(
            f"{sheet.name} has the columns {listed(score)}, but the scale is {scale}. Give each"
            " level a column p_<level>, or give one column called score."
        )
    return sheet.numbers(score)[:, :1]


def _probabilities(sheet: Sheet, p: Floats, *, whole: bool) -> Floats:
    """`whole` says that each row must add up to 1."""
    if (outside := (p < -1e-6) | (p > 1 + 1e-6)).any():
        row = int(outside.any(1).argmax())
        raise sheet.error(row, f"has {p[outside][0]:g}, but a probability is from 0 to 1")
    sums = p.sum(1, keepdims=True) if whole else np.ones((len(p), 1), np.float32)
    if (off := np.abs(sums - 1) > np.clip(ROUNDING * p.shape[1], SLACK, 0.2)).any():
        row = int(off.argmax())
        raise sheet.error(row, f"has probabilities that add up to {sums[row, 0]:.3g}, not 1")
    scaled: Floats = p.clip(0, 1) / sums
    return scaled


def _text(question: Question, columns: tuple[str, ...], account: Account) -> tuple[Ints, pl.Series]:
    table, n = question.task_table, question.n_tasks
    parts = [trimmed(column[:n]) for column in table.select(columns)]
    text = trimmed(pl.select(pl.concat_str(parts, separator="\n", ignore_nulls=True)).to_series())
    answered = question.graph.answers_per_task()[:: question.width] > 0
    if (blank := answered & text.is_null().to_numpy()).sum() == answered.sum():
        raise InputError(f"No task of the answers has any text under {listed(columns)}.")
    if blank.any():
        some = listed(table.ids[:n].filter(blank), 3)
        account.note(f"There is no text for {counted(int(blank.sum()), 'task')}: {some}.")
    order = table.ids[:n].arg_sort()
    order = order.filter(text.gather(order).is_not_null())
    return order.to_numpy().astype(np.int64), text.gather(order)
