"""The errors to expect at each redundancy, and the least redundancy that is enough."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from crowdbp.theory.limits import MAX_PER_TASK
from crowdbp.theory.tree import TASKS, CrowdModel, Level, limit
from crowdbp.theory.voting import voting_error

PILOT_TASKS = 2_000  # a population whose sampling error, 0.002, is a tenth of a pilot's own


class Errors(NamedTuple):
    majority_error: float
    bp_error: float
    lower_bound: float


class Reached(NamedTuple):
    """The accuracy of a pilot's own labels, and the answers a task that are sure to give it."""

    accuracy: float
    per_task: int

    def error(self, per_task: int, of_one: float) -> float:
        """On the way there from one answer's error, the log odds move in equal steps."""
        error = 1 - self.accuracy
        if per_task >= self.per_task:
            return error
        way = (per_task - 1) / (self.per_task - 1)
        wrong = error**way * of_one ** (1 - way)
        return float(wrong / (wrong + self.accuracy**way * (1 - of_one) ** (1 - way)))


@dataclass(frozen=True)
class Forecast:
    """The crowd's model knows a worker by one accuracy, and so misses much that a real fit finds,
    such as the judges who see through a trap. So what a pilot has `reached` overrules it.
    """

    crowd: CrowdModel
    seed: int = 0
    population: int = TASKS
    reached: Reached | None = None
    refuted: bool = False  # the pilot did clearly better than the model allows
    roots: dict[int, Level] = field(default_factory=dict)  # those worked out so far

    def held_to(self, accuracy: float, low: float, per_task: int) -> "Forecast":
        """Given the `accuracy` of a pilot's labels, and the `low` end of its interval.

        The pilot is one sample, so the model stands unless it both falls below the interval and
        levels off below that accuracy. Either way, enough answers always bring the accuracy.
        """
        per_task = min(per_task, MAX_PER_TASK)
        refuted = self.ceiling < accuracy and 1 - self.errors(per_task).bp_error < low
        reached = Reached(accuracy, per_task if refuted else MAX_PER_TASK)
        return replace(self, reached=reached, refuted=refuted)

    @property
    def ceiling(self) -> float:
        return max(self.crowd.difficulty.ceiling, self.reached.accuracy if self.reached else 0)

    def voting(self, per_task: int) -> float:
        crowd = self.crowd
        return voting_error(per_task, crowd.prior.mean, crowd.classes, crowd.difficulty)

    def errors(self, per_task: int) -> Errors:
        if per_task not in self.roots:
            self.roots[per_task] = limit(self.crowd, per_task, self.seed, self.population)
        root, voting = self.roots[per_task], self.voting(per_task)
        # The order of the three is a theorem, so only sampling noise can upset it.
        bp = min(root.bp_error, voting)
        if self.reached:
            bp = min(bp, self.reached.error(per_task, self.voting(1)))
        return Errors(voting, bp, min(root.lower_bound, bp))

    def needed(self, target: float | None) -> tuple[int | None, int | None]:
        """The answers a task with which BP reaches the target, and those that voting needs."""
        if target is None or target > self.ceiling:
            return None, None
        by_bp = fewest(lambda per_task: 1 - self.errors(per_task).bp_error, target)
        if target > self.crowd.difficulty.ceiling:
            return by_bp, None
        return by_bp, fewest(lambda per_task: 1 - self.voting(per_task), target)


def fewest(accuracy: Callable[[int], float], target: float) -> int | None:
    """The fewest answers a task that reach the target. More answers never hurt (Lemma 2)."""
    low, high = 1, 1
    while accuracy(high) < target - 1e-9:
        if high == MAX_PER_TASK:
            return None
        low, high = high + 1, min(2 * high + 1, MAX_PER_TASK)
    return low + bisect_left(range(low, high), True, key=lambda n: accuracy(n) >= target - 1e-9)
