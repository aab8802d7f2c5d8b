"""Answers that name no workers, where only each task's counts are known.

A class with n votes has a probability in proportion to (n + a) ** b. With b = 1 that is the chance
that the next answer names it, and as b grows it tends to the posterior for independent answers.
"""

import math
from dataclasses import replace

import numpy as np

from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shard, Shards
from crowdbp.models import registry
from crowdbp.runtime.arrays import Floats

POWER = 1.5  # b. Some tasks mislead most people, so a tenth vote tells less than a second.
USUAL_ACCURACY, USUAL_PAIRS = 0.75, 10  # what is assumed of a job that shows little
NOTE = (
    "The workers are unknown, so the labels are a vote, and the confidence rests on how often two"
    " answers on a task agree."
)


def fit_anonymous(shards: Shards) -> Posterior:
    vote, k = registry.fit(shards, "majority"), shards.n_classes
    if k > 1:
        agreeing, pairs = np.sum(vote.shards.each(_count_pairs), axis=0)
        usual = USUAL_ACCURACY**2 + (1 - USUAL_ACCURACY) ** 2 / (k - 1)
        agreement = (agreeing + USUAL_PAIRS * usual) / (pairs + USUAL_PAIRS)
        # Two answers of accuracy q agree with the chance q**2 + (1 - q)**2 / (k - 1).
        accuracy = (1 + math.sqrt(max(1e-4, (k - 1) * (k * agreement - 1)))) / k
        odds = accuracy * (k - 1) / (1 - accuracy)
        vote.shards.each(_believe, 1 / (odds ** (1 / POWER) - 1))  # so a lone answer gets q
    findings = {"chosen": "anonymous"}
    return replace(vote, model="auto", calibrated=True, findings=findings, notes=(NOTE,))


def _votes(shard: Shard) -> Floats:
    """For each option, from the shares of a plain vote."""
    answers = np.repeat(shard.graph.answers_per_task(), np.diff(shard.beliefs.start))
    votes: Floats = np.rint((shard.blind or shard.beliefs).p * answers)
    return votes


def _count_pairs(shard: Shard) -> tuple[float, float]:
    """The chance that two of a task's answers agree, summed, and the tasks that have two."""
    answers, votes = shard.graph.answers_per_task(), _votes(shard)
    agreeing = np.add.reduceat(votes * (votes - 1), shard.beliefs.start[:-1])
    used = (answers > 1) & (shard.graph.gold == NO_GOLD)
    return float(np.sum(agreeing[used] / (answers * (answers - 1.0))[used])), float(used.sum())


def _believe(shard: Shard, a: float) -> None:
    beliefs, width = shard.beliefs, np.diff(shard.beliefs.start)
    weights = beliefs.sizes * (_votes(shard) + a) ** POWER
    p = weights / np.repeat(np.add.reduceat(weights, beliefs.start[:-1]), width)
    beliefs.p[:] = p
    registry.withhold_certainty(shard)
