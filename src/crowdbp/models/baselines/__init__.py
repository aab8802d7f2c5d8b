"""The methods that the paper compares with belief propagation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crowdbp.data.prior import Prior
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.errors import InputError
from crowdbp.models.baselines.kos import fit_kos
from crowdbp.models.baselines.mean_field import fit_mean_field
from crowdbp.models.counts import answers_per_worker
from crowdbp.models.majority import fit_majority
from crowdbp.models.one_coin import fit_one_coin
from crowdbp.models.weighted import GRAIN, is_mirrored
from crowdbp.runtime.arrays import Floats

BINS = 30  # workers with up to this many answers keep their exact accuracy in a histogram
EDGE = 1e-3  # a spotless record does not make a worker infallible


def fit_baseline(shards: Shards, model: str) -> Posterior:
    """Fit `kos`, `em`, `amf` or `ebp`. None of them draws random numbers."""
    if model == "ebp":
        rounds = ebp_rounds(shards)
        first, second = next(rounds), next(rounds)
        return replace(second, sweeps=first.sweeps + second.sweeps)
    if model != "kos":
        return fit_mean_field(shards, model)
    if shards.n_classes > 2:
        raise InputError(
            f"The model kos is defined for two classes, and these answers have {shards.n_classes}."
            " Use another model, such as auto or one-coin."
        )
    # With a single class there is nothing to decide, and every method gives the same.
    return fit_kos(shards) if shards.n_classes == 2 else fit_mean_field(shards, "amf")


def ebp_rounds(shards: Shards) -> Iterator[Posterior]:
    """From the vote on: measure workers against the labels, then run BP with that as its prior."""
    answers = answers_per_worker(shards)
    posterior = fit_majority(shards.blank())
    while True:
        right = posterior.shards.total(_count_right, {"right": answers.shape})["right"]
        accuracy = right / np.maximum(answers, 1)
        if is_mirrored(shards, np.rint((2 * accuracy - 1) / GRAIN)):
            accuracy = 1 - accuracy
        posterior = fit_one_coin(shards.blank(), histogram(accuracy[answers > 0]))
        yield posterior


def histogram(accuracies: Floats) -> Prior:
    """The prior that puts each bin's share of the workers at their mean accuracy."""
    accuracies = np.sort(accuracies)
    bins = np.rint(accuracies * BINS).astype(np.intp)
    count, total = np.bincount(bins), np.bincount(bins, accuracies)
    used = count > 0
    return Prior((total[used] / count[used]).clip(EDGE, 1 - EDGE), count[used] / len(bins))


def _count_right(shard: Shard, totals: Totals) -> None:
    """Count the answers that name their task's label. Tied classes share the credit."""
    graph = shard.graph
    right = np.rint(shard.beliefs.chosen(graph.task(), graph.label) / GRAIN) * GRAIN
    totals["right"] += np.bincount(graph.worker, right, graph.n_workers)
