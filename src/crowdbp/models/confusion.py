"""Message passing with a confusion table for each worker: equations (7) to (9) of docs/method.md.

A worker's message to a task is how they answered their other tasks, shrunk toward one coin whose
errors fall as the whole crowd's do.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdbp.data.beliefs import REST
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shapes, Shard, Shards, Tasks, Totals
from crowdbp.engine.sweeps import run
from crowdbp.models.counts import Columns, Counts, add_counts
from crowdbp.models.majority import votes
from crowdbp.models.task_steps import ahead, clamped, exponentiate, settle
from crowdbp.runtime.arrays import EMPTY, Floats, Ints
from crowdbp.runtime.jit import index, kernel
from crowdbp.runtime.simd import larger, prefetch, smaller

CELL_ANSWERS = 2.5  # in a table's row, the one-coin model counts as so many answers for each class
RATE_ANSWERS = np.float32(5)  # and as so many in a single rate of hits
CROWD_ANSWERS = 4  # a worker's accuracy starts from this many answers at the crowd's
HABIT_ANSWERS = 2  # for each class: their use of the classes starts from so many at the crowd's
LONE_DOUBT = 0.2  # nothing contradicts a lone answer, so a sure start would stay sure
FOLD = 32  # a product of this many factors still fits a float64; longer ones add logarithms
# Tables go on drifting long after the labels have settled, to no gain in accuracy.
TOLERANCE = 5e-3
ZERO, ONE = np.float32(0), np.float32(1)


class Tables(NamedTuple):
    """What a sweep needs to know of the workers, in single precision and by columns.

    Only classes with a column of their own have counts. The others go by the one coin alone.
    """

    cells: Floats
    met: Floats
    accuracy: Floats  # a and b of each worker: without an answer right by x, it is a - b x
    habit: Floats  # how much more often than the crowd each worker names each column
    errors: Floats  # the crowd's share of wrong answers in each column, for each true column
    column: Ints
    sizes: Floats
    own: int
    discount: Floats  # the power of each worker's messages; empty if all are 1
    shares: Floats  # of the classes


@dataclass(frozen=True)
class Confusion:
    columns: Columns
    habit: Floats
    discount: Floats
    learn_shares: bool = True
    name = "confusion"

    @classmethod
    def of(cls, counts: Counts, discount: Floats = EMPTY) -> "Confusion":
        said, answers = counts.said, counts.columns.answers.astype(np.float32)
        usual = (said.sum(0) + counts.columns.sizes) / (answers.sum() + len(counts.shares))
        imagined = HABIT_ANSWERS * len(counts.shares)
        habit = (np.maximum(said - 1, 0) / usual + imagined) / (answers[:, None] - 1 + imagined)
        return cls(counts.columns, habit, discount)

    def begin(self, shard: Shard, local: Floats = EMPTY) -> Floats:
        """There are no messages to keep, only each option's factor on its class's share."""
        return local

    def shapes(self, shared: Tables) -> Shapes:
        return self.columns.shapes()

    def sweep(self, shard: Shard, messages: Floats, shared: Tables, totals: Totals) -> float:
        prior = shard.beliefs.by_class(shared.shares)
        if len(messages):
            prior *= messages
        room = len(shared.column)
        scratch = np.empty(room, np.uintp), np.empty(room, np.float32), np.empty(room)
        change = _believe(shard.tasks, prior, shared, shard.beliefs.p, scratch)
        add_counts(shard, totals, shared.column, shared.own)
        return change

    def update(self, shared: Tables, totals: Totals) -> Tables:
        return self.tables(Counts.of(self.columns, totals))

    def tables(self, counts: Counts) -> Tables:
        answers, sizes, k = self.columns.answers, self.columns.sizes, len(counts.shares)
        hits = counts.hits + CROWD_ANSWERS * (counts.hits.sum() + 2) / (answers.sum() + 3)
        others = np.maximum(answers - 1, 0) + CROWD_ANSWERS
        errors = counts.errors(np.ones(len(answers), np.float32))
        errors += sizes[:, None] - np.eye(*errors.shape)  # one imagined error of every kind
        errors /= np.maximum(errors.sum(0), 1)
        accuracy = np.column_stack([hits / others, 1 / others]).astype(np.float32)
        shares = counts.shares if self.learn_shares else np.full(k, 1 / k)
        cells, met, own = counts.cells, counts.met, self.columns.own
        if own < met.shape[1]:
            cells, met = (table * (np.arange(met.shape[1]) < own) for table in (cells, met))
        return Tables(
            cells, met, accuracy, self.habit, errors.astype(np.float32), self.columns.of, sizes,
            own, self.discount, shares,
        )  # fmt: skip


def fit_confusion(shards: Shards) -> Posterior:
    shards.each(start_from_vote)
    counts = Counts.take(shards, Columns.choose(shards))
    model = Confusion.of(counts)
    done = run(model, shards, model.tables(counts), tolerance=TOLERANCE)
    return Posterior(shards, model.name, done.sweeps, done.converged)


def start_from_vote(shard: Shard, weights: Floats | None = None) -> None:
    b, lone = shard.beliefs, shard.graph.answers_per_task() < 2
    doubt = b.by_task(np.where(lone, LONE_DOUBT / (1 - LONE_DOUBT), 0) / b.n_classes) * b.sizes
    shard.beliefs = b.normalised(votes(shard, weights) + doubt)


def one_against_rest(shard: Shard, tables: Tables) -> Floats:
    """Each option's log odds by the workers' rates of hits and of false alarms on its class."""
    odds = np.empty(shard.graph.n_answers, np.float32)
    _against_rest(shard.tasks, tables, np.einsum("uas->ua", tables.cells), shard.clamped(), odds)
    np.log(odds, out=odds)
    if len(tables.discount):
        odds *= tables.discount[shard.graph.worker]
    return np.bincount(shard.places(), odds, len(shard.beliefs.p)).astype(np.float32)


@kernel
def _believe(
    tasks: Tasks, prior: Floats, tables: Tables, p: Floats, scratch: tuple[Ints, Floats, Floats]
) -> float:
    """Equations (8) and (9): b_i(s) is the prior times, for each answer a of a worker u,

    T_u(a | s) = (N_u(a, s) + kappa C_u(a | s)) / (N_u(s) + kappa), counted without task i.
    """
    start, worker, label, slot, gold, first, option = tasks
    table, met_table, accuracy, habit, errors, column, sizes, own, discount, _ = tables
    cells, met, rows, length = (
        table.ravel(),
        met_table.ravel(),
        index(len(sizes)),
        index(table.shape[2]),
    )
    room, kappa, change = len(column), np.float32(CELL_ANSWERS * (len(column) - 1)), 0.0
    at, mine, belief = scratch
    for i in range(len(gold)):
        base, width = index(first[i]), index(first[i + 1] - first[i])
        long = start[i + 1] - start[i] > FOLD or len(discount) > 0
        for j in range(width):
            at[j] = column[option[base + j]]
            mine[j] = clamped(p[base + j], option[base + j], gold[i])
            belief[j] = prior[base + j] * (room - width if option[base + j] == REST else 1)
            belief[j] = math.log(belief[j]) if long else belief[j]
        for e in range(index(start[i]), index(start[i + 1])):
            soon = index(worker[ahead(worker, e)])
            prefetch(cells, (soon * rows + index(column[index(label[ahead(worker, e)])])) * length)
            prefetch(met, soon * length)
            u, a = index(worker[e]), index(slot[e])
            row, right = at[a], accuracy[u, 0] - accuracy[u, 1] * mine[a]
            hit, miss = right * habit[u, row], (ONE - right) * habit[u, row]
            cell, part = (u * rows + row) * length, ONE / sizes[row]
            for j in range(width):
                taken = mine[j] if at[j] < own else ZERO
                coin = smaller(hit if j == a else miss * errors[row, at[j]], ONE)
                factor = larger(cells[cell + at[j]] - taken, ZERO) + kappa * coin
                factor *= (ONE if j == a else part) / (met[u * length + at[j]] - taken + kappa)
                if long:
                    belief[j] += math.log(factor) * (discount[u] if len(discount) else ONE)
                else:
                    belief[j] *= factor
        if long:
            exponentiate(belief, width)
        change += settle(belief, width, p, base)
    return change


@kernel
def _against_rest(tasks: Tasks, tables: Tables, said: Floats, p: Floats, odds: Floats) -> None:
    """Equation (10): for each answer a, P(a | class a) / P(a | any other class)."""
    start, worker, label, slot, _, first, _ = tasks
    cells, met, accuracy, _, _, column, _, own, _, _ = tables
    rivals = np.float32(len(column) - 2)
    for i in range(len(start) - 1):
        for e in range(index(start[i]), index(start[i + 1])):
            u, c, mine = (
                index(worker[e]),
                index(column[index(label[e])]),
                p[index(first[i] + slot[e])],
            )
            right = accuracy[u, 0] - accuracy[u, 1] * mine
            hits = alarms = on_class = elsewhere = ZERO
            if c < own:
                hits, on_class = cells[u, c, c] - mine, met[u, c] - mine
                alarms = larger(said[u, c] - ONE - hits, ZERO)
                elsewhere = larger(
                    ONE / accuracy[u, 1] - np.float32(CROWD_ANSWERS) - on_class, ZERO
                )
            hit = (larger(hits, ZERO) + RATE_ANSWERS * right) / (on_class + RATE_ANSWERS)
            odds[e] = (
                hit * (elsewhere + RATE_ANSWERS * rivals) / (alarms + RATE_ANSWERS * (ONE - right))
            )
