"""Message passing with a confusion table for each worker, and optionally for each kind of task.

A worker's message to a task is how they answered their other tasks: expected counts less this
task's own, each level shrunk toward the one above. Equations (7) to (10) of docs/method.md.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdbp.data.beliefs import ALL_LISTED, REST
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shapes, Shard, Shards, Totals
from crowdbp.engine.sweeps import run
from crowdbp.models.cells import Cells
from crowdbp.models.majority import clamp_gold
from crowdbp.models.seeding import first_states
from crowdbp.models.tallies import ASKED, BY_ALL, GIVEN, ROW, Tallies, by_kind, tally
from crowdbp.models.weighted import answers_per_worker
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import helper, index, kernel
from crowdbp.runtime.simd import (
    add_to,
    aligned,
    exp,
    filled,
    lane_max,
    lane_sum,
    larger,
    load,
    log,
    prefetch,
    store,
)

ZERO, ONE = np.float32(0), np.float32(1)
KIND_ANSWERS = 3  # for each wrong class: how many answers a worker's row counts for in a kind
# A product starts at HEADROOM, so that RUN factors of FLOOR and a share still fit a float32.
HEADROOM, FLOOR, RUN = np.float32(1e30), np.float32(1e-7), 8
TINY = np.float32(1e-37)
AHEAD = 48  # cells between asking for one and using it
# Tasks all move at once, so with full steps two that share workers swap kinds for ever.
KIND_STEP = np.float32(0.8)
# Tables go on drifting long after the labels have settled, to no gain in accuracy.
TOLERANCE = 5e-3


@dataclass(frozen=True)
class Confusion:
    """A task's state is its probability for each option and kind, with gold clamped."""

    n_classes: int
    n_cells: int
    kinds: bool
    scored: bool  # whether sweeps with kinds add up how well the other answers predict each
    cells: Cells
    answers: Floats  # of each worker

    @property
    def name(self) -> str:
        return "kinds" if self.kinds else "confusion"

    def __getstate__(self) -> dict[str, Any]:
        """Only `update` reads the large fields, and it never runs on a node."""
        return {**vars(self), "cells": None, "answers": None}

    def begin(self, shard: Shard, cell: Ints, states: Floats) -> tuple[Ints, Floats]:
        return cell, states

    def shapes(self, shared: Tallies | None) -> Shapes:
        return {
            "counts": by_kind(self.n_cells, self.kinds),
            "shares": by_kind(self.n_classes + 1, self.kinds),
            "score": (1,),
        }

    def sweep(
        self, shard: Shard, messages: tuple[Ints, Floats], shared: Tallies, totals: Totals
    ) -> float:
        cell, states = messages
        g, b, t = shard.graph, shard.beliefs, shared
        widest, longest = g.n_classes + 1, shard.longest_task
        n_factors = longest * min(widest, longest + ALL_LISTED) if self.scored else 0
        per_kind = KIND_ANSWERS * max(g.n_classes - 1, 1)
        change = _believe(
            g.start, g.worker, shard.slots, g.gold, b.start, b.option, b.p, cell,
            states, t.given, t.asked, t.brief.ravel(), t.brief.view(np.uint32).ravel(),
            t.workers.ravel(), t.errors, t.shares, float(t.shares.sum(dtype=np.float64)),
            np.float32(per_kind), totals["score"],
            aligned(by_kind(n_factors, self.kinds)), aligned(by_kind(widest, self.kinds)),
            aligned((widest,)), aligned((widest,)), *aligned((3, longest)),
        )  # fmt: skip
        count(shard, totals, cell, states)
        return change

    def update(self, shared: Tallies | None, totals: Totals) -> Tallies:
        return tally(self.cells, self.answers, totals)


def fit_confusion(shards: Shards) -> Posterior:
    fit = run_confusion(shards, Cells.number(shards), answers_per_worker(shards))
    shards.each(clamp_gold)
    return fit


def run_confusion(
    shards: Shards,
    cells: Cells,
    answers: Floats,
    tastes: Floats | None = None,
    scored: bool = False,
) -> Posterior:
    """Start from the vote; with `tastes`, tasks also have kinds. Gold's beliefs stay unclamped."""
    kinds = tastes is not None
    model = Confusion(shards.n_classes, len(cells.row), kinds, scored, cells, answers)
    states = shards.make(first_states, tastes)
    start = model.update(None, shards.total(count, model.shapes(None), cells.cell, states))
    done = run(model, shards, start, cells.cell, states, tolerance=TOLERANCE)
    score = float(done.totals["score"][0])
    return Posterior(shards, model.name, done.sweeps, done.converged, score=score)


def count(shard: Shard, totals: Totals, cell: Ints, states: Floats) -> None:
    g, b = shard.graph, shard.beliefs
    _count(g.start, b.start, b.option, cell, states, totals["counts"], totals["shares"])


@kernel
def _count(
    start: Ints, first: Ints, option: Ints, cell: Ints, states: Floats, counts: Floats,
    shares: Floats,
) -> None:  # fmt: skip
    """Equation (7): each answer adds its task's state to its worker's counts."""
    place = 0
    for i in range(len(start) - 1):
        options = range(index(first[i]), index(first[i + 1]))
        _fetch_ahead(counts, 1, cell, place, (start[i + 1] - start[i]) * (first[i + 1] - first[i]))
        for _ in range(start[i], start[i + 1]):
            for j in options:
                if option[j] != REST:
                    add_to(counts, cell[index(place)], load(states, j))
                place += 1
        for j in options:
            add_to(shares, len(shares) - 1 if option[j] == REST else option[j], load(states, j))


