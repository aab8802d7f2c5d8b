"""The processes that read one job's answers together, each keeping some of its tasks."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Peers:
    """One process alone. A cluster replaces `combine`, so that the rules are written only once.

    Every process must make the same calls in the same order, so whether one is made may depend
    only on what has been combined already.
    """

    def combine(self, mine: T, how: Callable[[list[T]], R]) -> R:
        """`how` of every process's value, in the order of their files. Both must pickle."""
        return how([mine])

    def each(self, mine: T) -> list[T]:
        return self.combine(mine, list)

    def total(self, mine: T) -> T:
        return self._fold(mine, operator.add)

    def either(self, mine: T) -> T:
        return self._fold(mine, operator.or_)

    def _fold(self, mine: T, join: Callable[[T, T], T]) -> T:
        folded: T = self.combine(mine, partial(reduce, join))
        return folded


ALONE = Peers()
