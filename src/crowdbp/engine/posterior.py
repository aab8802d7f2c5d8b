"""All that a fit returns."""

from dataclasses import dataclass, field, replace
from typing import Any

from crowdbp.data.beliefs import Beliefs
from crowdbp.data.prior import Prior
from crowdbp.engine.shards import LocalShards, Shard, Shards
from crowdbp.runtime.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Crowd:
    """How the workers depend on each other."""

    group: Ints  # for each worker, the first of those with whom they share their mistakes
    discount: Floats  # each worker's share of one independent voice
    rules: Flags  # the workers who name one class only, where such workers give most answers
    error_correlation: float  # between two workers' being right on one task
    exact: float  # the share of the beliefs that comes from models of independent workers
    gold_is_random: float  # the chance that the gold is a random sample of the tasks


@dataclass(frozen=True)
class Posterior:
    """What a model believes, given the answers. Nothing changes it once the fit has returned.

    What it holds of each task or answer is in the shards, which may be on a cluster's nodes.
    """

    shards: Shards  # each task's probability for each class
    model: str
    sweeps: int = 0
    converged: bool = True
    prior: Prior | None = None  # the spread of accuracy, where the model has one
    findings: dict[str, Any] = field(default_factory=dict)  # for the summary, so JSON values only
    notes: tuple[str, ...] = ()  # the same in sentences
    calibrated: bool = True  # False where the confidence ranks tasks but is no probability
    crowd: Crowd | None = None  # only the default model studies it

    def beliefs(self) -> Beliefs:
        """Those of every task, copied to this process."""
        return Beliefs.join(self.shards.each(_beliefs))

    def first(self, n_tasks: int) -> "Posterior":
        """Of the first so many tasks. After a warm start, those are the new batch's."""
        if n_tasks == self.shards.n_tasks:
            return self
        assert isinstance(self.shards, LocalShards), "a warm start is gathered on one machine"
        return replace(self, shards=self.shards.first(n_tasks))


def _beliefs(shard: Shard) -> Beliefs:
    return shard.beliefs
