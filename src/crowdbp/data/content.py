"""What the tasks themselves say."""

from dataclasses import dataclass

import polars as pl

from crowdbp.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Rows:
    """Numbers for some of the tasks: row j of `values` is of task `tasks[j]`."""

    tasks: Ints
    values: Floats


@dataclass(frozen=True)
class Content:
    """Tasks are numbered as the user counts them, and taken in the order of their ids."""

    predictions: Rows | None = None  # a column a class or option; with a scale, the score alone
    features: Rows | None = None
    text: tuple[Ints, pl.Series] | None = None  # the tasks that have any, and theirs

    @property
    def sources(self) -> list[str]:
        """The names of the options that gave it."""
        return [name for name, given in vars(self).items() if given is not None]
