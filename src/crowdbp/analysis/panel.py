"""How many independent workers the answers to a task are worth."""

from dataclasses import dataclass

import numpy as np

from crowdbp.analysis.record import NOBODY
from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import kernel


@dataclass(frozen=True)
class Panel:
    size: float  # answers on the average task that has any
    worth: float  # the independent answers that would tell as much
    company: Floats  # summed over each worker's tasks, the other voices there
    correlation: float  # between two voices' being right on one task


def weigh_panel(shards: Shards, accuracy: Floats, group: Ints) -> Panel:
    """A group is one voice. Voices that tend to err together count for less, by Kish's rule.

    That rule divides by the design effect: how much more the number of right answers varies from
    task to task than it would among independent workers of the same accuracy.
    """
    totals = shards.total(_add_up, {"sums": (4,), "company": (len(group),)}, accuracy, group)
    tasks, voices, spread, independent = totals["sums"]
    voices /= max(tasks, 1)
    effect = max(spread / independent, 1) if independent else 1
    worth = max(voices / effect, min(voices, 1))
    correlation = min((effect - 1) / max(voices - 1, 1), 0.99)
    size = shards.n_answers / max(tasks, 1)
    return Panel(float(size), float(worth), totals["company"], float(correlation))


def _add_up(shard: Shard, totals: Totals, accuracy: Floats, group: Ints) -> None:
    g, b = shard.graph, shard.beliefs
    p = shard.kept["jury"]
    _spread(
        g.start, g.worker, shard.slots, b.start, p, g.n_classes, accuracy, group,
        totals["sums"], totals["company"],
    )  # fmt: skip


@kernel
def _spread(
    start: Ints, worker: Ints, slot: Ints, first: Ints, p: Floats, k: int, accuracy: Floats,
    group: Ints, sums: Floats, company: Floats,
) -> None:  # fmt: skip
    votes, members = np.zeros(k + 1), np.zeros(len(group), np.int32)
    for i in range(len(start) - 1):
        begin, end = start[i], start[i + 1]
        for e in range(begin, end):
            if group[worker[e]] != NOBODY:
                members[group[worker[e]]] += 1
        voices = expected = variance = 0.0
        for e in range(begin, end):
            u = worker[e]
            part = 1.0 if group[u] == NOBODY else 1 / members[group[u]]
            voices += part
            votes[slot[e]] += part
            expected += part * accuracy[u]
            variance += part * accuracy[u] * (1 - accuracy[u])
        for e in range(begin, end):
            company[worker[e]] += voices - 1
            if group[worker[e]] != NOBODY:
                members[group[worker[e]]] = 0
        spread = 0.0
        for j in range(first[i + 1] - first[i]):
            spread += p[first[i] + j] * (votes[j] - expected) ** 2
            votes[j] = 0
        sums[0] += end > begin
        sums[1] += voices
        if end - begin > 1:
            sums[2] += spread
            sums[3] += variance
