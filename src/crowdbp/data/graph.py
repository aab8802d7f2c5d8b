"""The task-worker graph, as integer arrays that nothing changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdbp.runtime.arrays import Ints, slices, starts, take_runs
from crowdbp.runtime.jit import kernel
from crowdbp.runtime.simd import prefetch

NO_GOLD = -1
MAX_CLASSES = 10_000  # fits the 16 bits in which a class is stored
AHEAD = 16  # steps by which scattered memory is asked for early; about what a core keeps in flight
_AT_ONCE = 1 << 21  # answers that a kernel handles between two chances for Ctrl-C


@dataclass(frozen=True)
class Graph:
    """Answers grouped by task. Those of task i are at `start[i]:start[i + 1]`, and may be none."""

    start: Ints  # int64, one more than there are tasks
    worker: Ints  # int32, who gave each answer
    label: Ints  # int16, the class that each answer names
    gold: Ints  # int16, each task's known class, or NO_GOLD
    n_workers: int
    n_classes: int

    @classmethod
    def from_answers(
        cls,
        task: Ints,
        worker: Ints,
        label: Ints,
        *,
        n_tasks: int,
        n_workers: int,
        n_classes: int,
        gold: Ints | None = None,
    ) -> "Graph":
        """Group coded answers by task, keeping their order within a task."""
        start = np.zeros(n_tasks + 2, np.int64)
        workers, labels = np.empty(len(task), np.int32), np.empty(len(task), np.int16)
        # A counting sort. Counts sit two places up, so that filling leaves each start behind.
        for part in slices(len(task), _AT_ONCE):
            _count(np.require(task[part], np.int32, ["C", "W"]), start)
        np.cumsum(start, out=start)
        for part in slices(len(task), _AT_ONCE):
            _place(
                np.require(task[part], np.int32, ["C", "W"]),
                np.require(worker[part], np.int32, ["C", "W"]),
                np.require(label[part], np.int16, ["C", "W"]),
                start,
                workers,
                labels,
            )
        known = np.full(n_tasks, NO_GOLD, np.int16) if gold is None else gold.astype(np.int16)
        return cls(start[:-1], workers, labels, known, n_workers, n_classes)

    @classmethod
    def join(cls, parts: Sequence["Graph"]) -> "Graph":
        """The tasks of graphs that number workers and classes alike, one after another."""
        return replace(
            parts[0],
            start=starts(np.concatenate([part.answers_per_task() for part in parts])),
            worker=np.concatenate([part.worker for part in parts]),
            label=np.concatenate([part.label for part in parts]),
            gold=np.concatenate([part.gold for part in parts]),
        )

    @property
    def n_tasks(self) -> int:
        return len(self.gold)

    @property
    def n_answers(self) -> int:
        return len(self.worker)

    def answers_per_task(self) -> Ints:
        return np.diff(self.start)

    def task(self) -> Ints:
        """The task of each answer."""
        return np.repeat(np.arange(self.n_tasks, dtype=np.int32), self.answers_per_task())

    def part(self, first: int, stop: int) -> "Graph":
        """The tasks from `first` up to `stop`. Workers and classes keep their numbers."""
        answers = slice(self.start[first], self.start[stop])
        return replace(
            self,
            start=self.start[first : stop + 1] - self.start[first],
            worker=self.worker[answers],
            label=self.label[answers],
            gold=self.gold[first:stop],
        )

    def take(self, tasks: Ints) -> "Graph":
        """These tasks, in this order."""
        start, answers = take_runs(self.start, tasks)
        worker, label = self.worker[answers], self.label[answers]
        return replace(self, start=start, worker=worker, label=label, gold=self.gold[tasks])


@kernel
def _count(task: Ints, start: Ints) -> None:
    for e in range(len(task)):
        start[task[e] + 2] += 1


@kernel
def _place(task: Ints, worker: Ints, label: Ints, start: Ints, workers: Ints, labels: Ints) -> None:
    for e in range(len(task)):
        if e + 2 * AHEAD < len(task):
            prefetch(start, task[e + 2 * AHEAD] + 1)
            soon = start[task[e + AHEAD] + 1]
            prefetch(workers, soon)
            prefetch(labels, soon)
        place = start[task[e] + 1]
        start[task[e] + 1] = place + 1
        workers[place] = worker[e]
        labels[place] = label[e]
