"""Each task's probability for each class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.runtime.arrays import Flags, Floats, Ints, starts, take_runs
from crowdbp.runtime.jit import index, kernel

ALL_LISTED = 10  # up to this many classes, every task lists them all
REST = -1  # stands for all the classes that a task does not list
TIE = 2e-6  # probabilities this close are equal but for single-precision rounding


@dataclass(frozen=True)
class Beliefs:
    """Task i has class `option[j]` with probability `p[j]`, for j in `start[i]:start[i + 1]`.

    Up to ALL_LISTED classes a task lists every class, in order. Past that it lists, in order, those
    that its answers or its gold name, and then REST, whose probability the others share evenly.
    """

    start: Ints  # int64
    option: Ints  # int16
    p: Floats  # float32
    n_classes: int

    @classmethod
    def blank(cls, graph: Graph) -> "Beliefs":
        """The options of the graph's tasks, with probabilities of zero to fill in."""
        k = graph.n_classes
        if k <= ALL_LISTED:
            return cls.from_dense(np.zeros((graph.n_tasks, k), np.float32))
        tasks = np.arange(graph.n_tasks)
        known = graph.gold != NO_GOLD
        answered = np.repeat(tasks, graph.answers_per_task()) * (k + 1) + graph.label
        gold = tasks[known] * (k + 1) + graph.gold[known]
        keys = np.sort(np.concatenate([answered, gold, tasks * (k + 1) + k]))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        option = (keys % (k + 1)).astype(np.int16)
        start = np.r_[0, np.flatnonzero(option == k) + 1]
        option[option == k] = REST
        return cls(start, option, np.zeros(len(option), np.float32), k)

    @classmethod
    def from_dense(cls, p: Floats) -> "Beliefs":
        """From a tasks-by-classes table."""
        n, k = p.shape
        option = np.tile(np.arange(k, dtype=np.int16), n)
        return cls(np.arange(n + 1) * k, option, np.require(p, np.float32, ["C", "W"]).ravel(), k)

    @classmethod
    def listing(cls, p: Floats, graph: Graph) -> "Beliefs":
        """The same, but with many classes a task lists those named and its likeliest few."""
        n, k = p.shape
        if k <= ALL_LISTED:
            return cls.from_dense(p)
        listed, known = np.zeros((n, k + 1), np.bool_), np.flatnonzero(graph.gold != NO_GOLD)
        listed[:, :k] = p > np.partition(p, -ALL_LISTED - 1)[:, -ALL_LISTED - 1, None]
        listed[graph.task(), graph.label] = listed[known, graph.gold[known]] = listed[:, k] = True
        rest = (p * ~listed[:, :k]).sum(1)
        option = np.broadcast_to(np.r_[:k, REST].astype(np.int16), listed.shape)[listed]
        return cls(starts(listed.sum(1)), option, np.c_[p, rest][listed].astype(np.float32), k)

    @classmethod
    def join(cls, parts: Sequence["Beliefs"]) -> "Beliefs":
        """Shards' beliefs, one after another."""
        return cls(
            starts(np.concatenate([np.diff(part.start) for part in parts])),
            np.concatenate([part.option for part in parts]),
            np.concatenate([part.p for part in parts]),
            parts[0].n_classes,
        )

    @property
    def n_tasks(self) -> int:
        return len(self.start) - 1

    def part(self, first: int, stop: int) -> "Beliefs":
        """The tasks from `first` up to `stop`."""
        slots = slice(self.start[first], self.start[stop])
        start = self.start[first : stop + 1] - self.start[first]
        return Beliefs(start, self.option[slots], self.p[slots], self.n_classes)

    def take(self, tasks: Ints) -> "Beliefs":
        """These tasks, in this order."""
        start, slots = take_runs(self.start, tasks)
        return Beliefs(start, self.option[slots], self.p[slots], self.n_classes)

    def slots(self, graph: Graph) -> Ints:
        """The place of each answer's class among its task's options."""
        if self.n_classes <= ALL_LISTED:
            return graph.label
        task = graph.task()
        found: Ints = (self._search(task, graph.label) - self.start[task]).astype(np.int16)
        return found

    @property
    def sizes(self) -> Floats:
        """How many classes each option stands for."""
        sizes = np.ones(len(self.p), np.float32)
        if self.n_classes > ALL_LISTED:
            sizes[self.start[1:] - 1] = self.n_classes + 1 - np.diff(self.start)
        return sizes

    def by_task(self, values: Floats | Ints) -> Floats:
        """For each option, its task's value."""
        width = self.n_classes if self.n_classes <= ALL_LISTED else np.diff(self.start)
        return np.repeat(values.astype(np.float32), width)

    def by_class(self, values: Floats) -> Floats:
        """For each option, its class's value. REST gets the mean of its classes'."""
        if self.n_classes <= ALL_LISTED:
            return np.tile(values.astype(np.float32), self.n_tasks)
        found, last = np.append(values, 0.0)[self.option], self.start[1:] - 1
        left = values.sum() - np.add.reduceat(found, self.start[:-1])
        found[last] = np.clip(left / np.maximum(self.sizes[last], 1), values.min(), values.max())
        return found.astype(np.float32)

    def logits(self, floor: float = 1e-30) -> Floats:
        """For each option, the log of `floor` plus the probability of any one of its classes."""
        each = self.p if self.n_classes <= ALL_LISTED else self.p / np.maximum(self.sizes, 1)
        logits: Floats = np.log(each + np.float32(floor))
        return logits

    def softmax(self, logits: Floats) -> "Beliefs":
        """The beliefs over the same options that have these logits."""
        p = logits.astype(np.float32)
        _lower(self.start, p)
        np.exp(p, out=p)
        return self.normalised(p if self.n_classes <= ALL_LISTED else p * self.sizes)

    def normalised(self, weights: Floats) -> "Beliefs":
        """The beliefs in proportion to these single-precision weights, which become theirs."""
        _normalise(self.start, weights)
        return replace(self, p=weights)

    def clamped(self, gold: Ints) -> Floats:
        """`p`, but with all of a gold task's on its known class."""
        known = np.repeat(gold, np.diff(self.start))
        return np.where(known == NO_GOLD, self.p, known == self.option)

    def each_unlisted(self) -> Floats:
        """For each task, the probability of any one class that it does not list."""
        last = self.start[1:] - 1
        unlisted = np.maximum(self.n_classes + 1 - np.diff(self.start), 1).astype(np.float32)
        return np.where(self.option[last] == REST, self.p[last] / unlisted, np.float32(0))

    def dense(self) -> Floats:
        """A tasks-by-classes table. With many classes this is large."""
        if self.n_classes <= ALL_LISTED:
            return self.p.reshape(-1, self.n_classes)
        table = np.repeat(self.each_unlisted()[:, None], self.n_classes, axis=1)
        listed = self.option != REST
        table[self._task()[listed], self.option[listed]] = self.p[listed]
        return table

    def columns(self) -> Iterator[Floats]:
        """Those of `dense`, one at a time and in double precision."""
        task, unlisted = self._task(), self.each_unlisted()
        for code in range(self.n_classes):
            p, listed = unlisted.astype(np.float64), np.flatnonzero(self.option == code)
            p[task[listed]] = self.p[listed]
            yield p

    def as_answered(self, graph: Graph) -> "Beliefs":
        """With many classes, one that no answer of a task names gets what an unlisted one has."""
        if self.n_classes <= ALL_LISTED:
            return self
        others = self.option != REST
        others[self._search(graph.task(), graph.label)] = False
        p = np.where(others, self.by_task(self.each_unlisted()), self.p)
        return self.normalised(p + np.float32(1e-30) * self.sizes)

    def of(self, task: Ints, label: Ints) -> Floats:
        """The probability that each `task[j]` has the class `label[j]`."""
        if self.n_classes <= ALL_LISTED:
            found: Floats = self.p[self.start[task] + label]
            return found
        slot = self._search(task, label)
        return np.where(self.option[slot] == label, self.p[slot], self.each_unlisted()[task])

    def best(self) -> tuple[Ints, Floats, Flags]:
        """Each task's label, its confidence, and whether it ties. The first class wins a tie."""
        label, confidence = np.empty(self.n_tasks, np.int16), np.empty(self.n_tasks, np.float32)
        tie = np.empty(self.n_tasks, np.bool_)
        _best(self.start, self.option, self.p, self.n_classes, label, confidence, tie)
        return label, confidence, tie

    def top_two(self) -> tuple[Floats, Floats]:
        """The probabilities of each task's label and of its runner-up."""
        top, second = np.empty(self.n_tasks), np.empty(self.n_tasks)
        _top_two(self.start, self.option, self.p, self.n_classes, top, second)
        return top, second

    def chosen(self, task: Ints, label: Ints) -> Floats:
        """The chance that `label[j]` becomes the label of `task[j]`, if chance settles a tie."""
        top, classes = self.best()[1] - TIE, self.sizes.astype(np.int64)
        tied = classes * (self.p / np.maximum(classes, 1) >= self.by_task(top))
        winners = np.add.reduceat(tied, self.start[:-1])
        chance: Floats = (self.of(task, label) >= top[task]) / winners[task]
        return chance

    def _task(self) -> Ints:
        """The task of each option."""
        return np.repeat(np.arange(self.n_tasks), np.diff(self.start))

    def _search(self, task: Ints, label: Ints) -> Ints:
        """Where each task lists the class, or else the option that follows it."""
        k = self.n_classes
        keys = self._task() * (k + 1) + self.option % (k + 1)
        return np.searchsorted(keys, task.astype(np.int64) * (k + 1) + label)


