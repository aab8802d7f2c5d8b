"""One question's answers, ready for a model, with what is needed to speak in the user's terms."""

from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import polars as pl

from crowdbp.data.content import Content
from crowdbp.data.draws import Draws
from crowdbp.data.graph import Graph
from crowdbp.data.scale import Scale
from crowdbp.data.task_table import TaskTable
from crowdbp.errors import InputError
from crowdbp.runtime.arrays import Floats

Series = nw.Series[Any]
UNKNOWN_WORKER = "(unknown)"  # the one worker to whom answers with no workers are put down


@dataclass(frozen=True)
class Question:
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
    name: str | None = None  # where a job has several
    passed: tuple[pl.LazyFrame, ...] = ()  # the `task` and `worker` of rows skipped for their label
    scale: Scale | None = None  # if the answers are ordered
    values: Floats | None = None  # and then the ascending numbers that the classes stand for
    task_table: TaskTable = field(default_factory=TaskTable)
    content: Content | None = None
    draws: Draws | None = None  # if some of the gold comes from a review

    @property
    def has_workers(self) -> bool:
        return self.workers[:2].to_list() != [UNKNOWN_WORKER]

    def require_workers(self, what: str) -> None:
        if not self.has_workers:
            raise InputError(f"The answers name no workers, so there can be no {what}.")

    @property
    def width(self) -> int:
        """How many of the graph's tasks make one of the user's."""
        return 1 if self.options is None else len(self.options)

    @property
    def n_tasks(self) -> int:
        """As the user counts them."""
        return self.graph.n_tasks // self.width

    @property
    def n_answers(self) -> int:
        """As the user counts them."""
        return self.graph.n_answers // self.width
