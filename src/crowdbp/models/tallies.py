"""Expected counts, added up at each level to which a confusion table backs off."""

from dataclasses import dataclass

import numpy as np

from crowdbp.engine.shards import Totals
from crowdbp.models.cells import Cells
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel
from crowdbp.runtime.simd import WIDTH, aligned, lane_sum, load, store

CROWD_ANSWERS = 4  # a worker's accuracy starts from this many answers at the crowd's
# How many answers a worker's one-coin model counts for in a row of their table.
LOOSEST, FIRMEST = 5.0, 200.0
CROWD_SCALE = 5.0  # the crowd's spread counts for about 20 of a worker's own answers
BLUR = 3.0  # doubt about the classes blurs the counts, and hides most of their spread
# The columns of `Tallies.brief`, which keeps what a cell needs within one cache line.
GIVEN, ASKED, BY_ALL, ROW = range(4)


@dataclass(frozen=True)
class Tallies:
    """All float32. Tables "by kind" have a column a kind, and are flat in a model without kinds."""

    given: Floats  # by kind: how often each cell's worker gave its answer on tasks of its class
    asked: Floats  # by kind: how often each row's worker met tasks of its class
    brief: Floats  # for each cell: those two over all kinds, `given` by all workers, and its row
    workers: Floats  # a, b and firmness; without an answer right by x, accuracy is a - b x
    errors: Floats  # for each class, the wrong answers on its tasks
    shares: Floats  # by kind: the tasks of each class


def tally(cells: Cells, answers: Floats, totals: Totals) -> Tallies:
    """`answers` is each worker's number of them. The crowd's counts start from one, not zero."""
    counts, shares = totals["counts"], totals["shares"]
    k, kinds = len(shares) - 1, counts.ndim == 2
    given, asked = aligned(counts.shape), aligned(by_kind(cells.n_rows, kinds))
    np.copyto(given, counts, casting="same_kind")
    brief = aligned((len(counts), 4))
    brief.view(np.uint32)[:, ROW] = cells.row
    hits, errors = np.zeros(len(answers)), np.full(k, max(k - 1.0, 1))
    _add_up(
        cells.worker, cells.option, cells.answer, cells.row, cells.pair, given, asked, brief,
        np.ones(cells.n_pairs), hits, errors,
    )  # fmt: skip
    hits += CROWD_ANSWERS * (hits.sum() + 2) / (answers.sum() + 3)
    others = np.maximum(answers - 1, 0) + CROWD_ANSWERS
    firmness = np.full(len(answers), LOOSEST)  # kinds need loose rows, to explain what is shared
    if not kinds:
        excess, scale = np.zeros((2, len(answers)))
        right = hits / (others + 1)
        _add_spread(cells.worker, cells.option, cells.answer, brief, right, errors, excess, scale)
        crowd = excess.sum() / max(scale.sum(), 1)
        spread = BLUR * (excess + CROWD_SCALE * crowd) / (scale + CROWD_SCALE)
        firmness = np.maximum(1 / np.maximum(spread, 1 / FIRMEST) - 1, LOOSEST)
    workers = np.column_stack([hits / others, 1 / others, firmness])
    shares = shares[:k] + shares[k] / k + 1  # the last row holds what tasks left to REST
    workers, errors, shares = (a.astype(np.float32) for a in (workers, errors, shares))
    return Tallies(given, asked, brief, workers, errors, shares)


def by_kind(rows: int, kinds: bool) -> tuple[int, ...]:
    """The shape of a table by kind."""
    return (rows, WIDTH) if kinds else (rows,)


@kernel
def _add_up(
    worker: Ints, option: Ints, answer: Ints, row: Ints, pair: Ints, given: Floats, asked: Floats,
    brief: Floats, pair_counts: Floats, hits: Floats, errors: Floats,
) -> None:  # fmt: skip
    for c in range(len(worker)):
        store(asked, row[c], load(asked, row[c]) + load(given, c))
        brief[c, GIVEN] = count = lane_sum(load(given, c))
        if option[c] == answer[c]:
            hits[index(worker[c])] += count
        else:
            pair_counts[index(pair[c])] += count
            errors[index(option[c])] += count
    for c in range(len(worker)):
        brief[c, ASKED] = lane_sum(load(asked, row[c]))
        brief[c, BY_ALL] = pair_counts[index(pair[c])]


@kernel
def _add_spread(
    worker: Ints, option: Ints, answer: Ints, brief: Floats, accuracy: Floats, errors: Floats,
    excess: Floats, scale: Floats,
) -> None:  # fmt: skip
    """How far workers stray from one coin: for a Dirichlet, excess / scale = 1 / (1 + firmness)."""
    for c in range(len(worker)):
        given, asked, right = brief[c, GIVEN], brief[c, ASKED], accuracy[index(worker[c])]
        wrong = (1 - right) * brief[c, BY_ALL] / errors[index(option[c])]
        p = right if option[c] == answer[c] else wrong
        weight = 1 / (asked + 1)  # or a few busy workers would speak for all
        excess[index(worker[c])] += weight * ((given - asked * p) ** 2 - asked * p * (1 - p))
        if asked > 1:
            scale[index(worker[c])] += weight * asked * (asked - 1) * p * (1 - p)
