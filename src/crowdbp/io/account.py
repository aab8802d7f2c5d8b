"""What became of the rows that were read."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice

import polars as pl

from crowdbp.io.peers import ALONE, Peers


@dataclass
class Account:
    """Every step that drops a row says why here."""

    skipped: Counter[str] = field(default_factory=Counter)
    notices: list[str] = field(default_factory=list)
    passed: list[pl.LazyFrame] = field(default_factory=list)  # see Question
    empty_lines: set[int] = field(default_factory=set)  # from 0, in a matrix with no header
    peers: Peers = ALONE  # who else holds rows. Once files are read, all keep the same account.

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped[reason] += int(count)

    def add(self, other: "Account") -> None:
        self.skipped.update(other.skipped)
        for notice in other.notices:
            self.note(notice)

    def note(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)


def by_question(notices: Mapping[str | None, list[str]]) -> list[str]:
    """Each after its question's name, but only once where every question has it."""
    common = set.intersection(*map(set, notices.values()))
    said = (x if x in common else f"{name}: {x}" for name, own in notices.items() for x in own)
    return list(dict.fromkeys(said))


def listed(values: Iterable[object], most: int = 8) -> str:
    """A few of the user's values for a message, quoted and cut short."""
    texts = [str(value) for value in islice(values, most + 1)]
    shown = [repr(text if len(text) <= 60 else text[:57] + "...") for text in texts[:most]]
    return ", ".join(shown + ["..."] * (len(texts) > most))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
