"""Workers who are near-copies of each other, and giving each such group a single voice.

Independent workers agree by the product of their skills. So if a group agrees within itself by
`inside`, the others among themselves by `outside`, and the two sides by `across`, then
across^2 = inside * outside, however good either side is. A group that shares its mistakes falls
far short of that. No model can undo the harm afterwards, since every model starts from the vote.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.models.census import Census, busiest
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.jit import index, kernel

PANEL = 128  # only the busiest workers are compared, so that the pairs stay few
FEWEST_SHARED = 30  # tasks, for a pair's agreement to count
CLOSE = 0.6  # agreement above chance, below which workers are not near-copies
SHORTFALL = 0.8  # of across^2 against inside * outside
LOUD = 1 / 3  # a group with less of its tasks' answers cannot capture the vote
SAME_RULE = 0.8  # of the firings of the busier rule


@dataclass(frozen=True)
class Pairs:
    """Among the busiest workers: the tasks that two share, and those on which they agree."""

    workers: Ints
    shared: Floats
    agreed: Floats
    by_habit: Floats  # the share that they would agree on if each ignored the task

    @classmethod
    def count(cls, shards: Shards, answers: Floats) -> "Pairs":
        workers = np.flatnonzero(busiest(answers, PANEL) & (answers >= FEWEST_SHARED))
        seat = np.full(len(answers), -1, np.int16)
        seat[workers] = np.arange(len(workers))
        n = len(workers)
        totals = shards.total(_count, {"pairs": (2, n, n), "named": (n, shards.n_classes)}, seat)
        shared, agreed = totals["pairs"] + totals["pairs"].transpose(0, 2, 1)
        habits = totals["named"] / answers[workers, None]
        return cls(workers, shared, agreed, habits @ habits.T)


def find_copied_rules(pairs: Pairs, census: Census) -> list[Ints]:
    """Groups of rules that fire alike, the busiest first."""
    fired = census.answers[pairs.workers]
    alike = pairs.agreed >= SAME_RULE * np.maximum.outer(fired, fired)
    np.fill_diagonal(alike, True)
    free, groups = np.ones(len(fired), np.bool_), []
    for rule in np.lexsort((census.company[pairs.workers], -fired)):
        members = np.flatnonzero(alike[rule] & free)
        if free[rule] and len(members) > 1:
            groups.append(pairs.workers[members[np.argsort(-fired[members])]])
            free[members] = False
    return groups


def find_copied_workers(pairs: Pairs, census: Census) -> list[Ints]:
    """Groups that would outvote better workers, the most typical member first."""
    shared = np.where(pairs.shared >= FEWEST_SHARED, pairs.shared, 0)
    np.fill_diagonal(shared, 0)
    unlike = max(1 - float(census.shares @ census.shares), 1e-9)
    # Agreement above habit, of either sign and less luck's part, times the tasks shared.
    excess = (pairs.agreed - shared * pairs.by_habit) / unlike
    excess = np.sqrt(np.maximum(excess**2 - shared, 0)) * (shared > 0)
    loudness = (shared + np.diag(census.answers[pairs.workers])) / census.company[pairs.workers]
    clusters = [
        c for c in _clusters(shared, excess) if loudness[np.ix_(c, c)].sum(0).mean() >= LOUD
    ]
    groups: list[Ints] = []
    while clusters:
        shortfalls = [_shortfall(cluster, shared, excess) for cluster in clusters]
        if min(shortfalls) >= SHORTFALL:
            break
        group = clusters[int(np.argmin(shortfalls))]
        members = np.flatnonzero(group)
        members = members[np.argsort(-excess[members].sum(1) / shared[members].sum(1))]
        groups.append(pairs.workers[members])
        for table in (shared, excess):
            table[members[1:]] = table[:, members[1:]] = 0
        clusters = [cluster for cluster in clusters if not (cluster & group).any()]
    return groups


def _clusters(shared: Floats, excess: Floats) -> Iterator[Flags]:
    """Join the two closest clusters by mean agreement, for as long as they are close."""
    shared, excess, members = shared.copy(), excess.copy(), np.eye(len(shared), dtype=np.bool_)
    for _ in range(len(shared) - 1):
        closeness = excess / np.maximum(shared, 1)
        a, b = np.unravel_index(closeness.argmax(), closeness.shape)
        if closeness[a, b] < CLOSE:
            return
        for table in (shared, excess):
            table[a] = table[:, a] = table[a] + table[b]
            table[b] = table[:, b] = table[a, a] = 0
        members[a] |= members[b]
        yield members[a].copy()


def _shortfall(group: Flags, shared: Floats, excess: Floats) -> float:
    """across^2 / (inside * outside), or 1 where that is no reason to act."""
    others = ~group & shared[group].any(axis=0)
    blocks = np.ix_(group, group), np.ix_(group, others), np.ix_(others, others)
    if not all(shared[block].any() for block in blocks):
        return 1
    inside, across, outside = (excess[block].sum() / shared[block].sum() for block in blocks)
    noise = 1 / math.sqrt(min(np.median(shared[block][shared[block] > 0]) for block in blocks))
    best_other = (excess[blocks[1]].sum(0) / shared[blocks[1]].sum(0)).max()
    # Seen from the copies, it is the others who share mistakes. The closer side is the copies.
    # And if the others rate the group above any of themselves, its extra voices do little harm.
    acts = inside > outside and across**2 < best_other * outside
    return (
        float(across**2 / (inside * outside))
        if acts and inside * outside - across**2 > 2 * noise
        else 1
    )


@contextmanager
def one_voice_each(shards: Shards, groups: list[Ints]) -> Iterator[None]:
    """Within the block, a task holds only the answer of the first member of each group it met."""
    if not groups:
        yield
        return
    group, rank = np.full(shards.n_workers, -1), np.zeros(shards.n_workers, np.int64)
    for number, members in enumerate(groups):
        group[members], rank[members] = number, np.arange(len(members))
    shards.each(_thin, group, rank)
    yield
    shards.each(_restore)


def _thin(shard: Shard, group: Ints, rank: Ints) -> None:
    g = shard.kept["whole graph"] = shard.graph
    task = g.task()
    copies = np.flatnonzero(group[g.worker] >= 0)
    voice = task[copies].astype(np.int64) * PANEL + group[g.worker[copies]]
    order = np.argsort(voice * PANEL + rank[g.worker[copies]], kind="stable")
    keep = np.ones(g.n_answers, np.bool_)
    keep[copies[order[np.diff(voice[order], prepend=-1) == 0]]] = False
    start = np.append(0, np.cumsum(np.bincount(task[keep], minlength=g.n_tasks)))
    shard.graph = replace(g, start=start, worker=g.worker[keep], label=g.label[keep])
    _forget_graph(shard)


def _restore(shard: Shard) -> None:
    shard.graph = shard.kept.pop("whole graph")
    _forget_graph(shard)


def _forget_graph(shard: Shard) -> None:
    vars(shard).pop("slots", None)
    vars(shard).pop("longest_task", None)


def _count(shard: Shard, totals: Totals, seat: Ints) -> None:
    g = shard.graph
    seats, labels = np.empty((2, shard.longest_task), np.int64)
    _add_pairs(g.start, g.worker, g.label, seat, seats, labels, totals["pairs"], totals["named"])


@kernel
def _add_pairs(
    start: Ints, worker: Ints, label: Ints, seat: Ints, seats: Ints, labels: Ints, pairs: Floats,
    named: Floats,
) -> None:  # fmt: skip
    for i in range(len(start) - 1):
        seated = 0
        for e in range(index(start[i]), index(start[i + 1])):
            mine = seat[index(worker[e])]
            if mine >= 0:
                named[index(mine), index(label[e])] += 1
                for other in range(seated):
                    pairs[0, index(mine), index(seats[other])] += 1
                    pairs[1, index(mine), index(seats[other])] += labels[other] == label[e]
                seats[seated], labels[seated] = mine, label[e]
                seated += 1
