"""A scale of ordered or numeric answers, and each task's score on it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from crowdbp.errors import InputError
from crowdbp.runtime.arrays import Flags, Floats, Ints

MOST_LEVELS = 11  # as in 0..10. On a finer scale no one level is likely, so tasks get no label.
MOST_NAMED = 101
LARGEST = 1e100  # the square of a sum of such numbers is still finite

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\s*(?:\.\.\.?|-|\u2013|:|to)\s*({_NUMBER})")
_FORMS = "Give a range such as 1..5, levels in order such as low,medium,high, or the word numbers."


@dataclass(frozen=True)
class Scale:
    """Any numbers from `low` to `high`, or only the `names`, which stand for the `levels`.

    Named levels count from 1, unless the names are themselves numbers.
    """

    low: float = -math.inf
    high: float = math.inf
    names: tuple[str, ...] = ()

    @classmethod
    def parse(cls, given: Any) -> "Scale":
        """From `1..5`, `numbers`, `low,medium,high`, or a sequence of levels."""
        if isinstance(given, Scale):
            return given
        if not isinstance(given, str):
            if not isinstance(given, Sequence | np.ndarray):
                raise InputError(f"{given!r} is not a scale. {_FORMS}")
            names = [str(level).strip() for level in given]
            if any("," in name for name in names):
                raise InputError(
                    "The name of a level cannot hold a comma. Rename it, or number it."
                )
            return cls._of_levels(names)
        text = given.strip().lower().replace("\u2212", "-")
        if text == "numbers":
            return cls()
        if ends := _RANGE.fullmatch(text):
            low, high = float(ends[1]), float(ends[2])
            if not -LARGEST < low < high < LARGEST:
                raise InputError(f"The scale {given!r} must rise from its first end to its second.")
            return cls(low, high)
        if "," not in text:
            raise InputError(f"{given!r} is not a scale. {_FORMS}")
        return cls._of_levels([name.strip() for name in given.split(",")])

    @classmethod
    def _of_levels(cls, names: list[str]) -> "Scale":
        distinct = {name.casefold() for name in names} - {""}
        if not 2 <= len(distinct) == len(names) <= MOST_NAMED:
            raise InputError(
                f"A scale must name from 2 to {MOST_NAMED} levels, each of them once, but it is "
                f"{','.join(names)[:200]!r}."
            )
        if (numbers := _as_numbers(names)) is None:
            return cls(1, len(names), tuple(names))
        if len(set(numbers)) < len(names):
            raise InputError(f"The scale {','.join(names)!r} names a number twice.")
        return cls(min(numbers), max(numbers), tuple(sorted(names, key=float)))

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.low)

    @property
    def levels(self) -> Floats:
        """The numbers that a label can stand for. There are none on a fine scale."""
        if self.names:
            return np.array(_as_numbers(self.names) or range(1, len(self.names) + 1), np.float64)
        whole = self.bounded and self.low % 1 == self.high % 1 == 0
        if whole and self.high - self.low < MOST_LEVELS:
            return np.arange(self.low, self.high + 1, dtype=np.float64)
        return np.zeros(0)

    @property
    def labelled(self) -> bool:
        """Whether each task gets a level as its label, beside its score."""
        return len(self.levels) > 0

    @property
    def in_words(self) -> bool:
        return bool(self.names) and _as_numbers(self.names) is None

    def holds(self, numbers: Floats) -> Flags:
        if self.names:
            return np.isin(numbers, self.levels)
        return (self.low <= numbers) & (numbers <= self.high)

    def is_near(self, numbers: Floats) -> Flags:
        """Within half the scale's length of it, where a true value may still be meant for it."""
        slack = (self.high - self.low) / 2
        return (self.low - slack <= numbers) & (numbers <= self.high + slack)

    def nearest_level(self, numbers: Floats) -> Ints:
        return np.searchsorted(self.cuts, numbers)

    @property
    def cuts(self) -> Floats:
        """The points midway between the levels."""
        return self.levels[:-1] + np.diff(self.levels) / 2

    @property
    def level_names(self) -> list[str]:
        return list(self.names) or [number_text(level) for level in self.levels]

    def __str__(self) -> str:
        if self.names:
            return ",".join(self.names)
        return f"{number_text(self.low)}..{number_text(self.high)}" if self.bounded else "numbers"


def number_text(number: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(number) + 0.0).removesuffix(".0")


def _as_numbers(names: Sequence[str]) -> list[float] | None:
    numeric = all(re.fullmatch(_NUMBER, name) for name in names)
    return [float(name) for name in names] if numeric else None


@dataclass(frozen=True)
class Scores:
    """An entry, or a row, a task."""

    score: Floats  # the posterior mean: on the gold's scale if there is gold, else the workers'
    low: Floats  # of the 90% interval
    high: Floats
    p: Floats  # tasks by levels: the probability that the level is the one nearest to the truth
    blind: Floats  # `p`, but on a gold task what it would be if that task's gold were unknown
    without_gold: Floats  # the score that the answers alone give, on gold tasks too
    predicted: Floats  # `score`, but with a gold task treated as in `blind`
    surprise: Floats  # on a gold task, by how many standard errors the gold exceeds that; else 0
    standard: Floats  # the score on the model's own axis, on which the prior is a standard normal
    variance: Floats  # the posterior variance on that axis

    @classmethod
    def join(cls, parts: Sequence["Scores"]) -> "Scores":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def take(self, tasks: Ints | slice) -> "Scores":
        return Scores(*(getattr(self, field.name)[tasks] for field in fields(self)))
