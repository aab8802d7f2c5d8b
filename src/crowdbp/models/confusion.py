"""Message passing with a confusion table for each worker: equations (7) to (9) of docs/method.md.

A worker's message to a task is how they answered their other tasks, shrunk toward one coin whose
errors fall as the whole crowd's do.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crowdbp.data.beliefs import REST
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shapes, Shard, Shards, Tasks, Totals
from crowdbp.engine.sweeps import run
from crowdbp.models.counts import Columns, Counts, add_counts
from crowdbp.models.majority import votes
from crowdbp.models.task_steps import clamped, exponentiate, settle
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import helper, index, kernel

ROW_ANSWERS = np.float32(5)  # the one-coin model counts as this many answers in a table's row
CROWD_ANSWERS = 4  # a worker's accuracy starts from this many answers at the crowd's
HABIT_ANSWERS = 2  # for each class: their use of the classes starts from so many at the crowd's
LONE_DOUBT = 0.2  # nothing contradicts a lone answer, so a sure start would stay sure
FOLD = 16  # a product of this many factors still fits a float64
# Tables go on drifting long after the labels have settled, to no gain in accuracy.
TOLERANCE = 5e-3
ZERO, ONE = np.float32(0), np.float32(1)
NONE = np.empty(0, np.float32)


class Tables(NamedTuple):
    """What a sweep needs to know of the workers, in single precision and by columns."""

    cells: Floats
    met: Floats
    accuracy: Floats  # a and b of each worker: without an answer right by x, it is a - b x
    habit: Floats  # how much more often than the crowd each worker names each column
    errors: Floats  # the crowd's share of wrong answers in each column, for each true column
    column: Ints
    sizes: Floats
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
    def of(cls, counts: Counts, discount: Floats = NONE) -> "Confusion":
        said, answers = counts.said, counts.columns.answers.astype(np.float32)
        usual = (said.sum(0) + counts.columns.sizes) / (answers.sum() + len(counts.shares))
        imagined = HABIT_ANSWERS * len(counts.shares)
        habit = (np.maximum(said - 1, 0) / usual + imagined) / (answers[:, None] - 1 + imagined)
        return cls(counts.columns, habit, discount)

    def begin(self, shard: Shard, local: Floats = NONE) -> Floats:
        """There are no messages to keep, only each option's factor on its class's share."""
        return local

    def shapes(self, shared: Tables) -> Shapes:
        return self.columns.shapes()

    def sweep(self, shard: Shard, messages: Floats, shared: Tables, totals: Totals) -> float:
        prior = shard.beliefs.by_class(shared.shares)
        if len(messages):
            prior *= messages
        change = _believe(shard.tasks, prior, shared, shard.beliefs.p)
        add_counts(shard, totals, shared.column)
        return change

    def update(self, shared: Tables, totals: Totals) -> Tables:
        return self.tables(Counts.of(self.columns, totals))

    def tables(self, counts: Counts) -> Tables:
        answers, sizes, k = self.columns.answers, self.columns.sizes, len(counts.shares)
        hits = counts.hits + CROWD_ANSWERS * (counts.hits.sum() + 2) / (answers.sum() + 3)
        others = np.maximum(answers - 1, 0) + CROWD_ANSWERS
        errors = np.einsum("uas->as", counts.cells)[:-1]
        errors += sizes[:, None] - np.eye(*errors.shape)  # one imagined error of every kind
        errors /= np.maximum(errors.sum(0), 1)
        accuracy = np.column_stack([hits / others, 1 / others]).astype(np.float32)
        shares = counts.shares if self.learn_shares else np.full(k, 1 / k)
        return Tables(
            counts.cells, counts.met, accuracy, self.habit, errors, self.columns.of, sizes,
            self.discount, shares,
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
    logits = np.zeros_like(shard.beliefs.p)
    false_alarms = np.einsum("uas->ua", tables.cells[:, :-1])
    _against_rest(shard.tasks, tables, false_alarms, shard.clamped(), logits)
    return logits


@kernel
def _believe(tasks: Tasks, prior: Floats, tables: Tables, p: Floats) -> float:
    """Equation (9): b_i(s) is the prior times T_u(answer | s) of each of the task's workers."""
    start, worker, slot, gold, first, option = tasks
    room, discount, change = len(tables.column), tables.discount, 0.0
    at, own, mine = np.empty(room, np.uintp), np.empty(room, p.dtype), np.empty(room, p.dtype)
    belief, logs, by_column = np.empty(room), np.zeros(room), np.zeros(room, p.dtype)
    for i in range(len(gold)):
        base, width = index(first[i]), index(first[i + 1] - first[i])
        # What the task added to the counts is taken away, to leave the other tasks' word.
        for j in range(width):
            at[j] = tables.column[option[base + j]]
            own[j] = clamped(p[base + j], option[base + j], gold[i])
            by_column[at[j]] += own[j]
            belief[j] = prior[base + j] * (room - width if option[base + j] == REST else 1)
        for j in range(width):
            mine[j] = by_column[at[j]]
        for e in range(index(start[i]), index(start[i + 1])):
            u = index(worker[e])
            power = discount[u] if len(discount) else ONE
            _multiply(tables, u, index(slot[e]), power, at, own, mine, width, belief)
            if (e - index(start[i])) % index(FOLD) == index(FOLD - 1):
                for j in range(width):
                    logs[j], belief[j] = logs[j] + math.log(belief[j]), 1.0
        if start[i + 1] - start[i] >= FOLD:
            for j in range(width):
                logs[j], belief[j] = 0.0, logs[j] + math.log(belief[j])
            exponentiate(belief, width)
        change += settle(belief, width, p, base)
        for j in range(width):
            by_column[at[j]] = 0
    return change


