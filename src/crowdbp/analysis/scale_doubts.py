"""Which answers and gold stray furthest from the scores of a scale."""

import numpy as np

from crowdbp.analysis.doubts import Doubts, Found, least_likely, worst
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.shards import Shard
from crowdbp.models.scale.fit import ScalePosterior, scores_of
from crowdbp.models.scale.sweep import INTERCEPT, PRECISION, SLOPE, Shared
from crowdbp.runtime.arrays import Floats

SLIPS = 0.02  # the share of answers thought to have nothing to do with their task
WRONG_GOLD = 0.05


def doubtful_answers(posterior: ScalePosterior, limit: int) -> Doubts:
    """The answers that lie far from what their worker would give, going by the other answers."""
    return worst(posterior.shards.each(_doubt_answers, posterior.shared, limit), limit)


def doubtful_gold(posterior: ScalePosterior, limit: int) -> Doubts:
    """The gold that lies far from what the answers and the other gold suggest."""
    return worst(posterior.shards.each(_doubt_gold, limit), limit)


def _chance_wrong(surprise: Floats, prior: float) -> Floats:
    """A wrong value is taken to stray three times as widely as a right one."""
    chance: Floats = 1 / (1 + 3 * (1 - prior) / prior * np.exp(-4 / 9 * surprise**2))
    return chance


def _doubt_answers(shard: Shard, shared: Shared, limit: int) -> Found:
    graph, scores, w, units = shard.graph, scores_of(shard), shared.workers, shared.units
    task, u, crowd = graph.task(), graph.worker, w.population
    z, rows = units.standard(graph) + shared.bend[graph.label], shared.messages
    variance = 1 / np.maximum(1 / scores.variance[task] - rows[u, PRECISION], 1)
    pull = (scores.standard / scores.variance)[task] - rows[u, INTERCEPT] - rows[u, SLOPE] * z
    # An answer that is unlike its worker may yet be right, so it must surprise on both counts.
    lines = (w.offset[u], w.gain[u], w.noise[u]), (crowd.offset, crowd.gain, crowd.noise)
    own, typical = (
        np.abs(z - offset - gain * pull * variance) / np.sqrt(noise + gain**2 * variance)
        for offset, gain, noise in lines
    )
    right = 1 - _chance_wrong(np.minimum(own, typical), SLIPS) * (graph.gold[task] == NO_GOLD)
    e = least_likely(right, limit)
    return graph.n_tasks, [task[e], u[e], graph.label[e], scores.without_gold[task[e]], right[e]]


def _doubt_gold(shard: Shard, limit: int) -> Found:
    scores = scores_of(shard)
    task = least_likely(right := 1 - _chance_wrong(scores.surprise, WRONG_GOLD), limit)
    found = [task, 0 * task, shard.graph.gold[task], scores.predicted[task], right[task]]
    return shard.graph.n_tasks, found
