"""Tasks cut into shards, which exchange only totals.

Everything that reads the answers is a job on one shard. `Shards.total` adds up what the jobs count,
`Shards.each` collects what they return, and `Shards.make` leaves it where it is, so the same code
runs on threads and on a cluster. Jobs and their arguments must pickle. A job must not change its
arguments, other than its own piece of a `Sharded`.
"""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from crowdbp.data.beliefs import Beliefs
from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.data.scale import Scores
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.simd import aligned

T = TypeVar("T")
Totals = dict[str, Floats]
Shapes = dict[str, tuple[int, ...]]

MOST_ANSWERS = 1 << 20  # a job on this many ends soon enough for Ctrl-C, and its scratch is small
FEWEST_ANSWERS = 1 << 14  # below this a second thread costs more than it saves


class Tasks(NamedTuple):
    """A shard's fixed wiring, as kernels take it. `Graph` and `Beliefs` explain the arrays."""

    start: Ints
    worker: Ints
    label: Ints
    slot: Ints  # the place of each answer's class among its task's options
    gold: Ints
    first: Ints  # where each task's options start
    option: Ints


@dataclass
class Shard:
    """Some tasks with all their answers. Workers and classes keep their global numbers.

    Results are gathered from a cluster, and cut to a batch, by `join`, `part` and `take` alone.
    """

    graph: Graph
    beliefs: Beliefs  # a model fills in the probabilities
    scores: Scores | None = None  # which the model of a scale gives instead
    blind: Beliefs | None = None  # the same, but with gold tasks as their answers alone have them

    @classmethod
    def of(cls, graph: Graph) -> "Shard":
        return cls(graph, Beliefs.blank(graph))

    @classmethod
    def join(cls, parts: Sequence["Shard"]) -> "Shard":
        whole = cls(Graph.join([p.graph for p in parts]), Beliefs.join([p.beliefs for p in parts]))
        if scores := [p.scores for p in parts if p.scores]:
            whole.scores = Scores.join(scores)
        if any(p.blind for p in parts):
            whole.blind = Beliefs.join([p.blind or p.beliefs for p in parts])
        return whole

    def part(self, first: int, stop: int) -> "Shard":
        scores = self.scores and self.scores.take(slice(first, stop))
        blind = self.blind and self.blind.part(first, stop)
        return Shard(self.graph.part(first, stop), self.beliefs.part(first, stop), scores, blind)

    def take(self, tasks: Ints) -> "Shard":
        scores = self.scores and self.scores.take(tasks)
        blind = self.blind and self.blind.take(tasks)
        return Shard(self.graph.take(tasks), self.beliefs.take(tasks), scores, blind)

    def blank(self) -> "Shard":
        """The same answers, with probabilities of its own for a model to fill in."""
        p = self.beliefs.p
        blank = Shard(self.graph, replace(self.beliefs, p=np.zeros(p.shape, p.dtype)))
        blank.slots = self.slots
        return blank

    def without_gold(self) -> "Shard":
        """The same answers and the very same beliefs."""
        hidden = Shard(
            replace(self.graph, gold=np.full_like(self.graph.gold, NO_GOLD)), self.beliefs
        )
        hidden.slots = self.slots
        return hidden

    def has_gold(self) -> bool:
        return bool(self.graph.gold.max(initial=NO_GOLD) != NO_GOLD)

    def clamped(self) -> Floats:
        """The probabilities, but with all of a gold task's on its known class."""
        return self.beliefs.clamped(self.graph.gold) if self.has_gold() else self.beliefs.p

    @cached_property
    def slots(self) -> Ints:
        """The place of each answer's class among its task's options."""
        return self.beliefs.slots(self.graph)

    def places(self) -> Ints:
        """Where in the beliefs each answer's class stands."""
        found: Ints = np.repeat(self.beliefs.start[:-1], self.graph.answers_per_task()) + self.slots
        return found

    @property
    def tasks(self) -> Tasks:
        g, b = self.graph, self.beliefs
        return Tasks(g.start, g.worker, g.label, self.slots, g.gold, b.start, b.option)


class Sharded(Generic[T]):
    """A handle on one value a shard, which stays where its shard is until the handle is dropped.

    Given as an argument of a job, and not inside one, it arrives as that shard's own piece.
    """


