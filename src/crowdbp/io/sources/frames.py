"""Tables that have types: callers' frames and arrays, and Parquet and Arrow files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdbp.errors import InputError
from crowdbp.io import names
from crowdbp.io.columns import Series, texts, to_polars
from crowdbp.io.table import BATCH_ROWS, BYTES_A_ROW, SAMPLE_ROWS, Table
from crowdbp.runtime.arrays import slices
from crowdbp.runtime.memory import require_memory


def read_frame(frame: Any, name: str) -> Table:
    native = _columns_of(frame, name)

    def rows(part: slice, wanted: Sequence[str] | None) -> pl.DataFrame:
        return pl.DataFrame(
            {column: to_polars(native[column][part]) for column in wanted or native}
        )

    def batches(wanted: Sequence[str] | None) -> Iterator[pl.DataFrame]:
        height = max(map(len, native.values()), default=0)
        return (rows(part, wanted) for part in slices(height, BATCH_ROWS))

    return Table(name, list(native), batches, lambda: rows(slice(SAMPLE_ROWS), None), native=native)


def read_array(array: NDArray[Any], name: str) -> Table:
    if array.dtype.names:
        return read_frame(pl.DataFrame(array), name)
    if array.ndim != 2:
        raise InputError(
            f"{name} has shape {array.shape}. A label matrix has a row for each task and a column"
            " for each worker."
        )
    cells = array.tolist() if np.ma.isMaskedArray(array) else np.asarray(array)  # masked is None
    columns = [str(place + 1) for place in range(array.shape[1])]

    def rows(part: slice) -> pl.DataFrame:
        block = np.asarray(cells[part])
        if block.ndim < 2:
            return pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
        convert = pl.Series if block.dtype.kind in "biuf" else lambda cells: texts(cells.tolist())
        return pl.DataFrame({c: to_polars(convert(block[:, j])) for j, c in enumerate(columns)})

    return Table(
        name,
        columns,
        lambda wanted: iter([rows(slice(None))[list(wanted or columns)]]),
        lambda: rows(slice(SAMPLE_ROWS)),
        has_header=False,
        is_array=True,
    )


def read_columnar(source: Path | bytes, name: str, *, parquet: bool) -> Table:
    with _or_damaged(name):
        scan = pl.scan_parquet(source, glob=False) if parquet else pl.read_ipc(source).lazy()
        columns = scan.collect_schema().names()
        height = scan.select(pl.len()).collect().item()
    require_memory(BYTES_A_ROW * height, f"Reading {name}")

    def rows(part: slice, wanted: Sequence[str] | None) -> pl.DataFrame:
        with _or_damaged(name):
            chosen = scan.select(pl.nth([columns.index(column) for column in wanted or columns]))
            return pl.DataFrame([to_polars(column) for column in chosen[part].collect()])

    return Table(
        name,
        columns,
        lambda wanted: (rows(part, wanted) for part in slices(height, BATCH_ROWS)),
        lambda: rows(slice(0, SAMPLE_ROWS), None),
    )


@contextmanager
def _or_damaged(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is damaged ({cause}). Write or fetch it again.") from None


def _columns_of(frame: Any, name: str) -> dict[str, Series]:
    if nw.dependencies.is_pandas_series(frame):
        levels = list(frame.index.names)
        if len(levels) == 2:  # a level with no name has the role that is left
            turned = names.role_of(str(levels[0])) == "worker" or levels[1] == "task"
            roles = ["task", "worker"][:: -1 if turned else 1]
            levels = [role if old is None else old for old, role in zip(levels, roles, strict=True)]
        frame = frame.rename_axis(levels).to_frame(
            "label" if len(levels) > 1 else frame.name or "labels"
        )
    if nw.dependencies.is_pandas_dataframe(frame):
        columns = [(label, frame.iloc[:, j]) for j, label in enumerate(frame.columns)]
        # An index holds ids if it has a name, or if it is not the row numbers that pandas makes.
        for level, label in reversed(list(enumerate(frame.index.names))):
            ids = frame.index.get_level_values(level)
            if (label is not None or ids.dtype.kind != "i") and label not in frame.columns:
                columns.insert(0, ("" if label is None else label, ids.to_series()))
        labels = names.distinct([str(label) for label, _ in columns])
        series = [nw.from_native(column, series_only=True) for _, column in columns]
        return dict(zip(labels, series, strict=True))
    table = nw.from_native(frame, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if not isinstance(table, nw.DataFrame) and hasattr(frame, "__arrow_c_stream__"):
        table = nw.from_arrow(frame, backend="polars")
    if not isinstance(table, nw.DataFrame):
        raise InputError(
            f"{name} must be a path or a pandas, Polars or Arrow table, not {type(frame).__name__}."
        )
    return dict(zip(names.distinct(table.columns), table.iter_columns(), strict=True))
