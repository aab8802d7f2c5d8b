"""Each worker's expected confusion table: how often they gave each answer on each class."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdbp.data.beliefs import ALL_LISTED
from crowdbp.engine.shards import Shapes, Shard, Shards, Tasks, Totals
from crowdbp.models.task_steps import class_shares
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel

# All tables together have about this many cells, which keeps time and memory linear.
SPARE_CELLS, CELLS_AN_ANSWER = 1 << 17, 1.5


def most_columns(n_workers: int, n_classes: int, n_answers: int) -> int:
    affordable = math.isqrt(int(SPARE_CELLS + CELLS_AN_ANSWER * n_answers) // max(n_workers, 1))
    return min(n_classes, max(affordable, 2))


@dataclass(frozen=True)
class Columns:
    """Each class's column in the tables. Where not all can have their own, the rarest share one."""

    of: Ints  # int16, by class; the entry after them is REST's column, which follows the others
    sizes: Floats  # how many classes each column holds
    answers: Floats  # of each worker, for whom the tables are laid out

    @classmethod
    def choose(cls, shards: Shards) -> "Columns":
        k = shards.n_classes
        totals = shards.total(_count_answers, {"classes": (k,), "workers": (shards.n_workers,)})
        named, most = totals["classes"], most_columns(shards.n_workers, k, shards.n_answers)
        # Classes that tie at the cut all share, since their names must not matter.
        own = named > (np.sort(named)[-most] if most < k else -1)
        column = np.where(own, np.cumsum(own) - 1, own.sum())
        sizes = np.bincount(column).astype(np.float32)
        return cls(np.append(column, len(sizes)).astype(np.int16), sizes, totals["workers"])

    def shapes(self) -> Shapes:
        """Of the totals that `add_counts` fills. Only tasks that list few classes have a REST."""
        n, k = len(self.sizes), len(self.of) - 1
        return {"cells": (len(self.answers), n + 1, n + (k > ALL_LISTED)), "classes": (k + 1,)}

    def fold(self, by_class: Floats) -> Floats:
        """Add up by column."""
        return np.bincount(self.of[:-1], by_class).astype(np.float64)


@dataclass(frozen=True)
class Counts:
    """`cells[u, a, s]` counts u's wrong answers in column a on tasks in column s.

    The last row counts the right answers. Each task counts by its probabilities.
    """

    columns: Columns
    cells: Floats
    shares: Floats  # of the classes among the tasks

    @classmethod
    def of(cls, columns: Columns, totals: Totals) -> "Counts":
        return cls(columns, totals["cells"].astype(np.float32), class_shares(totals["classes"]))

    @classmethod
    def take(cls, shards: Shards, columns: Columns) -> "Counts":
        """By the beliefs in the shards, and by gold where there is any."""
        return cls.of(columns, shards.total(add_counts, columns.shapes(), columns.of))

    @cached_property
    def met(self) -> Floats:
        """Workers by columns, REST's included: the tasks that they answered."""
        met: Floats = np.einsum("uas->us", self.cells)
        return met

    @property
    def right(self) -> Floats:
        """Workers by columns, REST's included: the right answers."""
        return self.cells[:, -1]

    @cached_property
    def hits(self) -> Floats:
        """Each worker's right answers."""
        hits: Floats = np.einsum("us->u", self.right)
        return hits

    @cached_property
    def said(self) -> Floats:
        """Workers by columns: the answers, right or wrong."""
        wrong = np.einsum("uas->ua", self.cells[:, :-1])
        said: Floats = wrong + self.right[:, : wrong.shape[1]]
        return said


def add_counts(shard: Shard, totals: Totals, column: Ints) -> None:
    _add_counts(shard.tasks, shard.clamped(), column, totals["cells"], totals["classes"])


def _count_answers(shard: Shard, totals: Totals) -> None:
    _add_answers(shard.graph.worker, shard.graph.label, totals["workers"], totals["classes"])


@kernel
def _add_answers(worker: Ints, label: Ints, workers: Floats, classes: Floats) -> None:
    for e in range(len(worker)):
        workers[index(worker[e])] += 1
        classes[index(label[e])] += 1


@kernel
def _add_counts(tasks: Tasks, p: Floats, column: Ints, cells: Floats, classes: Floats) -> None:
    """Equation (7): N_u(a, s) is the sum of b_i(s) over the tasks on which u answered a."""
    start, worker, slot, _, first, option = tasks
    right, at = index(cells.shape[1] - 1), np.empty(len(classes), np.uintp)
    for i in range(len(start) - 1):
        base, width = index(first[i]), index(first[i + 1] - first[i])
        for j in range(width):
            at[j] = column[option[base + j]]
            classes[option[base + j]] += p[base + j]
        for e in range(index(start[i]), index(start[i + 1])):
            u, a = index(worker[e]), index(slot[e])
            for j in range(width):
                cells[u, right if j == a else at[a], at[j]] += p[base + j]
