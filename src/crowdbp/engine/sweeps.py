"""The one loop that fits every model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from crowdbp.engine.shards import Shapes, Shard, Sharded, Shards, Totals
from crowdbp.runtime.progress import step

S = TypeVar("S")
M = TypeVar("M")

MAX_SWEEPS = 100  # as in the paper
TOLERANCE = 1e-5  # likewise; here on the root mean square of the change in tasks' beliefs


class Model(Protocol[S, M]):
    """A way to pass messages. It holds only settings, so it is cheap to send to a node.

    `S` is what all shards share during a sweep: in the main, what is known of each worker.
    `M` is what each shard keeps from one sweep to the next: in the main, a message an answer.
    """

    @property
    def name(self) -> str: ...

    @property
    def begin(self) -> Callable[..., M]:
        """`begin(shard, *given)` makes the shard's messages, as they stand before any sweep."""

    def shapes(self, shared: S) -> Shapes:
        """The totals that a sweep adds to."""

    def sweep(self, shard: Shard, messages: M, shared: S, totals: Totals) -> float:
        """Renew messages and beliefs and add to the totals. Return the beliefs' squared change."""

    def update(self, shared: S, totals: Totals) -> S:
        """What to share in the next sweep, given the totals of all shards."""


@dataclass(frozen=True)
class Run(Generic[S, M]):
    """Where the sweeps ended. The beliefs stay in the shards."""

    shared: S
    messages: Sharded[M]
    totals: Totals
    sweeps: int
    converged: bool


def run(
    model: Model[S, M],
    shards: Shards,
    shared: S,
    *given: Any,
    max_sweeps: int = MAX_SWEEPS,
    tolerance: float = TOLERANCE,
) -> Run[S, M]:
    """Sweep until the beliefs settle."""
    messages = shards.make(model.begin, *given)
    sweeps, converged = 0, False
    while sweeps < max_sweeps and not converged:
        step(model.name)
        shapes = {**model.shapes(shared), "change": (1,)}
        totals = shards.total(_sweep, shapes, model, messages, shared)
        shared = model.update(shared, totals)
        sweeps += 1
        # The first sweep's change is measured from a start that nothing has been learned from.
        converged = sweeps > 1 and math.sqrt(totals["change"][0] / shards.n_tasks) < tolerance
    return Run(shared, messages, totals, sweeps, converged)


def _sweep(shard: Shard, totals: Totals, model: Model[S, M], messages: M, shared: S) -> None:
    totals["change"] += model.sweep(shard, messages, shared, totals)
