"""A table as CSV, TSV, Parquet, JSONL or xlsx."""

import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.columns import as_text, to_polars
from crowdbp.io.writing.formulas import guarded, would_run
from crowdbp.runtime.arrays import slices
from crowdbp.runtime.progress import step
from crowdbp.runtime.unfinished import scratch_folder

FORMATS = ("csv", "tsv", "parquet", "jsonl", "xlsx", "csv.gz", "tsv.gz", "jsonl.gz")
DIGITS = 6
# Columns of ids and classes, which are never rounded.
_IDS = {
    "task",
    "worker",
    "label",
    "answer",
    "likely",
    "gold",
    "first",
    "second",
    "favours",
    "echoes",
    "option",
}
_CELLS = 1 << 19  # in a slice
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_TEXT = 1_048_575, 16_384, 32_767  # Excel's limits
_POWERS = np.array([float(10**power) for power in range(23)])


def table_format(path: Path) -> str:
    for name in FORMATS:
        if path.name.lower().endswith(f".{name}"):
            return name
    raise InputError(
        f"{path}: the extension picks the format, so end the name in .csv, .tsv, .parquet, .jsonl"
        " or .xlsx."
    )


def write_rows(table: Any, file: Any, kind: str, name: str) -> int:
    """Write any library's table to a binary file. Returns how many cells were guarded."""
    frame = nw.from_native(table, eager_only=True)
    if kind.endswith(".gz"):
        with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
            return write_rows(table, packed, kind.removesuffix(".gz"), name)
    if kind == "parquet":
        pl.concat(_slices(frame), rechunk=False).write_parquet(file)
    elif kind == "xlsx":
        with scratch_folder() as scratch:  # XlsxWriter keeps the sheet there until it is zipped
            _write_sheet(frame, file, name, scratch)
    elif kind == "jsonl":
        for rows in _slices(frame):
            buffer = io.BytesIO()
            rows.write_ndjson(buffer)
            file.write(buffer.getvalue())
    else:
        return _write_delimited(frame, file, "," if kind == "csv" else "\t")
    return 0


def significant(column: pl.Series) -> pl.Series:
    """Rounded to DIGITS, but never up to 1, which only gold may reach."""
    x = column.to_numpy().astype(np.float64)
    with np.errstate(all="ignore"):
        size = np.nan_to_num(np.log10(np.abs(x)), copy=False, posinf=0, neginf=0)
        places = DIGITS - 1 - np.floor(size).astype(np.intp)
        scale = _POWERS.take(places, mode="clip")
        rounded = np.rint(x * scale) / scale
    # Other powers of ten are not exact, and dividing by one would leave a tail of digits.
    if (far := np.flatnonzero((places < 0) | (places >= len(_POWERS)))).size:
        half = places[far] // 2
        digits = np.rint(x[far] * 10.0**half * 10.0 ** (places[far] - half)).astype(np.int64)
        written = pl.Series(digits).cast(pl.String) + "e" + pl.Series(-places[far]).cast(pl.String)
        rounded[far] = written.cast(pl.Float64).to_numpy()
    rounded[(rounded == 1) & (x < 1)] = 1 - 10.0**-DIGITS
    return pl.Series(column.name, rounded, nan_to_null=True)


def _slices(frame: nw.DataFrame[Any]) -> Iterator[pl.DataFrame]:
    for part in slices(max(1, len(frame)), max(1, _CELLS // max(1, len(frame.columns)))):
        step("Writing")
        columns = {str(c.name): to_polars(c) for c in frame[part].iter_columns()}
        for name, column in columns.items():
            if column.dtype.is_float() and name not in _IDS:
                columns[name] = significant(column)
            elif column.dtype in (pl.Categorical, pl.Enum, pl.Object):
                columns[name] = as_text(column)
        yield pl.DataFrame(columns)


def _write_delimited(frame: nw.DataFrame[Any], file: Any, separator: str) -> int:
    count = 0

    def guard(cells: pl.Series) -> pl.Series:
        nonlocal count
        if cells.dtype.is_nested():
            cells = as_text(cells)
        if cells.dtype != pl.String or not (runs := would_run(cells)).any():
            return cells
        count += int(runs.sum())
        return guarded(cells, runs)

    header = guard(pl.Series([str(name) for name in frame.columns], dtype=pl.String)).to_list()
    for place, rows in enumerate(_slices(frame)):
        buffer = io.BytesIO()
        rows = pl.DataFrame(dict(zip(header, map(guard, rows), strict=True)))
        rows.write_csv(buffer, separator=separator, include_header=not place)
        file.write(buffer.getvalue())
    return count


def _write_sheet(frame: nw.DataFrame[Any], file: Any, name: str, scratch: Path) -> None:
    import xlsxwriter

    def too_large(what: str) -> InputError:
        return InputError(f"{name}: a sheet cannot hold {what}. Write .csv or .parquet instead.")

    if len(frame) > _SHEET_ROWS or len(frame.columns) > _SHEET_COLUMNS:
        raise too_large(f"{len(frame):,} rows of {len(frame.columns):,} columns")
    book = xlsxwriter.Workbook(
        file, {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": scratch}
    )
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)

    def write_text(row: int, place: int, text: str) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):  # write_string would take it for XML
            sheet.write_rich_string(row, place, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, place, text)

    for place, title in enumerate(frame.columns):
        write_text(0, place, str(title))
    row = 0
    for rows in _slices(frame):
        # Each cell is written by its type, so that no text becomes a formula, a link or a number.
        columns, writers = [], []
        for column in rows:
            if column.dtype == pl.Boolean:
                writers.append(sheet.write_boolean)
            elif column.dtype.is_numeric() and not (column.cast(pl.Float64).abs() >= 1e15).any():
                writers.append(sheet.write_number)
            else:
                column = as_text(column)
                if (column.str.len_chars() > _SHEET_TEXT).any():
                    raise too_large(f"a cell of over {_SHEET_TEXT:,} characters")
                writers.append(write_text)
            columns.append(column.to_list())
        for cells in zip(*columns, strict=True):
            row += 1
            for place, cell in enumerate(cells):
                if cell is not None:
                    writers[place](row, place, cell)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:  # such as a full disk
        raise error.args[0] from None
