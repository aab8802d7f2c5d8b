"""Whatever else is known of the tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class TaskTable:
    """The columns that options name. A cell is null where nothing is known.

    Row i is the question's task i. Any later rows are tasks of --task-table that have no answers.
    If no option names a column, there are no rows.
    """

    ids: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))  # as text
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)  # by the names that the user gave
    keep: tuple[str, ...] = ()  # the columns that are carried into every table of tasks
    key: dict[str, pl.DataType] = field(default_factory=dict)  # the parts of a composite id

    def select(self, names: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame([self.columns[name] for name in dict.fromkeys(names)])
