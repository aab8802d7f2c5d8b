"""How each worker has done, counted against some beliefs about the tasks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdbp.data.beliefs import ALL_LISTED, REST
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.shards import Shapes, Shard, Totals
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.jit import index, kernel
from crowdbp.runtime.simd import prefetch

NOBODY = -1
NO_TABLE = -1  # the row of a worker with too few answers to be followed class by class
TABLE_ANSWERS = 5  # a worker needs this many answers for each class to get a table
TABLE_CLASSES = 100  # with more, nobody gets one
CROWD_WEIGHT = 6.0  # the crowd's accuracy counts as this many answers of each worker
LEAST_EVENNESS = 8.0
AHEAD = 16  # answers; in a large crowd a worker's rows are out of the cache, so are fetched early
SAID, RIGHT, MET = range(3)  # a table's columns: answers naming a class, those right, its tasks


@dataclass(frozen=True)
class Record:
    """Expected counts over the answers that can be checked: against gold, or another answer."""

    checked: Floats
    right: Floats
    row: Ints  # each worker's place in `tables`, or NO_TABLE
    tables: Floats  # rows by classes by SAID, RIGHT, MET
    shares: Floats  # of the classes among the tasks; even, past ALL_LISTED classes

    @classmethod
    def from_totals(cls, totals: Totals, row: Ints) -> "Record":
        checked, right = np.ascontiguousarray(totals["workers"].T)
        shares = totals["shares"] + 1
        return cls(checked, right, row, totals["tables"], shares / shares.sum())

    @cached_property
    def accuracy(self) -> Floats:
        """The share right, shrunk toward that of the average worker."""
        weight = 1 / (self.checked + CROWD_WEIGHT)
        halfway = (1 + 1 / max(len(self.shares), 2)) / 2
        crowd = ((self.right * weight).sum() + halfway) / ((self.checked * weight).sum() + 1)
        shrunk: Floats = (self.right + CROWD_WEIGHT * crowd) * weight
        return shrunk

    @cached_property
    def tabled(self) -> Ints:
        """The worker of each table."""
        return np.flatnonzero(self.row != NO_TABLE)

    @cached_property
    def evenness(self) -> Floats:
        """For each table, the answers on each class that the worker's one accuracy counts as.

        It is James and Stein's shrinkage: a table counts only as far as the worker's use of the
        classes strays, beyond luck, from what even mistakes would give.
        """
        k = len(self.shares)
        p, n = self.accuracy[self.tabled, None], self.checked[self.tabled, None]
        met = self.tables[:, :, MET]
        expected = met * p + np.maximum(n - met, 0) * (1 - p) / max(k - 1, 1)
        straying = ((self.tables[:, :, SAID] - expected) ** 2 / (expected + 1)).sum(1)
        weight: Floats = n[:, 0] / np.maximum(straying - k, 1e-3)
        return weight + LEAST_EVENNESS

    @cached_property
    def one_class(self) -> Flags:
        """Which workers have a table and always give the same answer, as labelling rules do."""
        flags = np.zeros(len(self.row), np.bool_)
        flags[self.tabled] = np.count_nonzero(self.tables[:, :, SAID], axis=1) == 1
        return flags


def lay_out(answers: Ints, k: int) -> tuple[Ints, Shapes]:
    """Each worker's row among the tables, and the shapes of the totals that `tally` adds to."""
    tabled = (answers >= TABLE_ANSWERS * k) & (k <= TABLE_CLASSES)
    row = np.where(tabled, np.cumsum(tabled, dtype=np.int32) - 1, np.int32(NO_TABLE))
    return row, {"workers": (len(answers), 2), "tables": (int(tabled.sum()), k, 3), "shares": (k,)}


def tally(shard: Shard, p: Floats, row: Ints, totals: Totals) -> None:
    """Count the shard's answers against `p`, which is laid out as its beliefs are."""
    g, b = shard.graph, shard.beliefs
    _tally(
        g.start, g.worker, g.label, shard.slots, g.gold, b.start, b.option, p, row,
        totals["workers"], totals["tables"], totals["shares"],
    )  # fmt: skip


@kernel
def _tally(
    start: Ints, worker: Ints, label: Ints, slot: Ints, gold: Ints, first: Ints, option: Ints,
    p: Floats, row: Ints, workers: Floats, tables: Floats, shares: Floats,
) -> None:  # fmt: skip
    k, last = index(len(shares)), index(len(worker) - 1)
    counts, cells = workers.reshape(-1), tables.reshape(-1)
    for i in range(len(gold)):
        if start[i + 1] - start[i] < 2 and gold[i] == NO_GOLD:
            continue
        base = index(first[i])
        if k <= ALL_LISTED:
            for c in range(k):
                shares[c] += p[base + c]
        for e in range(index(start[i]), index(start[i + 1])):
            u, a = index(worker[e]), index(label[e])
            soon = worker[min(e + index(AHEAD), last)]
            prefetch(counts, 2 * soon)
            prefetch(cells, 3 * (row[soon] * len(shares) + label[min(e + index(AHEAD), last)]))
            right = p[base + index(slot[e])]
            workers[u, 0] += 1
            workers[u, 1] += right
            if row[u] != NO_TABLE:
                r = index(row[u])
                tables[r, a, SAID] += 1
                tables[r, a, RIGHT] += right
                for j in range(base, index(first[i + 1] - (option[first[i + 1] - 1] == REST))):
                    tables[r, index(option[j]), MET] += p[j]
