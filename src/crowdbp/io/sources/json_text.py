"""JSON, as whole files, as a record a line, and inside cells."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crowdbp.errors import InputError
from crowdbp.io import names
from crowdbp.io.account import Account
from crowdbp.io.columns import texts
from crowdbp.io.limits import MAX_CELL, MAX_COLUMNS, MAX_NESTING
from crowdbp.io.sources.files import Stream, as_utf8, open_bytes, or_not_text
from crowdbp.io.table import SAMPLE_ROWS, Table
from crowdbp.runtime.memory import require_memory

Record = dict[str, Any]
_PARSED = 5  # bytes of Python objects for a byte of JSON, at the least
_BLOCK = 4 << 20
_SPARSEST = 20  # cells a value. Sparser keys are many workers, and stay a mapping.
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')
# Numbers stay as they were typed, and NaN, which pandas and Python write, is a blank.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


def parse_json(text: str, where: str, first_line: int = 1) -> Any:
    if text.count("[") + text.count("{") > MAX_NESTING:
        marks = np.frombuffer(_STRING.sub("", text).encode(), np.uint8) | 0x20  # [ and ] to { and }
        opens = marks[(marks == ord("{")) | (marks == ord("}"))] == ord("{")
        if np.cumsum(2 * opens - 1).max(initial=0) > MAX_NESTING:
            raise InputError(
                f"{where}: JSON is nested deeper than the limit of {MAX_NESTING} levels."
                " Remove the nested field."
            )
    try:
        return _DECODER.decode(_whole_characters(text) if "\\ud" in text else text)
    except json.JSONDecodeError as error:
        place = f", line {first_line + error.lineno - 1:,}" if first_line else ""
        raise InputError(
            f"{where}{place}: the JSON is damaged ({error.msg}). Export it again."
        ) from None


def json_cells(cells: pl.Series, name: str) -> Iterator[Any]:
    """The JSON in each cell, or None for a blank one."""
    for row, cell in enumerate(cells, 1):
        yield parse_json(cell, f"{name}, row {row} of {cells.name}", 0) if cell else None


def json_columns(table: Table, key: str, *wanted: str) -> tuple[pl.Series, list[list[Any]]]:
    """A column of ids, and columns that hold JSON. One that is not there is all None."""
    ids, columns = table.need(key, "the task"), [table.get(name) for name in wanted]
    if table.records is not None:
        values = [[record.get(column or "") for record in table.records] for column in columns]
        return table.text([ids])[ids], values
    rows = table.text([ids, *columns])
    return rows[ids], [list(json_cells(table.cells(rows, name), table.name)) for name in wanted]


def objects(value: Any) -> list[Record]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def read_json(stream: Stream, name: str) -> Table:
    """A list of records, or a record a line. Nested values become cells of JSON text."""
    offset = stream.tell()
    lines = (line for line in iter(lambda: stream.readline(MAX_CELL), b"") if line.strip())
    first, second = next(lines, b"").strip(), next(lines, None)
    stream.seek(offset)
    if first.startswith(b"{") and re.search(rb"\}[ \t]*\r[ \t\r]*\{", first):  # lines end in CR
        return _read_lines(BytesIO(stream.read().replace(b"\r", b"\n")), name)
    if first.startswith(b"{") and first.endswith(b"}") and second:
        return _read_lines(stream, name)
    require_memory(_PARSED * stream.seek(0, 2), f"Reading {name}", "Export it in parts, or as CSV.")
    stream.seek(offset)
    value = parse_json(_decoded(stream.read(), name), name)
    return read_value(value, name)


def read_value(value: Any, name: str) -> Table:
    """Parsed JSON as a table."""
    value = _object_as_records(value) if isinstance(value, dict) else value
    if not isinstance(value, list) or not all(isinstance(record, dict) for record in value):
        raise InputError(f"{name}: JSON input must be a list of objects, or an object a line.")
    if not value:
        raise InputError(f"{name} is an empty list, so it holds no answers.")
    return records_table(value, name)


def _object_as_records(whole: Record) -> Any:
    """One object may wrap the records, hold them by column or by key, or be the only one."""
    values = list(whole.values())
    lists = [inner for inner in values if objects(inner)]
    if len(lists) == 1 and not {"annotations", "_input_hash"} & whole.keys():
        return lists[0]
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):  # pandas
        whole = dict(
            zip(map(str, whole["columns"]), zip(*whole["data"], strict=False), strict=False)
        )
        return [dict(zip(whole, row, strict=True)) for row in zip(*whole.values(), strict=True)]
    kinds = {type(inner) for inner in values if inner is not None}
    roles = {names.role_of(key) for key in list(whole)[:200]} & {"task", "worker", "label"}
    if len(kinds) != 1 or not roles.issubset({"task"}) or (roles and len(values) < 10):
        if kinds == {list} and len(set(map(len, values))) == 1 and len(lists) < len(values):
            return [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
        if (
            kinds == {dict}
            and len(values) > 1
            and all(v.keys() == values[0].keys() for v in values)
        ):
            return [{key: whole[key][row] for key in whole} for row in values[0]]
        return [whole]
    if kinds == {dict}:
        keys = {key for inner in values for key in inner or ()}
        cells = sum(len(inner or ()) for inner in values)
        if len(keys) * len(values) <= _SPARSEST * cells:
            return [{names.KEY: key} | (inner or {}) for key, inner in whole.items()]
    held = "answers" if kinds <= {dict, list} else "label"
    return [{names.KEY: key, held: inner} for key, inner in whole.items()]


def records_table(records: list[Record], name: str) -> Table:
    columns = _keys(records, name)
    return Table(
        name,
        columns,
        lambda wanted: iter([_frame(records, wanted or columns)]),
        lambda: _frame(records[:SAMPLE_ROWS], columns),
        records=records,
    )


def load_json(path: Path, account: Account) -> Any:
    with ExitStack() as stack:
        stream = as_utf8(open_bytes(path, stack), str(path), account, stack)
        return parse_json(_decoded(stream.read(), str(path)), str(path))


def _decoded(text: bytes, name: str) -> str:
    with or_not_text(name):
        return text.decode()


def _read_lines(stream: Stream, name: str) -> Table:
    offset = stream.tell()
    head = _records(b"".join(islice(stream, SAMPLE_ROWS)), name, 1)
    columns = _keys(head, name)

    def batches(wanted: Sequence[str] | None) -> Iterator[pl.DataFrame]:
        stream.seek(offset)
        line = 1
        while block := stream.read(_BLOCK) + stream.readline():
            rows = _flat_lines(block, wanted) if wanted else None
            if rows is None:
                records = _records(block, name, line)
                rows = _frame(records, wanted or _keys(records, name))
            line += block.count(b"\n")
            yield rows

    return Table(
        name, columns, batches, lambda: _frame(head[:SAMPLE_ROWS], columns), open_ended=True
    )


def _flat_lines(block: bytes, wanted: Sequence[str]) -> pl.DataFrame | None:
    """Polars reads lines ten times as fast, and as Python would while nothing is nested."""
    lines = block.count(b"\n") + (not block.endswith(b"\n"))
    keys = "|".join(re.escape(json.dumps(key)) for key in wanted).encode()
    respelled = rb"(?:%s)\s*:\s*-?(?:\d+[.eE]|\d{19})" % keys  # Polars would make 1.10 into 1.1
    if b"[" in block or block.count(b"{") != lines or re.search(respelled, block):
        return None
    try:
        rows = pl.read_ndjson(block, schema=dict.fromkeys(wanted, pl.String))
    except pl.exceptions.PolarsError:
        return None
    return rows if len(rows) == lines else None


def _records(block: bytes, name: str, first_line: int) -> list[Record]:
    records = []
    for number, line in enumerate(_decoded(block, name).split("\n"), first_line):
        if line := line.strip(" \t\r\ufeff"):
            records.append(parse_json(line, name, number))
            if not isinstance(records[-1], dict):
                raise InputError(f"{name}, line {number:,}: each line must be a JSON object.")
    return records


def _keys(records: list[Record], name: str) -> list[str]:
    keys = list({key: None for record in records for key in record})
    if len(keys) > MAX_COLUMNS:
        raise InputError(
            f"{name} has over {MAX_COLUMNS:,} different keys, which is the limit."
            " Save it with a record for each answer."
        )
    return keys


def _frame(records: list[Record], keys: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame({key: texts([record.get(key) for record in records]) for key in keys})


def _whole_characters(text: str) -> str:
    """Text cut in the middle of an emoji leaves half a surrogate pair, which UTF-8 cannot hold."""
    escape = r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)"
    return re.sub(escape, lambda hit: "\ufffd" if hit[1] else hit[0], text, flags=re.IGNORECASE)