class Shards(Sharded[Shard], ABC):
    """All the shards of one crowd, wherever they are."""

    n_tasks: int
    n_workers: int
    n_classes: int
    n_answers: int

    @abstractmethod
    def total(self, job: Callable[..., None], shapes: Shapes, *args: Any) -> Totals:
        """Run `job(shard, totals, *args)`, which adds to float64 totals, on every shard."""

    @abstractmethod
    def each(self, job: Callable[..., T], *args: Any) -> list[T]:
        """Return `job(shard, *args)` of every shard, in a fixed order."""

    @abstractmethod
    def make(self, job: Callable[..., T], *args: Any) -> Sharded[T]:
        """Keep `job(shard, *args)` beside every shard."""

    @abstractmethod
    def derive(self, job: Callable[..., Shard], *args: Any) -> "Shards":
        """The shards that `job(shard, *args)` returns, which must hold the same tasks."""

    def blank(self) -> "Shards":
        """The same answers with beliefs of their own, so that one fit never changes another's."""
        return self.derive(Shard.blank)


@dataclass
class Pieces(Sharded[T]):
    """A value for each shard of this process."""

    pieces: list[T]


class LocalShards(Shards):
    """Shards in this process. Each thread has a fixed run of them, so sums have a fixed order."""

    def __init__(self, shards: Sequence[Shard], threads: int | None = None) -> None:
        self.pieces = list(shards)  # none, on a node that a small crowd left without a task
        self.threads = max(1, min(threads or usable_cores(), len(shards)))
        self.n_tasks = sum(shard.graph.n_tasks for shard in shards)
        self.n_answers = sum(shard.graph.n_answers for shard in shards)
        self.n_workers = max((shard.graph.n_workers for shard in shards), default=0)
        self.n_classes = max((shard.graph.n_classes for shard in shards), default=0)

    @classmethod
    def of(cls, whole: Graph | Shard, threads: int | None = None) -> "LocalShards":
        """Cut a graph, or a fitted one, into shards with equally many answers."""
        graph = whole if isinstance(whole, Graph) else whole.graph
        threads = max(1, min(threads or usable_cores(), graph.n_answers // FEWEST_ANSWERS))
        count = threads * (graph.n_answers // (threads * MOST_ANSWERS) + 1)
        inner = np.searchsorted(graph.start, np.arange(1, count) * (graph.n_answers / count))
        cuts = pairwise(sorted({0, *inner.tolist(), graph.n_tasks}))
        parts = (whole.part(*cut) for cut in cuts)
        return cls([Shard.of(part) if isinstance(part, Graph) else part for part in parts], threads)

    def total(self, job: Callable[..., None], shapes: Shapes, *args: Any) -> Totals:
        def add_up(calls: Iterator[list[Any]]) -> Totals:
            totals: Totals = {name: aligned(shape, np.float64) for name, shape in shapes.items()}
            for shard, *own in calls:
                job(shard, totals, *own)
            return totals

        return add_totals(self._on_threads(add_up, args))

    def each(self, job: Callable[..., T], *args: Any) -> list[T]:
        runs = self._on_threads(lambda calls: [job(*call) for call in calls], args)
        return [result for run in runs for result in run]

    def make(self, job: Callable[..., T], *args: Any) -> Pieces[T]:
        return Pieces(self.each(job, *args))

    def derive(self, job: Callable[..., Shard], *args: Any) -> "LocalShards":
        return LocalShards(self.each(job, *args), self.threads)

    def first(self, n_tasks: int) -> "LocalShards":
        """The first so many tasks, which share these shards' memory."""
        parts = []
        for shard in self.pieces:
            if n_tasks > 0:
                parts.append(shard.part(0, min(n_tasks, shard.graph.n_tasks)))
            n_tasks -= shard.graph.n_tasks
        return LocalShards(parts, self.threads)

    def _on_threads(self, work: Callable[[Iterator[list[Any]]], T], args: Sequence[Any]) -> list[T]:
        """`work` is given, for each shard of its thread's run, the shard and its own arguments."""
        calls = [
            [
                arg.pieces[n] if isinstance(arg, Pieces | LocalShards) else arg
                for arg in (self, *args)
            ]
            for n in range(len(self.pieces))
        ]
        if self.threads == 1:
            return [work(iter(calls))]
        stopped = threading.Event()

        def run(number: int) -> T:
            first, stop = (len(calls) * n // self.threads for n in (number, number + 1))
            return work(call for call in calls[first:stop] if not stopped.is_set())

        # No thread outlives the call, so a process may fork between calls. The caller only waits,
        # since Ctrl-C landing inside Numba's compiler can leave its lock held against the others.
        with ThreadPoolExecutor(self.threads) as pool:
            try:
                return list(pool.map(run, range(self.threads)))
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
