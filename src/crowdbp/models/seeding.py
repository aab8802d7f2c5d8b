"""Where the confusion models start: classes from the vote, and kinds from who dissents."""

import numpy as np

from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.shards import Shard
from crowdbp.models.census import Census
from crowdbp.models.tallies import by_kind
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel
from crowdbp.runtime.simd import WIDTH, aligned, exp, filled, lane_max, lane_sum, load, store

# Both starts are nearly hard. Kinds that start alike stay alike, and tasks that start between
# classes make kinds that belong to neither.
VOTE_POWER = 8
TASTE_SCALE = 100.0
LONE_DOUBT = 0.4  # nothing contradicts a lone answer, so a sure start would stay sure


def draw_tastes(census: Census, seed: int) -> Floats:
    """A random liking of each worker for each kind.

    It is drawn for the worker's record, not their name or number, so that renaming workers or
    reordering rows changes nothing.
    """
    rng = np.random.default_rng(seed)
    facts = census.answers, census.company, census.support, census.named[:, 0]
    mixed = np.tile(rng.integers(2**63, size=WIDTH, dtype=np.uint64), (len(census.answers), 1))
    for fact in facts:
        mixed = (mixed + fact.astype(np.uint64)[:, None]) * (
            rng.integers(2**63, dtype=np.uint64) | 1
        )
        mixed ^= mixed >> 32
    return (mixed * 2.0**-64 * 2 * TASTE_SCALE - TASTE_SCALE).astype(np.float32)


def first_states(shard: Shard, tastes: Floats | None) -> Floats:
    g, b = shard.graph, shard.beliefs
    states = aligned(by_kind(len(b.p), tastes is not None))
    tastes = np.zeros(g.n_workers, np.float32) if tastes is None else tastes
    votes = np.empty(g.n_classes + 1)
    _fill(g.start, g.worker, shard.slots, g.gold, b.start, b.option, tastes, votes, states)
    return states


@kernel
def _fill(
    start: Ints, worker: Ints, slot: Ints, gold: Ints, first: Ints, option: Ints, tastes: Floats,
    votes: Floats, states: Floats,
) -> None:  # fmt: skip
    """A class's kinds are liked as by those who named it, less what all the task's workers like."""
    for i in range(len(gold)):
        n, base, width = start[i + 1] - start[i], first[i], first[i + 1] - first[i]
        for j in range(width):
            votes[j] = 1e-3
        liked = filled(states, 0)
        for e in range(index(start[i]), index(start[i + 1])):
            votes[index(slot[e])] += 1
            store(states, base + slot[e], load(states, base + slot[e]) + load(tastes, worker[e]))
            liked = liked + load(tastes, worker[e])
        total = 0.0
        for j in range(width):
            total += votes[j] ** VOTE_POWER
        for j in range(width):
            share = votes[j] ** VOTE_POWER / total
            if n == 1:
                share += LONE_DOUBT * (1 / width - share)
            if gold[i] != NO_GOLD:
                share = 1.0 * (option[base + j] == gold[i])
            if states.ndim == 1:
                store(states, base + j, share)
            else:
                logits = (load(states, base + j) - liked * (votes[j] / (n + 1e-3))) / np.sqrt(
                    n + 1e-3
                )
                kinds = exp(logits - lane_max(logits))
                store(states, base + j, kinds * (share / lane_sum(kinds)))
