"""Tasks cut into shards, which exchange only totals.

Everything that reads the answers is a job on one shard. `Shards.total` adds up what the jobs count
and `Shards.each` collects what they return, so the same code runs on threads and on a cluster.
Jobs and their arguments must pickle, and a job must not change its arguments.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np

from crowdbp.data.beliefs import Beliefs
from crowdbp.data.graph import Graph
from crowdbp.runtime.arrays import Floats
from crowdbp.runtime.simd import aligned

T = TypeVar("T")
Totals = dict[str, Floats]
Shapes = dict[str, tuple[int, ...]]

MOST_ANSWERS = 1 << 20  # a job on this many ends soon enough for Ctrl-C, and its scratch is small
FEWEST_ANSWERS = 1 << 14  # below this a second thread costs more than it saves


@dataclass
class Shard:
    """Some tasks with all their answers. Workers and classes keep their global numbers."""

    graph: Graph
    beliefs: Beliefs  # a model fills in the probabilities
    kept: dict[str, Any] = field(default_factory=dict)  # what jobs keep between calls

    @classmethod
    def of(cls, graph: Graph) -> "Shard":
        return cls(graph, Beliefs.blank(graph))

    @cached_property
    def longest_task(self) -> int:
        """The most answers that a task has, which sizes kernels' scratch."""
        return int(self.graph.answers_per_task().max())


class Shards(Protocol):
    """All the shards of one crowd, wherever they are."""

    n_tasks: int
    n_workers: int
    n_classes: int
    n_answers: int

    def total(self, job: Callable[..., None], shapes: Shapes, *args: Any) -> Totals:
        """Run `job(shard, totals, *args)`, which adds to float64 totals, on every shard."""
        ...

    def each(self, job: Callable[..., T], *args: Any) -> list[T]:
        """Return `job(shard, *args)` of every shard, in a fixed order."""
        ...


class LocalShards:
    """Shards in this process. Each thread has a fixed run of them, so sums have a fixed order."""

    def __init__(self, shards: Sequence[Shard], threads: int | None = None) -> None:
        self.shards = list(shards)
        self.threads = min(threads or usable_cores(), len(shards))
        self.n_tasks = sum(shard.graph.n_tasks for shard in shards)
        self.n_answers = sum(shard.graph.n_answers for shard in shards)
        self.n_workers = shards[0].graph.n_workers
        self.n_classes = shards[0].graph.n_classes

    @classmethod
    def of(
        cls, graph: Graph, threads: int | None = None, beliefs: Beliefs | None = None
    ) -> "LocalShards":
        """Cut a graph, and any beliefs held about it, into shards with equally many answers."""
        lanes = max(1, min(threads or usable_cores(), graph.n_answers // FEWEST_ANSWERS))
        count = lanes * (graph.n_answers // (lanes * MOST_ANSWERS) + 1)
        inner = np.searchsorted(graph.start, np.arange(1, count) * (graph.n_answers / count))
        cuts = list(pairwise(sorted({0, *inner.tolist(), graph.n_tasks})))
        if beliefs is None:
            return cls([Shard.of(graph.part(*cut)) for cut in cuts], lanes)
        return cls([Shard(graph.part(*cut), beliefs.part(*cut)) for cut in cuts], lanes)

    def total(self, job: Callable[..., None], shapes: Shapes, *args: Any) -> Totals:
        def add_up(shards: Iterator[Shard]) -> Totals:
            totals: Totals = {name: aligned(shape, np.float64) for name, shape in shapes.items()}
            for shard in shards:
                job(shard, totals, *args)
            return totals

        return add_totals(self._in_lanes(add_up))

    def each(self, job: Callable[..., T], *args: Any) -> list[T]:
        lanes = self._in_lanes(lambda shards: [job(shard, *args) for shard in shards])
        return [result for lane in lanes for result in lane]

    def beliefs(self) -> Beliefs:
        return Beliefs.join([shard.beliefs for shard in self.shards])

    def _in_lanes(self, work: Callable[[Iterator[Shard]], T]) -> list[T]:
        if self.threads == 1:
            return [work(iter(self.shards))]
        stopped = threading.Event()

        def lane(number: int) -> T:
            first, stop = (len(self.shards) * n // self.threads for n in (number, number + 1))
            return work(shard for shard in self.shards[first:stop] if not stopped.is_set())

        # No thread outlives the call, so a process may fork between calls. The caller only waits,
        # since Ctrl-C landing inside Numba's compiler can leave its lock held against the others.
        with ThreadPoolExecutor(self.threads) as pool:
            try:
                return list(pool.map(lane, range(self.threads)))
            finally:
                stopped.set()


def add_totals(parts: Sequence[Totals]) -> Totals:
    """Add the later parts into the first."""
    for part in parts[1:]:
        for name, total in parts[0].items():
            total += part[name]
    return parts[0]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
