"""Fields inside cells that hold lists and mappings, known by dotted paths."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np
import polars as pl

from crowdbp.errors import InputError
from crowdbp.io import names
from crowdbp.io.columns import text_of, texts
from crowdbp.io.sources.json_text import parse_json
from crowdbp.io.table import Table, trimmed
from crowdbp.runtime.arrays import Ints

_LONGEST = 8  # steps of a path
_MOST_KEYS = 200  # of a record; an object with more is a mapping or nothing
_LOOKED_AT = 2000  # values that show a field's shape
_PYTHON = re.compile(
    r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|, dtype=[\w<']+|[\w.]+(?=\()|([-+.\w]+)|([\]})])"""
)
_WORDS = {"nan": "None", "None": "None", "True": "True", "False": "False"}
_ANOTHER = re.compile(r"""\s+['"\w\[{.+-]""")


class Each(Enum):
    """The steps that lead from one value to several."""

    ITEM = "item"  # of a list
    VALUE = "value"  # of a mapping
    KEY = "key"


Step = str | Each


@dataclass(frozen=True)
class Field:
    steps: tuple[Step, ...]  # a column, then the way into its cells

    @property
    def name(self) -> str:
        keys = [step for step in self.steps if isinstance(step, str)]
        return ".".join(keys + ["key"] * self.is_key * (1 + self.steps.count(Each.VALUE)))

    @property
    def column(self) -> str:
        return str(self.steps[0])

    @property
    def depth(self) -> int:
        """How many lists or mappings it lies in."""
        return sum(isinstance(step, Each) for step in self.steps)

    @property
    def is_key(self) -> bool:
        return self.steps[-1] is Each.KEY

    def follow(self, values: list[Any]) -> tuple[pl.Series, list[Ints]]:
        """From its column's values: its own, and the sizes of what was opened at each depth."""
        sizes: list[Ints] = []
        for step in self.steps[1:]:
            if isinstance(step, str):
                values = [value.get(step) if isinstance(value, dict) else None for value in values]
            else:
                parts = [_opened(value, step) for value in values]
                sizes.append(np.fromiter(map(len, parts), np.int64, len(parts)))
                values = [item for part in parts for item in part]
        return texts(values).alias(self.name), sizes


def holds_more(cells: pl.Series) -> bool:
    """Whether most cells are lists or mappings. Under a name such as `labels`, `a,b` is a list."""
    if cells.dtype.is_numeric():
        return False
    filled = trimmed(cells).drop_nulls()
    marks = r"(?s)^[\[{].*[\]}]$" + "|[,;|]" * _is_plural(cells.name)
    return 2 * filled.str.contains(marks).sum() > len(filled)


def parsed(cells: pl.Series) -> list[Any]:
    """The values of cells that hold JSON, or what Python and NumPy print."""
    split = _is_plural(cells.name)
    return [text and _value(text, cells.name, split) for text in trimmed(cells)]


def fields(values: Sequence[Any], steps: tuple[Step, ...]) -> Iterator[Field]:
    """Every field in these values. An object that may be a mapping gives the fields of both."""
    values = [value for value in values if value is not None][:_LOOKED_AT]
    objects = [value for value in values if isinstance(value, dict)]
    items = [item for value in values if isinstance(value, list) for item in value]
    if len(steps) > _LONGEST or not values:
        return
    if 2 * len(objects) >= len(values):
        if _is_mapping(objects, in_list=steps[-1] is Each.ITEM):
            yield Field((*steps, Each.KEY))
            yield from fields([v for one in objects for v in one.values()], (*steps, Each.VALUE))
        keys = dict.fromkeys(key for one in objects for key in one)
        for key in keys if len(keys) <= _MOST_KEYS else ():
            yield from fields([one.get(key) for one in objects], (*steps, str(key)))
    elif any(isinstance(item, dict) for item in items):
        yield from fields(items, (*steps, Each.ITEM))
    else:
        yield Field(steps)  # a list here is one answer's ticks
        if items and (not Field(steps).depth or _is_plural(str(steps[-1]))):
            yield Field((*steps, Each.ITEM))


def with_dotted_columns(table: Table, keep: Sequence[str | None] = ()) -> Table:
    """Each column of records, but for those to keep, gives way to a column for each field."""
    inner: dict[str, Field] = {}
    for cells in table.sample():
        if cells.name not in keep and holds_more(cells):
            found = fields(parsed(cells), (cells.name,))
            inner |= {f.name: f for f in found if not f.depth and f.name not in table.columns}
    opened = {field.column for field in inner.values()}
    columns = [column for column in table.columns if column not in opened] + list(inner)

    def spread(rows: pl.DataFrame, wanted: Sequence[str]) -> pl.DataFrame:
        values = {c: parsed(rows[c]) for c in opened if c in rows}
        cells = {c: inner[c].follow(values[inner[c].column])[0] for c in wanted if c in inner}
        return pl.DataFrame({c: cells[c] if c in inner else rows[c] for c in wanted})

    def batches(wanted: Sequence[str] | None) -> Iterator[pl.DataFrame]:
        outer = dict.fromkeys(inner[c].column if c in inner else c for c in wanted or columns)
        return (spread(rows, wanted or columns) for rows in table.batches(list(outer)))

    if not inner:
        return table
    sample = spread(table.sample(), columns)
    return replace(table, columns=columns, batches=batches, sample=lambda: sample, records=None)


def _opened(value: Any, step: Each) -> Sequence[Any]:
    if isinstance(value, dict):
        return [value] if step is Each.ITEM else list(value if step is Each.KEY else value.values())
    if value is None or step is not Each.ITEM:
        return ()
    return value if isinstance(value, list) else [value]


def _is_mapping(objects: list[dict[Any, Any]], *, in_list: bool) -> bool:
    """A mapping has values of one kind under keys that are data, where a record names its parts."""
    held: dict[Any, set[str | None]] = {}
    for one in objects:
        for key, value in one.items():
            parts = value if isinstance(value, dict | list) else [value]
            held.setdefault(key, set()).update(text_of(part) for part in parts if part is not None)
    if len(held) < 2 or (in_list and any(len(one) > 1 for one in objects)):
        return False
    if any(names.role_of(str(key)) in ("label", "gold") for key in held):
        return False
    cells = pl.Series([cell for cells in held.values() for cell in cells], dtype=pl.String)
    shared = set(cells.filter(cells.is_duplicated()))
    alike = sum(not shared.isdisjoint(cells) for cells in held.values())
    numbers = not cells.cast(pl.Float64, strict=False).null_count()
    return (
        numbers or 2 * alike > len(held) or all(names.sounds_like_worker(str(key)) for key in held)
    )


def _is_plural(name: str) -> bool:
    last = "".join(names.words(name)[-1:])
    stem = name[:-1] if last in ("ids", "names") else last
    return last.endswith("s") and last != "class" and names.role_of(stem) in ("worker", "label")


def _value(text: str, column: str, split: bool) -> Any:
    if text[0] not in "[{":
        return [part.strip() for part in re.split("[,;|]", text)] if split else text
    with suppress(InputError):
        return parse_json(text, column, 0)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return json.loads(json.dumps(ast.literal_eval(_PYTHON.sub(_literal, text))))
    return text  # it matters only if the answers are there


def _literal(token: re.Match[str]) -> str:
    """NumPy prints `array(['a' 'b'], dtype=object)`, and people leave out the quotes."""
    quoted, word, end = token.groups()
    text = quoted or end or (word and _WORDS.get(word, repr(word))) or ""
    return text + "," * bool(text and _ANOTHER.match(token.string, token.end()))
