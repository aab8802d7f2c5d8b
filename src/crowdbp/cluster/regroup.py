"""Moves answers between nodes until each task is whole on one, chosen by a hash of its id."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdbp.cluster.lockstep import Lockstep
from crowdbp.io.cleaning.encode import Coded, Encoded
from crowdbp.io.cleaning.numbering import BLANK, Numbering, count_codes, recode
from crowdbp.io.columns import as_text
from crowdbp.io.peers import Peers
from crowdbp.runtime.arrays import Ints
from crowdbp.runtime.jit import index, kernel

_SEED = 0  # not one of Numbering's, whose table would fill unevenly


@dataclass
class _Piece:
    """One node's answers on another's tasks, in the order in which they were read."""

    ids: pl.Series
    turns: Ints  # when each id first appeared, among the reading node's distinct ids
    before: int  # how many such ids the earlier nodes have
    rows: dict[str, Ints]  # task, as a place in `ids`; worker and label, by their shared numbers
    time: pl.Series | None
    gold: pl.DataFrame


def regroup(answers: Encoded, peers: Lockstep) -> Encoded:
    """Uses up `answers`. Nodes read consecutive files, so a task's answers stay in file order.

    Workers and labels get the numbers that one machine would give them. Tasks are in order of first
    appearance, and their `first_rows` can be compared between nodes.
    """
    workers, labels = _share(answers.worker, peers), _share(answers.label, peers)
    pieces = peers.exchange(_cut(answers, peers))

    numbering, gold, turns = Numbering(), [], []
    for piece in pieces:
        known = numbering.count
        moved = numbering.add(piece.ids)
        turns.append(piece.turns[moved >= known].astype(np.int64) + piece.before)
        piece.ids, piece.turns = piece.ids.clear(), np.zeros(0, np.int32)
        recode(piece.rows["task"], moved)
        gold.append(piece.gold.with_columns(task=moved[piece.gold["task"].to_numpy()]))
    tasks = numbering.values()
    del numbering

    def joined(name: str, values: pl.Series, first: Ints) -> Coded:
        return Coded(np.concatenate([piece.rows.pop(name) for piece in pieces]), values, first)

    return Encoded(
        joined("task", tasks, np.concatenate(turns)),
        joined("worker", workers, np.arange(len(workers))),
        joined("label", labels, np.arange(len(labels))),
        [piece.time for piece in pieces if piece.time is not None],
        pl.concat(gold).unique(maintain_order=True),
        answers.watched,
    )


def _share(column: Coded, peers: Peers) -> pl.Series:
    """Every node's values. The column's codes become places among them."""
    values = peers.combine(column.values, _distinct)
    numbering = Numbering()
    numbering.add(values)
    recode(column.codes, numbering.add(column.values))
    return values


def _distinct(parts: list[pl.Series]) -> pl.Series:
    numbering = Numbering()
    for part in parts:
        numbering.add(part)
    return numbering.values()


def _cut(answers: Encoded, peers: Lockstep) -> list[_Piece]:
    ids, count = answers.task.values, len(peers.nodes)
    answers.task.first_rows = np.zeros(0, np.int64)
    if len(peers.either({ids.dtype} if len(ids) else set())) > 1:
        ids = as_text(ids)
    before = sum(peers.each(len(ids))[: peers.number])
    untimed = peers.either(len(answers.task.codes) > 0 and not answers.time)

    owner = (ids.hash(_SEED) % count).cast(pl.Int32).to_numpy(writable=True)
    owned = _Dealer(owner, count).deal(np.arange(len(ids), dtype=np.int32))
    place = np.empty(len(ids), np.int32)
    for codes in owned:
        place[codes] = np.arange(len(codes))
    marked = answers.gold["task"].to_numpy()
    gold = answers.gold.with_columns(task=place[marked], owner=owner[marked])

    row_owner = answers.task.codes.copy()
    recode(row_owner, owner)
    row_owner[row_owner == BLANK] = peers.number  # a row without a task is only to be counted
    dealer = _Dealer(row_owner, count)
    recode(answers.task.codes, place)
    del owner, place
    rows = {}
    for name in ("task", "worker", "label"):
        column: Coded = getattr(answers, name)
        rows[name] = dealer.deal(column.codes)
        column.codes, column.values = np.zeros(0, np.int32), column.values.clear()
    times: list[pl.Series | None] = [None] * count
    if not untimed:
        time = _one_column(answers.time)
        times = [time.gather(own) for own in dealer.deal(np.arange(len(time), dtype=np.int32))]
    answers.time = []
    del dealer, row_owner
    return [
        _Piece(
            ids.gather(owned[n]),
            owned[n],
            before,
            {name: dealt[n] for name, dealt in rows.items()},
            times[n],
            gold.filter(owner=n).drop("owner"),
        )
        for n in range(count)
    ]


def _one_column(parts: list[pl.Series]) -> pl.Series:
    if len({part.dtype for part in parts}) == 1:
        return pl.concat(parts)
    return pl.concat([pl.Series(dtype=pl.String), *map(as_text, parts)])


class _Dealer:
    """Cuts columns by each row's owner, in one pass however many owners there are."""

    def __init__(self, owner: Ints, count: int) -> None:
        self.owner, self.sizes = owner, count_codes(owner, count)

    def deal(self, column: Ints) -> list[Ints]:
        ends, dealt = np.cumsum(self.sizes), np.empty_like(column)
        _deal(column, self.owner, ends - self.sizes, dealt)
        return [part.copy() for part in np.split(dealt, ends[:-1])]  # each is freed once sent


@kernel
def _deal(column: Ints, owner: Ints, free: Ints, dealt: Ints) -> None:
    for row in range(len(column)):
        to = index(owner[row])
        dealt[index(free[to])] = column[row]
        free[to] += 1
