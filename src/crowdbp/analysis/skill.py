"""How well each worker's next answer would tell two classes apart."""

import numpy as np

from crowdbp.analysis.accuracy import learn_prior, summarise
from crowdbp.analysis.jury import Hearing
from crowdbp.analysis.record import CROWD_WEIGHT
from crowdbp.analysis.verdicts import SURE
from crowdbp.data.beliefs import ALL_LISTED
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.models.majority import places
from crowdbp.runtime.arrays import Floats

RARE = 0.1  # of an even share; rarer classes count for no more than this


def expected_skills(shards: Shards, hearing: Hearing, n: int) -> Floats:
    """For `n` workers, of whom those past the fitted ones are new: 0 for a guesser, at most 1.

    It is accuracy with every class weighed alike, since a worker who leans to the common class
    settles no contest. The count is against the model's beliefs, which at two or three answers a
    task rank workers better than the jury does. The jury only caps it.
    """
    k, record = shards.n_classes, hearing.bench.record
    if k == 1:
        return np.zeros(n)
    shares = hearing.believed.shares
    weights = (1 / np.maximum(k * shares, RARE)).astype(np.float32)
    right, met = shards.total(_weigh, {"sums": (2, n)}, weights)["sums"]
    crowd = (right.sum() + (1 + 1 / k) / 2) / (met.sum() + 1)
    accuracy = (right + CROWD_WEIGHT * crowd) / (met + CROWD_WEIGHT)
    known = accuracy[: shards.n_workers]
    at_best = summarise(hearing.evidence, learn_prior(hearing.evidence), (SURE,))[1]
    np.minimum(known, at_best, out=known)
    known[record.one_class] = 0  # their answer is known before it is asked for
    skill: Floats = (accuracy - 1 / k) / (1 - 1 / k)
    return skill


def _weigh(shard: Shard, totals: Totals, weights: Floats) -> None:
    g, beliefs = shard.graph, shard.beliefs
    size = g.answers_per_task()
    task = ((size > 1) | (g.gold != NO_GOLD)).astype(np.float32)
    right = beliefs.p[places(shard)] * weights[g.label] * np.repeat(task, size)
    if g.n_classes <= ALL_LISTED:  # with more, the weights are all 1
        task *= np.einsum("tc,c->t", beliefs.dense(), weights)
    for row, values in zip(totals["sums"], (right, np.repeat(task, size)), strict=True):
        row += np.bincount(g.worker, values, len(row))
