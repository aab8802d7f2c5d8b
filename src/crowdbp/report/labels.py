"""What the report says about the labels: how sure they are, and which to look at."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdbp.data.graph import NO_GOLD
from crowdbp.models.majority import fit_majority
from crowdbp.outputs.fitted import Fitted
from crowdbp.report.words import Names
from crowdbp.runtime.arrays import Floats, Ints

DOUBTFUL = 0.8  # a label less sure than this is worth a second look
EDGES = (0, 0.5, 0.6, 0.7, DOUBTFUL, 0.9, 0.99, 1)
KEPT = (1, 0.9, 0.75, 0.5, 0.25)  # the shares of labels in the table beside the curve
ROWS = 50
VOTES = 4  # the most classes listed for a task


class Band(NamedTuple):
    low: float
    high: float
    tasks: int


class Kept(NamedTuple):
    """The surest `tasks` labels, which are those of confidence `least` and up."""

    share: float
    tasks: int
    least: float
    accuracy: float


class TaskRow(NamedTuple):
    task: str
    label: str
    confidence: float
    tie: bool
    votes: list[tuple[str, int]]  # the commonest answers first
    other_votes: int
    rival: str  # what the vote or the gold says instead, if anything


@dataclass(frozen=True)
class Overruled:
    count: int
    tied_votes: int  # tasks on which the vote ties and the model does not
    rows: list[TaskRow]


class LabelFacts:
    """Gold is known, so every figure here leaves it out. A label of ticks is the whole set."""

    def __init__(self, fitted: Fitted, measured: float | None = None) -> None:
        self.fitted, self.graph, self.names = fitted, fitted.question.graph, Names(fitted.question)
        self.label, self.confidence, self.tie = fitted.beliefs.best()
        self.open = self.graph.gold == NO_GOLD
        self.calibrated = fitted.posterior.calibrated
        self._width = width = fitted.question.width
        self._whole = self.confidence.reshape(-1, width).prod(axis=1)  # right if every option is
        self._ranked = np.sort(self._whole[self.open[::width]])[::-1]
        chances = self._ranked if measured is None else _moved(self._ranked, measured)
        self._right = np.cumsum(chances, dtype=np.float64)
        self.count = len(self._ranked)
        self.doubtful = int(np.count_nonzero(self._ranked < np.float32(DOUBTFUL)))
        self.ties = int(np.count_nonzero(self.tie.reshape(-1, width).any(axis=1)))
        answers = self.graph.answers_per_task()[self.open][::width]
        self.unanswered, self.lone = (int(np.count_nonzero(answers == n)) for n in (0, 1))

    @property
    def sure(self) -> Kept | None:
        """The labels that are not doubtful."""
        return self.kept(1 - self.doubtful / self.count) if self.doubtful < self.count else None

    @property
    def errors_in_doubtful(self) -> float:
        """The share of the expected mistakes that lie among the doubtful labels."""
        sure = self.count - self.doubtful
        among_sure = sure - self._right[sure - 1] if sure else 0
        return float(1 - among_sure / (self.count - self._right[-1]))

    def kept(self, share: float) -> Kept:
        tasks = max(1, round(share * self.count))
        return Kept(share, tasks, float(self._ranked[tasks - 1]), self._right[tasks - 1] / tasks)

    @cached_property
    def curve(self) -> list[Kept]:
        return [self.kept(percent / 100) for percent in range(101)]

    @property
    def choices(self) -> list[Kept]:
        return [self.kept(share) for share in KEPT]

    @property
    def bands(self) -> list[Band]:
        """From the least sure band that a label can be in."""
        tasks = np.histogram(self._ranked, np.array(EDGES, np.float32))[0].tolist()
        bands = list(map(Band, EDGES, EDGES[1:], tasks))
        return bands if tasks[0] else bands[1:]

    @cached_property
    def to_review(self) -> list[TaskRow]:
        """Of a set of ticks, the least sure option is shown."""
        width = self._width
        # A task that nobody answered has nothing to review.
        answered = (self.open & (self.graph.answers_per_task() > 0))[::width]
        tasks = np.flatnonzero(answered & (self._whole < np.float32(DOUBTFUL)))
        options = self.confidence.reshape(-1, width)
        lowest = _lowest(tasks, self._whole[tasks])
        return [self._row(task * width + int(options[task].argmin())) for task in lowest]

    @cached_property
    def overruled(self) -> Overruled:
        votes = fit_majority(self.fitted.posterior.shards.blank()).beliefs()
        winner, share, tied = votes.best()
        decided = self.open & ~self.tie
        tasks = np.flatnonzero((votes.of(np.arange(len(share)), self.label) < share) & decided)
        surest = _lowest(tasks, -self.confidence[tasks])
        rows = [self._row(task, winner[task]) for task in surest]
        settled = tied & decided & (self.graph.answers_per_task() > 0)
        settled[tasks] = False
        counts = (len(np.unique(some // self._width)) for some in (tasks, np.flatnonzero(settled)))
        return Overruled(next(counts), next(counts), rows)

    @cached_property
    def doubtful_gold(self) -> list[TaskRow]:
        """Here the label and confidence are what the answers say, and the rival is the gold."""
        if self.open.all():
            return []
        found = self.fitted.doubtful_gold(ROWS)
        return [
            self._row(task, given)._replace(label=self.names.label(likely), confidence=chance)
            for task, given, likely, chance in zip(
                found.task, found.given, found.likely, found.chance_wrong, strict=True
            )
        ]

    def _row(self, task: int, rival: int | None = None) -> TaskRow:
        given = self.graph.label[self.graph.start[task] : self.graph.start[task + 1]]
        classes, counts = np.unique(given, return_counts=True)
        top = np.argsort(-counts, kind="stable")[:VOTES]
        return TaskRow(
            self.names.task(task),
            self.names.label(self.label[task]),
            float(self.confidence[task]),
            bool(self.tie[task]),
            [(self.names.label(classes[j]), int(counts[j])) for j in top],
            len(given) - int(counts[top].sum()),
            "" if rival is None else self.names.label(rival),
        )


def _moved(ranked: Floats, mean: float) -> Floats:
    """These chances, with all their odds multiplied alike so that they have this mean."""

    def times(chances: Floats, log_factor: float) -> Floats:
        raised = chances.clip(1e-6, 1 - 1e-6).astype(np.float64)
        moved: Floats = raised / (raised + (1 - raised) * np.exp(-log_factor))
        return moved

    few, low, high = ranked[:: 1 + len(ranked) // 20_000], -15.0, 15.0
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (middle, high) if times(few, middle).mean() < mean else (low, middle)
    return times(ranked, low)


def _lowest(tasks: Ints, values: Floats) -> list[int]:
    """The ROWS tasks of the lowest values, in order."""
    few = np.argpartition(values, ROWS)[:ROWS] if len(values) > ROWS else np.arange(len(values))
    lowest: list[int] = tasks[few[np.lexsort((few, values[few]))]].tolist()
    return lowest
