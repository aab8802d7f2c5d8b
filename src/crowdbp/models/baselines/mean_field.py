"""EM and approximate mean field (AMF), which alternate a weighted vote with rating the workers.

Both follow Liu, Peng and Ihler, "Variational Inference for Crowdsourcing", NIPS 2012. Unlike belief
propagation they keep one accuracy a worker, and let an answer vouch for the worker who gave it.
"""

from dataclasses import dataclass

import numpy as np

from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shapes, Shard, Shards, Totals
from crowdbp.engine.sweeps import run
from crowdbp.models.counts import answers_per_worker
from crowdbp.models.majority import fit_majority
from crowdbp.models.weighted import GRAIN, is_mirrored, log_odds, weigh
from crowdbp.runtime.arrays import Floats

# A Beta(2, 1) prior's imagined answers, right and wrong: EM takes the mode and AMF the mean.
IMAGINED = {"em": (1, 0), "amf": (2, 1)}


@dataclass(frozen=True)
class MeanField:
    """Shares each worker's weight."""

    name: str
    n_classes: int
    answers: Floats  # of each worker

    def begin(self, shard: Shard) -> None:
        """There are no messages, only beliefs."""

    def shapes(self, shared: Floats) -> Shapes:
        return {"right": shared.shape}

    def sweep(self, shard: Shard, messages: None, shared: Floats, totals: Totals) -> float:
        return weigh(shard, shared, shard.graph.worker, totals["right"])

    def update(self, shared: Floats, totals: Totals) -> Floats:
        return self.rate(totals["right"])

    def rate(self, expected_right: Floats) -> Floats:
        right, wrong = IMAGINED[self.name]
        accuracy = (expected_right + right) / np.maximum(self.answers + right + wrong, 1)
        return log_odds(accuracy, self.n_classes)


def fit_mean_field(shards: Shards, name: str) -> Posterior:
    """Start from the vote, and once more from the opposite if that ends on the mirror solution."""
    model = MeanField(name, shards.n_classes, answers_per_worker(shards))
    fit_majority(shards)
    start = model.rate(shards.total(_count_expected, {"right": (shards.n_workers,)})["right"])
    done = run(model, shards, start)
    if not is_mirrored(shards, done.shared):
        return Posterior(shards, name, done.sweeps, done.converged)
    again = run(model, shards, -done.shared)
    return Posterior(shards, name, done.sweeps + again.sweeps, again.converged)


def _count_expected(shard: Shard, totals: Totals) -> None:
    right = np.rint(shard.clamped()[shard.places()] / GRAIN) * GRAIN
    totals["right"] += np.bincount(shard.graph.worker, right, shard.graph.n_workers)
