"""Each worker's expected confusion table: how often they gave each answer on each class."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdbp.data.beliefs import ALL_LISTED
from crowdbp.engine.shards import Shapes, Shard, Shards, Tasks, Totals
from crowdbp.models.task_steps import ahead, class_shares
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel
from crowdbp.runtime.simd import prefetch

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
    own: int  # how many classes have a column of their own. Those come first.
    answers: Floats  # of each worker, for whom the tables are laid out

    @classmethod
    def choose(cls, shards: Shards) -> "Columns":
        k, (answers, named) = shards.n_classes, count_answers(shards)
        most = most_columns(shards.n_workers, k, shards.n_answers)
        # Classes that tie at the cut all share, since their names must not matter.
        own = named > (np.sort(named)[-most] if most < k else -1)
        column = np.where(own, np.cumsum(own) - 1, own.sum())
        sizes = np.bincount(column).astype(np.float32)
        column = np.append(column, len(sizes)).astype(np.int16)
        return cls(column, sizes, int(own.sum()), answers)

    def shapes(self) -> Shapes:
        """Of the totals that `add_counts` fills. Only tasks that list few classes have a REST."""
        n, k = len(self.sizes), len(self.of) - 1
        cells = len(self.answers), n, n + (k > ALL_LISTED)
        return {"cells": cells, "shared": cells[:1], "classes": (k + 1,)}

    def fold(self, by_class: Floats) -> Floats:
        """Add up by column."""
        return np.bincount(self.of[:-1], by_class).astype(np.float64)


@dataclass(frozen=True)
class Counts:
    """Each task counts by its probabilities. The columns of tasks include REST's, if any."""

    columns: Columns
    cells: Floats  # [u, a, s]: worker u's answers in column a on tasks in column s
    right: Floats  # [u, s]: those that are right, which in a shared column is not all of [u, s, s]
    shares: Floats  # of the classes among the tasks

    @classmethod
    def of(cls, columns: Columns, totals: Totals) -> "Counts":
        cells = totals["cells"].astype(np.float32)
        right = np.zeros_like(cells[:, 0])
        right[:, : columns.own] = cells.diagonal(axis1=1, axis2=2)[:, : columns.own]
        right[:, columns.own : len(columns.sizes)] = totals["shared"][:, None]
        return cls(columns, cells, right, class_shares(totals["classes"]))

    @classmethod
    def take(cls, shards: Shards, columns: Columns) -> "Counts":
        """By the beliefs in the shards, and by gold where there is any."""
        return cls.of(columns, shards.total(add_counts, columns.shapes(), columns.of, columns.own))

    @cached_property
    def met(self) -> Floats:
        """Workers by columns: the tasks that they answered."""
        met: Floats = np.einsum("uas->us", self.cells)
        return met

    @cached_property
    def hits(self) -> Floats:
        """Each worker's right answers."""
        hits: Floats = np.einsum("us->u", self.right)
        return hits

    @cached_property
    def said(self) -> Floats:
        """Workers by columns: the answers, right or wrong."""
        said: Floats = np.einsum("uas->ua", self.cells)
        return said

    def errors(self, weights: Floats) -> Floats:
        """The wrong answers of all workers, each by their weight, as one table."""
        cells = (weights @ self.cells.reshape(len(weights), -1)).reshape(self.cells.shape[1:])
        rows, columns = self.cells.shape[1:]
        right = np.eye(rows, columns) * (weights @ self.right)
        errors: Floats = np.maximum(cells - right, 0)
        return errors


def count_answers(shards: Shards) -> tuple[Floats, Floats]:
    """By worker, and by class."""
    shapes: Shapes = {"workers": (shards.n_workers,), "classes": (shards.n_classes,)}
    totals = shards.total(_count_answers, shapes)
    return totals["workers"], totals["classes"]


def answers_per_worker(shards: Shards) -> Floats:
    return count_answers(shards)[0]


def commonest(counts: Floats | Ints, most: int, least: float = 1) -> Ints:
    """Those that tie for the last place are all left out, so that their order does not matter."""
    bar = np.partition(counts, -most - 1)[-most - 1] if len(counts) > most else 0
    return np.flatnonzero((counts > bar) & (counts >= least))


def add_counts(shard: Shard, totals: Totals, column: Ints, own: int) -> None:
    sums = totals["cells"], totals["shared"], totals["classes"]
    _add_counts(shard.tasks, shard.clamped(), column, own, sums, np.empty(len(column), np.uintp))


def _count_answers(shard: Shard, totals: Totals) -> None:
    _add_answers(shard.graph.worker, shard.graph.label, totals["workers"], totals["classes"])


@kernel
def _add_answers(worker: Ints, label: Ints, workers: Floats, classes: Floats) -> None:
    for e in range(len(worker)):
        workers[index(worker[e])] += 1
        classes[index(label[e])] += 1


@kernel
def _add_counts(
    tasks: Tasks, p: Floats, column: Ints, own: int, sums: tuple[Floats, Floats, Floats],
    at: Ints,
) -> None:  # fmt: skip
    """Equation (7): N_u(a, s) is the sum of b_i(s) over the tasks on which u answered a."""
    start, worker, label, slot, _, first, option = tasks
    table, shared, classes = sums
    cells, rows, length = table.ravel(), index(table.shape[1]), index(table.shape[2])
    for i in range(len(start) - 1):
        base, width = index(first[i]), index(first[i + 1] - first[i])
        for j in range(width):
            at[j] = column[option[base + j]]
            classes[option[base + j]] += p[base + j]
        for e in range(index(start[i]), index(start[i + 1])):
            soon = ahead(worker, e)
            row = (index(worker[soon]) * rows + index(column[index(label[soon])])) * length
            prefetch(cells, row)
            prefetch(cells, row + length - index(1))
            u, a = index(worker[e]), index(slot[e])
            row = (u * rows + at[a]) * length
            for j in range(width):
                cells[row + at[j]] += p[base + j]
            if at[a] == own:
                shared[u] += p[base + a]
