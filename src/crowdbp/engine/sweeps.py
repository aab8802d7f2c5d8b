"""The one loop that fits every model."""

import math
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from crowdbp.data.prior import Prior
from crowdbp.engine.shards import Shapes, Shard, Shards, Totals
from crowdbp.runtime.progress import step

S = TypeVar("S")

MAX_SWEEPS = 100  # as in the paper
TOLERANCE = 1e-5  # likewise; here on the root mean square of the change in tasks' beliefs


class Model(Protocol[S]):
    """A way to pass messages. It holds only settings, so it is cheap to send to a node.

    `S` is what all shards share during a sweep: in the main, what is known of each worker.
    """

    @property
    def name(self) -> str: ...

    def begin(self, shard: Shard) -> Any:
        """Make the shard's messages, as they stand before the first sweep."""

    def shapes(self, shared: S) -> Shapes:
        """The totals that a sweep adds to."""

    def sweep(self, shard: Shard, messages: Any, shared: S, totals: Totals) -> float:
        """Renew messages and beliefs and add to the totals. Return the beliefs' squared change."""

    def update(self, shared: S, totals: Totals) -> S:
        """What to share in the next sweep, given the totals of all shards."""


@dataclass(frozen=True)
class Run(Generic[S]):
    """Where the sweeps ended. The beliefs stay in the shards."""

    shared: S
    totals: Totals
    sweeps: int
    converged: bool


@dataclass(frozen=True)
class Fit:
    """What fitting a model tells users, beside the beliefs."""

    sweeps: int = 0
    converged: bool = True
    prior: Prior | None = None  # the spread of accuracy, where the model has one
    findings: dict[str, Any] = field(default_factory=dict)  # for the summary, so JSON values only
    score: float = 0.0  # if known, the log probability of each answer given the others, summed


def run(
    model: Model[S],
    shards: Shards,
    shared: S,
    max_sweeps: int = MAX_SWEEPS,
    tolerance: float = TOLERANCE,
) -> Run[S]:
    """Sweep until the beliefs settle."""
    shards.each(_begin, model)
    sweeps, converged = 0, False
    while sweeps < max_sweeps and not converged:
        step(model.name)
        totals = shards.total(_sweep, {**model.shapes(shared), "change": (1,)}, model, shared)
        shared = model.update(shared, totals)
        sweeps += 1
        # The first sweep's change is measured from a start that nothing has been learned from.
        converged = sweeps > 1 and math.sqrt(totals["change"][0] / shards.n_tasks) < tolerance
    shards.each(_end)
    return Run(shared, totals, sweeps, converged)


def _begin(shard: Shard, model: Model[Any]) -> None:
    shard.kept["messages"] = model.begin(shard)


def _sweep(shard: Shard, totals: Totals, model: Model[S], shared: S) -> None:
    totals["change"] += model.sweep(shard, shard.kept["messages"], shared, totals)


def _end(shard: Shard) -> None:
    del shard.kept["messages"]
