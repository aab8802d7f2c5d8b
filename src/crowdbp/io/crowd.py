"""Answers ready for a model, with what is needed to speak of them in the user's terms."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from crowdbp.data.graph import Graph
from crowdbp.io.columns import Series


@dataclass(frozen=True)
class Crowd:
    """Entry i of `tasks`, `workers` or `classes` is the id of number i in the graph.

    They are in the caller's library and types, or Polars text for files. With multi-select, the
    graph's task `i * len(options) + j` asks whether the user's task i has option j.
    """

    graph: Graph
    tasks: Series  # in order of first appearance
    workers: Series  # likewise
    classes: Series  # in an order that the order of rows does not change
    options: Series | None
    skipped: dict[str, int]  # rows, by reason
    notices: list[str]
    format: str
    description: str  # one line on what was read
    inputs: list[Path]
    passed: tuple[pl.LazyFrame, ...] = ()  # the `task` and `worker` of rows skipped for their label

    @property
    def n_tasks(self) -> int:
        """As the user counts them."""
        return self.graph.n_tasks // self._per_task

    @property
    def n_answers(self) -> int:
        """As the user counts them."""
        return self.graph.n_answers // self._per_task

    @property
    def rows_read(self) -> int:
        """A row that holds several answers, as in a wide sheet, counts once for each."""
        return self.n_answers + sum(self.skipped.values())

    @property
    def _per_task(self) -> int:
        return 1 if self.options is None else len(self.options)
