"""Ids and classes given back in the library and types in which they came."""

from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import polars as pl

from crowdbp.io import columns
from crowdbp.io.answers import Answers
from crowdbp.io.cleaning.classes import Classes
from crowdbp.io.cleaning.encode import Coded
from crowdbp.io.columns import Series
from crowdbp.runtime.arrays import Ints


@dataclass(frozen=True)
class OwnTypes:
    model: Series  # any column of the caller's library
    native: dict[str, Series]
    as_text: bool

    @classmethod
    def of(cls, source: Any, answers: Answers, *, as_text: bool) -> "OwnTypes":
        if answers.native:
            return cls(next(iter(answers.native.values())), answers.native, as_text)
        if nw.dependencies.is_pandas_dataframe(source):
            source = source.iloc[:0, :1]  # Narwhals refuses columns that share a name
        frame = nw.from_native(source, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            frame = nw.from_native(pl.DataFrame({"": []}))
        return cls(frame[:, 0], {}, as_text)

    def new(self, role: str, values: pl.Series | list[Any]) -> Series:
        return columns.like(self.model, role, values)

    def ids(self, role: str, coded: Coded) -> Series:
        if role not in self.native:
            return self.new(role, columns.as_text(coded.values) if self.as_text else coded.values)
        if len(coded.values) > (n := len(coded.first_rows)):  # the rest stand in no row
            answered = self.ids(role, replace(coded, values=coded.values[:n]))
            return columns.extended(answered, columns.as_text(coded.values[n:]))
        ids = self._rows(role, coded.first_rows)
        if not coded.trimmed or columns.as_text(ids).equals(coded.values):
            return ids
        return self.new(role, [v.strip() if isinstance(v, str) else v for v in ids.to_list()])

    def classes(self, names: list[str], spellings: Coded) -> Series:
        """A class that the answers never spell so takes their type if it can."""
        if self.as_text:
            return self.new("label", pl.Series(names, dtype=pl.String))
        written = columns.as_text(spellings.values)
        place = {text: i for i, text in enumerate(written)}
        if "label" in self.native and all(name in place for name in names):
            return self._rows("label", spellings.first_rows[[place[name] for name in names]])
        if spellings.values.dtype == pl.Boolean:
            truth = Classes(["false", "true"]).find(names).clip(-1)
            if (truth >= 0).all():
                return self.new("label", pl.Series(truth == 1))
        elif spellings.values.dtype.is_numeric():
            numbers = (
                pl.Series(names).str.strip_suffix(".0").cast(spellings.values.dtype, strict=False)
            )
            if not numbers.null_count() and numbers.is_unique().all():
                return self.new("label", numbers)
        return self.new("label", pl.Series(names, dtype=pl.String))

    def _rows(self, role: str, rows: Ints) -> Series:
        return columns.take(self.native[role], rows, role)
