"""For each worker, the other whose answers are most like theirs, without comparing all pairs."""

from dataclasses import dataclass

import numpy as np

from crowdbp.analysis.record import NOBODY
from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.jit import index, kernel

FEWEST_SHARED = 20
MOST_DIFFERING = 0.15  # of the shared tasks
PASSES = 4  # each at least doubles the smallest set
CLASH = 5  # a differing answer outweighs this many equal ones, so one in six is the most allowed
SPARE_STEPS = 1 << 18  # of search on any shard, enough to compare every pair of a small crowd


@dataclass(frozen=True)
class Twins:
    """Links between workers who are alike, with counts of the tasks that both answered."""

    worker: Ints
    twin: Ints
    shared: Ints
    differing: Ints


def find_twins(shards: Shards, among: Flags) -> Twins:
    """Link those `among` the workers who are alike, so that each set of copies ends up connected.

    Everyone is linked to their nearest other, then to the nearest outside the set so formed, and so
    on (Boruvka's way to a spanning tree).
    """
    links = np.zeros((4, 0), np.int64)
    group: Ints = np.full(shards.n_workers, NOBODY, np.int32)
    for _ in range(PASSES):
        if np.count_nonzero(among & (group == NOBODY)) + len(np.unique(group[group >= 0])) < 2:
            break
        found = _nearest(shards, among, group)
        if not found.size:
            break
        links = np.concatenate([links, found], axis=1)
        group = connect(links[0], links[1], len(group))
        among = group != NOBODY
    return Twins(*links)


def connect(a: Ints, b: Ints, n: int) -> Ints:
    """Number each connected set of workers by its first member, given links from `a` to `b`."""
    group = np.full(n, NOBODY, np.int32)
    group[a], group[b] = a, b
    members = np.flatnonzero(group != NOBODY)
    while (group[a] != group[b]).any():
        least = np.minimum(group[a], group[b])
        np.minimum.at(group, group[a], least)
        np.minimum.at(group, group[b], least)
        while (group[members] != group[group[members]]).any():
            group[members] = group[group[members]]
    return group


def _nearest(shards: Shards, among: Flags, group: Ints) -> Ints:
    """Each shard names candidates from a sample of its answers, and all shards then count them."""
    named = np.concatenate(shards.each(_name_twins, among, group), axis=1)
    worker, other, _ = named[:, np.argsort(named[2], kind="stable")]
    twin = np.full(shards.n_workers, NOBODY, np.int32)
    twin[worker] = other  # the best named comes last, and so stands
    shared, differing = shards.total(_compare_twins, {"pairs": (len(twin), 2)}, twin)["pairs"].T
    close = np.flatnonzero((shared >= FEWEST_SHARED) & (differing <= MOST_DIFFERING * shared))
    return np.stack([close, twin[close], shared[close], differing[close]]).astype(np.int64)


def _name_twins(shard: Shard, among: Flags, group: Ints) -> Ints:
    """Columns of a worker, the likeliest twin and their likeness."""
    g = shard.graph
    load = np.bincount(g.worker, minlength=g.n_workers) * among
    size = g.n_answers / max(g.n_tasks, 1)
    steps = load // 2 + SPARE_STEPS // max(int(np.count_nonzero(load)), 1)
    sample = np.minimum(load, np.ceil(steps / max(size, 1)).astype(np.int64))
    twin, likeness = np.zeros(g.n_workers, np.int64), np.zeros(g.n_workers, np.int64)
    first = np.r_[0, np.cumsum(sample)]
    _search(g.start, g.worker, g.label, group, first, steps, twin, likeness)
    found = np.flatnonzero(likeness)
    return np.stack([found, twin[found], likeness[found]])


def _compare_twins(shard: Shard, totals: Totals, twin: Ints) -> None:
    g = shard.graph
    _compare(g.start, g.worker, g.label, twin, totals["pairs"])


@kernel
def _search(
    start: Ints, worker: Ints, label: Ints, group: Ints, first: Ints, steps: Ints,
    twin: Ints, likeness: Ints,
) -> None:  # fmt: skip
    """Look through the tasks of worker u, at most `first[u + 1] - first[u]`, for `steps[u]`."""
    n, stop = len(twin), first[1:]
    task, said = np.empty(first[n], np.int32), np.empty(first[n], np.int16)
    taken = np.zeros(n, np.int64)
    for i in range(len(start) - 1):
        for e in range(index(start[i]), index(start[i + 1])):
            u = index(worker[e])
            place = first[u] + taken[u]
            if place < stop[u] and start[i + 1] - start[i] > 1:
                task[place], said[place] = i, label[e]
                taken[u] += 1
    score, visitor, met = np.empty(n, np.int32), np.zeros(n, np.int32), np.empty(n, np.int32)
    for u in range(n):
        left, count = 4 * steps[u], 0
        for place in range(first[u], first[u] + taken[u]):
            begin, end = start[task[place]], start[task[place] + 1]
            if end - begin > left:
                continue
            left -= end - begin
            for e in range(index(begin), index(end)):
                v = index(worker[e])
                if visitor[v] != u + 1:
                    visitor[v], score[v], met[count] = u + 1, 0, v
                    count += 1
                score[v] += (CLASH + 1) * (label[e] == said[place]) - CLASH
        for m in range(count):
            v = index(met[m])
            apart = v != u and (group[u] == NOBODY or group[u] != group[v])
            if score[v] > likeness[u] and apart and stop[v] > first[v]:
                twin[u], likeness[u] = v, score[v]


@kernel
def _compare(start: Ints, worker: Ints, label: Ints, twin: Ints, pairs: Floats) -> None:
    latest = np.zeros(len(twin), np.int64)  # 1 + each worker's last answer so far
    for i in range(len(start) - 1):
        for e in range(start[i], start[i + 1]):
            latest[worker[e]] = e + 1
        for e in range(start[i], start[i + 1]):
            u = worker[e]
            if twin[u] != NOBODY and latest[twin[u]] > start[i]:
                pairs[u, 0] += 1
                pairs[u, 1] += label[latest[twin[u]] - 1] != label[e]
