"""Columns between the caller's library and Polars, and any value as text."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

Series = nw.Series[Any]
_NESTED = (list, tuple, set, frozenset, dict, np.ndarray)


def to_polars(series: Series | pl.Series) -> pl.Series:
    """The column in Polars, with NaN as null. What Polars has no type for becomes text."""
    native = series if isinstance(series, pl.Series) else series.to_native()
    if nw.dependencies.is_pandas_series(native):
        column = _from_pandas(native)
    else:
        column = native if isinstance(native, pl.Series) else pl.Series(native)
    return column.fill_nan(None) if column.dtype.is_float() else column


def as_text(series: Series | pl.Series) -> pl.Series:
    """Values as text, which is how ids are compared: 7, 7.0 and "7" are all "7"."""
    column = to_polars(series)
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return texts(column.to_list()).alias(column.name)
    return column.cast(pl.String)


def texts(values: Sequence[Any]) -> pl.Series:
    cells = [v if v is None or type(v) is str else text_of(v) for v in values]
    return pl.Series(cells, dtype=pl.String)


def text_of(value: Any) -> str | None:
    """One value as `as_text` writes it. Lists and mappings become JSON."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, _NESTED):
        return _to_json(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return None if value != value else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)


def like(model: Series, name: str, values: pl.Series | NDArray[Any] | list[Any]) -> Series:
    """`values` as a column of the same library as `model`."""
    backend = model.implementation
    if isinstance(values, list) and not backend.is_pandas():
        mixed = len({type(value) for value in values}) > 1
        values = texts(values) if mixed else pl.Series(values)
    if backend.is_polars():
        return _wrap(pl.Series(name, values))
    if isinstance(values, pl.Series):
        if not backend.is_pandas():  # whose `take` cannot handle the string views of Polars
            return nw.from_arrow(values.to_frame(name).to_arrow(), backend=backend).get_column(name)
        values = values.to_numpy()
    if backend.is_pandas():
        return _wrap(backend.to_native_namespace().Series(values, name=name))
    return nw.new_series(name, values, backend=backend)


def take(series: Series, rows: NDArray[Any], name: str) -> Series:
    """The values in these rows, without the cost of their part of a pandas index."""
    if not series.implementation.is_pandas():
        return nw.maybe_reset_index(series[rows]).alias(name)
    native, pandas = series.to_native(), series.implementation.to_native_namespace()
    return _wrap(pandas.Series(native.array.take(rows), dtype=native.dtype, name=name, copy=False))


def _wrap(native: Any) -> Series:
    column: Series = nw.from_native(native, series_only=True)
    return column


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


_to_json = json.JSONEncoder(ensure_ascii=False, default=_plain).encode


def _from_pandas(column: Any) -> pl.Series:
    """Does not need pyarrow, unless the column is already stored in it."""
    dtype = column.dtype
    if dtype.name == "category":
        codes = pl.Series(column.cat.codes.to_numpy()).cast(pl.UInt32, strict=False)
        categories = _from_pandas(dtype.categories.to_series())
        return categories.gather(codes) if len(categories) else codes.cast(pl.String)
    if getattr(dtype, "storage", "").startswith("pyarrow"):
        return pl.Series(column.array.__arrow_array__())
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    if dtype.kind in "biuf":  # nullable
        filled = pl.Series(column.to_numpy(dtype.type, na_value=0))
        return filled.scatter(np.flatnonzero(column.isna().to_numpy()), None)
    if dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    objects = column.to_numpy(object)
    if isinstance(next((value for value in objects if value is not None), ""), str):
        with suppress(TypeError, ValueError):  # not only text
            return pl.Series(objects.tolist(), dtype=pl.String)
    return texts(objects.tolist())


def extended(ids: Series, more: pl.Series) -> Series:
    """The ids and then `more`, in the type of the first if that can hold them, or else as text."""
    if more.is_empty():
        return ids
    own = to_polars(ids)
    text = pl.concat([as_text(own), more])
    if own.dtype == pl.Boolean:
        own = text == "true"
    elif own.dtype.is_numeric():
        own = text.cast(own.dtype, strict=False)
    return like(ids, ids.name, own if as_text(own).equals(text) else text)