@helper
def _multiply(
    t: Tables, u: int, a: int, power: Any, at: Ints, own: Floats, mine: Floats, width: int,
    belief: Floats,
) -> None:  # fmt: skip
    """Equation (8): T_u(a | s) = (N_u(a, s) + kappa C_u(a | s)) / (N_u(s) + kappa), for each s."""
    row, right = at[a], t.accuracy[u, 0] - t.accuracy[u, 1] * own[a]
    habit, part, last = t.habit[u, row], ONE / t.sizes[row], index(t.cells.shape[1] - 1)
    hit = max(t.cells[u, last, row] - own[a], ZERO) + ROW_ANSWERS * min(right * habit, ONE)
    for j in range(width):
        wrong = t.cells[u, row, at[j]] - mine[j] + (own[a] if at[j] == row else ZERO)
        coin = min((ONE - right) * habit * t.errors[row, at[j]], ONE)
        miss = (max(wrong, ZERO) + ROW_ANSWERS * coin) * part
        factor = (hit if j == a else miss) / (t.met[u, at[j]] - mine[j] + ROW_ANSWERS)
        if at[j] == last:  # REST, on which every answer is wrong by definition, so it has no table
            factor = coin * part
        belief[j] *= factor if power == ONE else factor**power


@kernel
def _against_rest(tasks: Tasks, t: Tables, alarms: Floats, p: Floats, logits: Floats) -> None:
    """Equation (10): the log of P(a | class a) / P(a | any other class), added over the answers."""
    start, worker, slot, _, first, option = tasks
    rivals, last = np.float32(len(t.column) - 2), index(t.cells.shape[1] - 1)
    for i in range(len(start) - 1):
        for e in range(index(start[i]), index(start[i + 1])):
            u, j = index(worker[e]), index(first[i] + slot[e])
            own, c = p[j], index(t.column[option[j]])
            right, met = t.accuracy[u, 0] - t.accuracy[u, 1] * own, t.met[u, c] - own
            hit = (t.cells[u, last, c] - own + ROW_ANSWERS * right) / (met + ROW_ANSWERS)
            others = (ONE / t.accuracy[u, 1] - np.float32(CROWD_ANSWERS)) * t.sizes[c] - met
            wrong = max(alarms[u, c] - (ONE - own), ZERO) + ROW_ANSWERS * (ONE - right)
            odds = hit * (max(others, ZERO) + ROW_ANSWERS * rivals) / wrong
            logits[j] += math.log(odds) * (t.discount[u] if len(t.discount) else ONE)
