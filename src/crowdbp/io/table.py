"""A table of cells, wherever it came from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import polars as pl

from crowdbp.errors import InputError
from crowdbp.io import names
from crowdbp.io.account import listed
from crowdbp.io.columns import Series, as_text

BATCH_ROWS = 1 << 20  # few enough to stay lean and to notice Ctrl-C
SAMPLE_ROWS = 200
BYTES_A_ROW = 24  # the least that encoding a long table and grouping it take


@dataclass(frozen=True)
class Table:
    """Named columns, read a batch at a time. Cells keep their type where the source has types."""

    name: str  # for messages
    columns: list[str]
    batches: Callable[[Sequence[str] | None], Iterator[pl.DataFrame]]  # of these columns, or all
    sample: Callable[[], pl.DataFrame]  # the first rows, before any is skipped
    has_header: bool = True  # if not, the columns are called 1, 2, 3...
    is_array: bool = False
    open_ended: bool = False  # later rows may have other columns, and any may be asked for
    records: list[dict[str, Any]] | None = None  # of a JSON file, to save parsing cells again
    native: dict[str, Series] = field(default_factory=dict)  # a caller's own columns

    def read(self, columns: Sequence[str | None] | None = None) -> pl.DataFrame:
        """Whole columns. A None among them is passed over."""
        wanted = None if columns is None else [name for name in dict.fromkeys(columns) if name]
        batches = list(self.batches(wanted))
        if not batches:
            return pl.DataFrame(schema=dict.fromkeys(wanted or self.columns, pl.String))
        return pl.concat(batches, how="diagonal")

    def text(self, columns: Sequence[str | None] | None = None) -> pl.DataFrame:
        """Whole columns as trimmed text, with null for a blank."""
        return pl.DataFrame([trimmed(column) for column in self.read(columns)])

    def cells(self, rows: pl.DataFrame, name: str) -> pl.Series:
        """A column of `rows`, or blanks if the table has none of that name."""
        column = self.get(name)
        return rows[column] if column else blanks(len(rows), name)

    def error(self, message: str) -> InputError:
        return InputError(f"{self.name}: {message}")

    def undecided(self, cause: str, ways: Mapping[str, str]) -> InputError:
        """For data that fits several readings: the options for each, and when they are right."""
        choices = ", or ".join(f"{option} if {case}" for option, case in ways.items())
        return self.error(f"{cause}. Give {choices}.")

    def get(self, *wanted: str) -> str | None:
        """The first of these columns that is there, in any letter case."""
        for name in wanted:
            found = self._like(name)
            if len(found) > 1:
                raise self.error(f"{len(found)} columns are called {name!r}. Rename all but one.")
            if found:
                return found[0]
        return None

    def has(self, *wanted: str) -> bool:
        """Whether all these columns are there."""
        return all(self._like(name) for name in wanted)

    def need(self, name: str, purpose: str) -> str:
        if column := self.get(name):
            return column
        raise self.error(f"there is no column {name!r} for {purpose}. {self.choices()}")

    def after(self, prefix: str) -> dict[str, str]:
        """The columns whose names start so, by the rest of their names."""
        start = prefix.casefold()
        return {c[len(prefix) :]: c for c in self.columns if c.casefold().startswith(start)}

    def choices(self) -> str:
        if not self.has_header:
            return f"It seems to have no header, so its columns are 1 to {len(self.columns)}."
        return f"Its columns are {listed(self.columns, 30)}."

    def _like(self, name: str) -> list[str]:
        """The columns of exactly this name, or else those of its letters and digits."""
        found = self._by_letters.get(names.plain(name), [])
        exact = [column for column in found if names.original(column) == name]
        if "*" in name or not names.plain(name):
            return exact
        # A leading underscore marks a platform's own field, so `_id` is not `id`.
        return exact or [column for column in found if (column[:1] == "_") == (name[:1] == "_")]

    @cached_property
    def _by_letters(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for column in self.columns:
            found.setdefault(names.plain(column), []).append(column)
        return found


def trimmed(column: pl.Series) -> pl.Series:
    return as_text(column).str.strip_chars().replace("", None)


def blanks(length: int, name: str = "") -> pl.Series:
    return pl.Series(name, dtype=pl.String).extend_constant(None, length)


def decimals(text: pl.Series) -> pl.Series:
    """Numbers with a decimal point or comma, and null for any other text."""
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def plain_ids(ids: pl.Series) -> pl.Series:
    """Trimmed, and with full-width digits as plain ones where the rest of the id is ASCII."""
    ids = ids.str.strip_chars()
    if ids.str.len_bytes().equals(ids.str.len_chars()):
        return ids
    plain = ids.str.replace_many({chr(0xFF10 + digit): str(digit) for digit in range(10)})
    return plain.zip_with(plain.str.len_bytes() == plain.str.len_chars(), ids)


def matching(choices: Sequence[str], wanted: str) -> list[str]:
    """The choices that `wanted` names: one name, or names and patterns parted by commas."""
    if wanted in choices:
        return [wanted]
    found: list[str] = []
    for pattern in wanted.casefold().split(","):
        hits = [c for c in choices if c.casefold() == pattern.strip()]
        hits = hits or [c for c in choices if fnmatchcase(c.casefold(), pattern.strip())]
        if not hits:
            return []
        found += hits
    return list(dict.fromkeys(found))
