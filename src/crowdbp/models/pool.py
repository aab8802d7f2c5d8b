"""The labels of a crowd that no model fits exactly: a rich model pooled with a weighted vote.

Equations (12) to (14) of docs/method.md; docs/default-model.md says how the constants were chosen.
Shards keep the two parts of the pool as "model" and "vote", for gold to weigh again.
"""

import numpy as np

from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.models.census import Census
from crowdbp.models.logits import believe, logits_of
from crowdbp.models.majority import places
from crowdbp.models.tallies import CROWD_ANSWERS
from crowdbp.runtime.arrays import Floats

MODEL_DOUBT = 0.01  # however sure the rich model is, it is taken to be wrong this often
VOTE_DOUBT = 0.5  # imagined answers, spread over the classes
LEAST_WEIGHT = 0.02  # an answer that nothing contradicts still decides its task
COIN_SHARE = 0.75
POWER = 0.5  # of each part of the pool, in a large crowd that is nearly one-coin
ANSWERS_POWER = 0.2  # the same shares of more answers count for a little more
CORRELATION_COST = 20.0  # the model takes answers for more independent than they are
MISFIT_COST = 2.0  # the further a crowd is from one coin, the less its agreement says of the truth
PANEL_COST = 4.0  # the habits of a few workers do not average out, and cannot be measured


def coin_share(n_classes: int) -> float:
    """One coin's share of the model. Tables grow with the square of the classes, and overfit."""
    return COIN_SHARE * (1 - 2 / n_classes)


def add_to_pool(shard: Shard, share: float) -> None:
    """Count the shard's present beliefs as this share of the rich model's."""
    logits = logits_of(shard.beliefs, MODEL_DOUBT / shard.graph.n_classes)
    shard.kept["model"] = shard.kept.get("model", 0) + share * logits


def pool(shards: Shards, answers: Floats, correlation: float, misfit: float) -> None:
    """Pool with an even vote, rate the workers by that, and pool again."""
    trust = 1 / (1 + CORRELATION_COST * max(correlation, 0))
    voices = answers.sum() ** 2 / (answers @ answers)
    power = float(POWER / (1 + MISFIT_COST * max(misfit, 0) + PANEL_COST / voices))
    hits = shards.total(_first_pool, {"hits": answers.shape}, trust, power)["hits"]
    hits += CROWD_ANSWERS * (hits.sum() + 1) / (answers.sum() + 2)
    counted = answers + CROWD_ANSWERS
    mean_weight = np.average(_weight(hits / counted, shards.n_classes), weights=answers)
    record = hits.astype(np.float32), (counted - 1).astype(np.float32)
    shards.each(_second_pool, *record, float(mean_weight), power)


def pool_rules(shards: Shards, census: Census) -> None:
    """Rules leave a confusion table nothing to learn, so their pool is a vote alone.

    Silence is the evidence: a rule that fires on most tasks cannot say much about any of them.
    """
    habit = census.answers / shards.n_tasks / np.where(census.one_sided(), 1, shards.n_classes)
    shards.each(vote_alone, np.maximum((1 - habit).clip(0) ** 2, LEAST_WEIGHT))


def forget_pool(shard: Shard) -> None:
    for part in ("model", "vote"):
        shard.kept.pop(part, None)


def vote_alone(shard: Shard, weights: Floats) -> None:
    believe(shard.beliefs, _vote(shard, weights[shard.graph.worker]))


def _first_pool(shard: Shard, totals: Totals, trust: float, power: float) -> None:
    g, b = shard.graph, shard.beliefs
    sharpness = _sharpness(shard, power)
    shard.kept["model"] *= trust * sharpness
    believe(b, shard.kept["model"] + sharpness * _vote(shard, None))
    totals["hits"] += np.bincount(g.worker, b.p[places(shard)], g.n_workers)


def _second_pool(
    shard: Shard, hits: Floats, others: Floats, mean_weight: float, power: float
) -> None:
    g, b = shard.graph, shard.beliefs
    accuracy = (hits[g.worker] - b.p[places(shard)]) / others[g.worker]  # none vouches for itself
    vote = _vote(shard, _weight(accuracy, g.n_classes) / mean_weight)
    shard.kept["vote"] = _sharpness(shard, power) * vote
    believe(b, shard.kept["model"] + shard.kept["vote"])


def _sharpness(shard: Shard, power: float) -> Floats:
    by_task = power * shard.graph.answers_per_task().astype(np.float32) ** ANSWERS_POWER
    return np.repeat(by_task, np.diff(shard.beliefs.start))


def _weight(accuracy: Floats, n_classes: int) -> Floats:
    accuracy = accuracy.clip(1e-6, 1 - 1e-6)
    weight: Floats = np.log(accuracy * (n_classes - 1) / (1 - accuracy)).clip(LEAST_WEIGHT)
    return weight


def _vote(shard: Shard, weights: Floats | None) -> Floats:
    votes = np.bincount(places(shard), weights, len(shard.beliefs.p)).astype(np.float32)
    logits: Floats = np.log(votes + VOTE_DOUBT / shard.graph.n_classes)
    return logits
