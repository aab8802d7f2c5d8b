"""How each worker has done by the posterior, and how firmly the answers show it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.posterior import Crowd, Posterior
from crowdbp.engine.shards import Shard, Totals
from crowdbp.models.counts import Columns, Counts
from crowdbp.runtime.arrays import Floats

NOBODY = -1
LEAST_PRIOR, MOST_PRIOR = 2.0, 10.0  # the crowd's accuracy counts as so many of a worker's answers
# Where no exact model fits, the beliefs themselves may be off, however many answers there are. This
# is that error's deviation in angles, for each root of doubt. benchmarks/workers.py measures it.
MODEL_ERROR = 0.21
GOLD_ANSWERS = 30  # so many answers on random gold halve its variance


@dataclass(frozen=True)
class Record:
    """Arrays have an entry for each worker. An answer is right by its class's probability, b."""

    crowd: Crowd
    counts: Counts
    checked: Floats  # answers on tasks with gold or with another answer
    on_gold: Floats
    doubt: Floats  # the sum of b (1 - b), which is the variance of the right answers
    paired_doubt: Floats  # the part of it on tasks with only two answers
    resolved: float  # the share of the variance of the tasks' classes that the beliefs explain

    @classmethod
    def of(cls, posterior: Posterior) -> "Record":
        shards = posterior.shards
        assert posterior.crowd, "only the default model's posterior describes the workers"
        totals = shards.total(_add_up, {"sums": (4, shards.n_workers), "squares": (1,)})
        counts = Counts.take(shards, Columns.choose(shards))
        chance = counts.shares @ counts.shares
        resolved = (totals["squares"][0] / shards.n_tasks - chance) / max(1 - chance, 1e-9)
        checked, on_gold, doubt, paired_doubt = totals["sums"]
        return cls(posterior.crowd, counts, checked, on_gold, doubt, paired_doubt, float(resolved))

    @property
    def answers(self) -> Floats:
        return self.counts.columns.answers

    @cached_property
    def prior(self) -> tuple[float, float]:
        """The mean and weight of a Beta prior on accuracy, by the moments of the crowd's."""
        n, hits = np.maximum(self.answers, 1), self.counts.hits
        say = self.checked / (self.checked + MOST_PRIOR)
        halfway = (1 + 1 / max(len(self.counts.shares), 2)) / 2
        mean = float((say @ (hits / n) + halfway) / (say.sum() + 1))
        variance = mean * (1 - mean)
        # Doubt hides a part of the workers' differences, and luck adds to them.
        spread = (hits / n - mean) ** 2 + self.doubt / n**2 - variance / n
        between = float((say @ spread + variance / (LEAST_PRIOR + 1)) / (say.sum() + 1))
        return mean, float(np.clip(variance / max(between, 1e-9) - 1, LEAST_PRIOR, MOST_PRIOR))

    @cached_property
    def accuracy(self) -> Floats:
        """The posterior mean."""
        mean, weight = self.prior
        shrunk: Floats = (self.counts.hits + weight * mean) / (self.answers + weight)
        return shrunk.clip(1e-9, 1 - 1e-9)

    @cached_property
    def worth(self) -> Floats:
        """The answers checked against gold that would tell as much: Louis's missing information.

        In a small panel each judge is measured by the others, so the doubt counts more than once.
        """
        p = self.accuracy
        known = np.clip(1 - self.doubt / (np.maximum(self.answers, 1) * p * (1 - p)), 0, 1)
        worth: Floats = self.answers * known ** (1 + min(3 / self._workers, 1))
        return np.minimum(worth, self.checked)

    @cached_property
    def model_error(self) -> Floats:
        """The deviation that no further answers would remove, on the scale of `arcsin(sqrt(p))`."""
        n, crowd = np.maximum(self.answers, 1), self.crowd
        left = (1 - crowd.exact) ** 2 / (1 + crowd.gold_is_random * self.on_gold / GOLD_ANSWERS)
        # Two workers alone can never show which of them errs.
        unsplit = self.paired_doubt / n * min(2 / self._workers, 1) ** 2
        error: Floats = np.sqrt(MODEL_ERROR**2 * left * self.doubt / n + unsplit**2)
        return error

    def accuracy_at(self, deviations: float) -> Floats:
        """A posterior quantile. On the scale of angles, a share's variance depends on n alone."""
        spread = np.sqrt(0.25 / (self.worth + self.prior[1] + 1) + self.model_error**2)
        angle = np.arcsin(np.sqrt(self.accuracy)) + deviations * spread
        quantile: Floats = np.sin(angle.clip(0, np.pi / 2)) ** 2
        return quantile

    @cached_property
    def _workers(self) -> float:
        """Their number, were all as busy as the one behind a random answer."""
        load = self.answers * self.crowd.discount
        return float(max(load.sum() ** 2 / max(load @ self.answers, 1), 1))


def _add_up(shard: Shard, totals: Totals) -> None:
    g, sizes = shard.graph, shard.graph.answers_per_task()
    right, known = shard.beliefs.p[shard.places()], g.gold != NO_GOLD
    p = shard.beliefs.p
    totals["squares"] += (p * p / np.maximum(shard.beliefs.sizes, 1)).sum(dtype=np.float64)
    doubt = right * (1 - right)
    each = np.repeat((sizes > 1) | known, sizes), np.repeat(known, sizes), doubt
    for row, values in zip(
        totals["sums"], (*each, doubt * np.repeat(sizes == 2, sizes)), strict=True
    ):
        row += np.bincount(g.worker, values, g.n_workers)