@kernel
def _best(
    start: Ints, option: Ints, p: Floats, k: int, label: Ints, confidence: Floats, tie: Flags
) -> None:
    for i in range(len(label)):
        first, stop = start[i], start[i + 1]
        unlisted, each = 0, 0.0
        if option[stop - 1] == REST:
            stop -= 1
            unlisted = k - (stop - first)
            each = p[stop] / unlisted if unlisted else 0.0
        top = each
        for j in range(first, stop):
            top = p[j] if p[j] > top else top
        winners = unlisted if each >= top - TIE else 0
        # Options ascend, so the first gap among them is the first unlisted class.
        winner = 0
        while winners and first + winner < stop and option[first + winner] == winner:
            winner += 1
        for j in range(stop - 1, first - 1, -1):
            if p[j] >= top - TIE:
                winner = option[j]
                winners += 1
        label[i], confidence[i], tie[i] = winner, top, winners > 1


@kernel
def _top_two(start: Ints, option: Ints, p: Floats, k: int, top: Floats, second: Floats) -> None:
    for i in range(len(top)):
        best = next_best = 0.0
        for j in range(start[i], start[i + 1]):
            classes = k + 1 - (start[i + 1] - start[i]) if option[j] == REST else 1
            for _ in range(min(classes, 2)):
                each = p[j] / classes
                best, next_best = max(best, each), max(next_best, min(best, each))
        top[i], second[i] = best, next_best


@kernel
def _lower(start: Ints, logits: Floats) -> None:
    """Make each task's highest logit 0, so that no exponential overflows."""
    for i in range(len(start) - 1):
        options, top = range(index(start[i]), index(start[i + 1])), logits[index(start[i])]
        for j in options:
            top = logits[j] if logits[j] > top else top
        for j in options:
            logits[j] -= top


@kernel
def _normalise(start: Ints, p: Floats) -> None:
    for i in range(len(start) - 1):
        options, total = range(index(start[i]), index(start[i + 1])), np.float32(0)
        for j in options:
            total += p[j]
        for j in options:
            p[j] /= total
