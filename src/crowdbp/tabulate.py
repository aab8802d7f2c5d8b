"""Turns codes and probabilities into tables in the user's own words and backend.

Each function needs only the tasks that it is given, so a node can tabulate its own shard.
"""

from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np

from crowdbp.data.beliefs import TIE, Beliefs
from crowdbp.io.columns import Series, as_text, like
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.memory import require_memory

if TYPE_CHECKING:
    from crowdbp.analysis.workers import Ratings

Table = nw.DataFrame[Any]

MOST_COLUMNS = 50  # past this many classes, their probabilities are given on request only


def labels_table(
    tasks: Series,
    classes: Series,
    answers: Ints,
    beliefs: Beliefs,
    probabilities: bool | None = None,
) -> Table:
    label, confidence, tie = beliefs.best()
    columns = {
        "task": tasks,
        "label": pick(classes, label),
        "confidence": confidence,
        "answers": answers,
        "tie": tie,
    }
    if len(classes) <= MOST_COLUMNS if probabilities is None else probabilities:
        names = (f"p_{name}" for name in as_text(classes))
        columns |= zip(names, class_probabilities(beliefs, confidence, tie), strict=True)
    return table(tasks, **columns)


def class_probabilities(beliefs: Beliefs, confidence: Floats, tie: Flags) -> Floats:
    """A row a class. Tied classes get the very same value, so none outdoes the label."""
    require_memory(
        3 * 4 * beliefs.n_tasks * beliefs.n_classes,  # single precision, here and in two copies
        f"A probability for each of {beliefs.n_classes:,} classes on {beliefs.n_tasks:,} tasks",
        "Leave the probabilities out with --no-probabilities.",
    )
    p = beliefs.dense().T.copy()
    tied, top = p[:, tie], confidence[tie]
    p[:, tie] = np.where(tied >= top.astype(np.float64) - TIE, top, tied)
    return p


def workers_table(workers: Series, classes: Series, ratings: "Ratings") -> Table:
    return table(
        workers,
        worker=workers,
        answers=ratings.answers.copy(),
        accuracy=ratings.accuracy.copy(),
        accuracy_low=ratings.low.copy(),
        accuracy_high=ratings.high.copy(),
        verdict=ratings.verdicts(),
        favours=pick(classes, ratings.favours, optional=True),
        echoes=pick(workers, ratings.echoes, optional=True),
    )


def table(backend: Series, /, **columns: Any) -> Table:
    """A table of the kind that `backend` came from. It may share the memory of NumPy columns."""
    is_pandas = backend.implementation.is_pandas()

    def native(name: str, column: Any) -> Any:
        if isinstance(column, nw.Series):
            return nw.maybe_reset_index(column).to_native()
        if is_pandas and isinstance(column, np.ndarray):
            return column
        return like(backend, name, column).to_native()

    natives = {name: native(name, column) for name, column in columns.items()}
    if is_pandas:  # Narwhals would copy every column twice
        frame = backend.implementation.to_native_namespace().DataFrame(natives, copy=False)
        wrapped: Table = nw.from_native(frame, eager_only=True)
        return wrapped
    return nw.from_dict(natives, backend=backend.implementation)


def pick(ids: Series, codes: Ints, optional: bool = False) -> Series:
    """The ids with these codes. If they are `optional`, a code of -1 gives a missing value."""
    if not optional:
        return ids[codes]
    if ids.implementation.is_pandas():  # whose plain integers would turn into floats beside a gap
        ids = nw.from_native(ids.to_native().convert_dtypes(), series_only=True)
    both = table(ids, id=ids[np.maximum(codes, 0)], there=codes >= 0)
    return both.select(nw.when("there").then("id").alias("id"))["id"]