@kernel
def _believe(
    start: Ints, worker: Ints, slot: Ints, gold: Ints, first: Ints, option: Ints, p: Floats,
    cell: Ints, states: Floats, given: Floats, asked: Floats, brief: Floats, rows: Ints,
    workers: Floats, errors: Floats, shares: Floats, all_shares: float,
    per_kind: np.float32, score: Floats, factors: Floats, weights: Floats, own: Floats,
    votes: Floats, right: Floats, echoed: Floats, firm: Floats,
) -> float:  # fmt: skip
    """Equations (8) to (10). `rows` is `brief` read as integers; the last seven are scratch.

    A state is what the task added to the counts, so taking it away leaves the other tasks' word.
    """
    place, change = 0, 0.0
    each_share, n_kinds = np.float32(1 / all_shares), lane_sum(filled(states, 1))
    for i in range(len(gold)):
        low, n, base, width = start[i], start[i + 1] - start[i], first[i], first[i + 1] - first[i]
        _fetch_ahead(brief, 4, cell, place, n * width)
        if states.ndim == 2:
            _fetch_ahead(given, 1, cell, place, n * width)
        for j in range(width):
            own[j], votes[j] = lane_sum(load(states, base + j)), ZERO
        for e in range(n):
            u, a = worker[index(low + e)], index(slot[index(low + e)])
            right[e] = load(workers, 3 * u) - load(workers, 3 * u + 1) * own[a]
            firm[e] = load(workers, 3 * u + 2)
            votes[a] += ONE
        for e in range(n):
            echoed[e] = votes[index(slot[index(low + e)])]

        unlisted, top = all_shares, np.float32(-np.inf)
        for j in range(width):
            k, state, mine = option[index(base + j)], load(states, base + j), own[j]
            if k == REST:
                share = filled(states, unlisted / n_kinds)
                each_error = ONE / np.float32(len(errors) - 1)
            else:
                share = load(shares, k) - state
                each_error = ONE / larger(load(errors, k) - mine * (np.float32(n) - votes[j]), ONE)
                unlisted -= lane_sum(load(shares, k))
            product, logs = filled(states, HEADROOM), filled(states, 0)
            for e in range(n):
                if k == REST:
                    factor = filled(states, (ONE - right[e]) * each_error)
                else:
                    c = cell[index(place + e * width + j)]
                    error = (load(brief, 4 * c + BY_ALL) - mine * echoed[e]) * each_error
                    coin = (ONE - right[e]) * error
                    # Arithmetic, since a branch on the answer would be mispredicted.
                    coin += np.float32(slot[index(low + e)] == j) * (right[e] - coin)
                    seen = larger(load(brief, 4 * c + GIVEN) - mine, ZERO) + firm[e] * coin
                    row = seen / (load(brief, 4 * c + ASKED) - mine + firm[e])
                    factor = filled(states, row)
                    if states.ndim == 2:
                        factor = larger(load(given, c) - state, ZERO) + per_kind * row
                        factor = factor / (load(asked, rows[index(4 * c + ROW)]) - state + per_kind)
                factor = larger(factor, FLOOR)
                if states.ndim == 2 and len(factors):
                    store(factors, e * width + j, factor)
                if e & (RUN - 1) == 0 and e:
                    logs, product = logs + log(product), filled(states, HEADROOM)
                product = product * factor
            product = product * (larger(share, ONE) * each_share)
            if n > RUN:
                product = logs + log(product)
                top = larger(top, lane_max(product))
            store(weights, j, product)
        place += n * width

        for j in range(width if n > RUN else 0):
            store(weights, j, larger(exp(load(weights, j) - top), TINY))
        change += _renew(base, width, gold[i], option, weights, own, p, states)
        if states.ndim == 2 and len(factors):
            score[0] += _predict(n, width, weights, factors)
    return change


@helper
def _fetch_ahead(table: Floats, rows_a_cell: int, cell: Ints, place: int, count: int) -> None:
    """Ask for the cells that follow. In a flat table, neighbours share a cache line."""
    for at in range(place + AHEAD, place + AHEAD + count, 1 if table.ndim == 2 else 2):
        if at < len(cell):
            prefetch(table, rows_a_cell * cell[index(at)])


@helper
def _renew(
    base: int, width: int, gold: int, option: Ints, weights: Floats, sums: Floats, p: Floats,
    states: Floats,
) -> float:  # fmt: skip
    """Make a task's belief and state from its weights, which are left normalised and clamped."""
    total, change = ZERO, 0.0
    for j in range(width):
        sums[j] = lane_sum(load(weights, j))
        total += sums[j]
    scale = ONE / total
    for j in range(width):
        change += (sums[j] * scale - p[index(base + j)]) ** 2
        p[index(base + j)] = sums[j] * scale
        clamped = scale
        if gold != NO_GOLD:
            clamped = ONE / sums[j] if gold == option[base + j] else ZERO
        state = load(weights, j) * clamped
        store(weights, j, state)
        if states.ndim == 2:
            state = state * KIND_STEP + load(states, base + j) * (ONE - KIND_STEP)
        store(states, base + j, state)
    return change


@helper
def _predict(n: int, width: int, weights: Floats, factors: Floats) -> float:
    """The log probability of each of a task's answers given its others, summed."""
    logs, surprise = 0.0, 1.0
    for e in range(n):
        without = filled(weights, 0)
        for j in range(width):
            without = without + load(weights, j) / load(factors, e * width + j)
        surprise *= lane_sum(without)
        if surprise > 1e200:
            logs, surprise = logs + math.log(surprise), 1.0
    return -logs - math.log(surprise)
