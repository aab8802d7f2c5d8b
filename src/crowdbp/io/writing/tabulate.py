"""Tables in the library that the user's ids came in."""

from typing import Any

import narwhals as nw
import numpy as np

from crowdbp.io.columns import Series, like, take
from crowdbp.runtime.arrays import Ints

Frame = nw.DataFrame[Any]


def table(backend: Series, /, **columns: Any) -> Frame:
    """A table of the kind that `backend` came from. It may share the memory of NumPy columns."""
    is_pandas = backend.implementation.is_pandas()

    def native(name: str, column: Any) -> Any:
        if isinstance(column, nw.Series):
            series = nw.maybe_reset_index(column).to_native()
            return series.copy() if is_pandas else series  # pandas 2 lets an edit reach the ids
        if is_pandas and isinstance(column, np.ndarray):
            return column
        return like(backend, name, column).to_native()

    natives = {name: native(name, column) for name, column in columns.items()}
    if is_pandas:  # Narwhals would copy every column twice
        frame = backend.implementation.to_native_namespace().DataFrame(natives, copy=False)
        wrapped: Frame = nw.from_native(frame, eager_only=True)
        return wrapped
    return nw.from_dict(natives, backend=backend.implementation)


def pick(ids: Series, codes: Ints, optional: bool = False) -> Series:
    """The ids with these codes. If they are `optional`, a code of -1 gives a missing value."""
    if not optional:
        return take(ids, codes, ids.name)
    if ids.implementation.is_pandas():  # whose plain integers would turn into floats beside a gap
        ids = nw.from_native(ids.to_native().convert_dtypes(), series_only=True)
    both = table(ids, id=ids[np.maximum(codes, 0)], there=codes >= 0)
    return both.select(nw.when("there").then("id").alias("id"))["id"]
