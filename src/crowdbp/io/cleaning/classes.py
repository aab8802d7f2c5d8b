"""Which spellings of a label are one class. Only the distinct spellings and their counts matter."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from crowdbp.data.graph import MAX_CLASSES
from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.columns import text_of
from crowdbp.runtime.arrays import Ints

NO_LABEL = -1
NOT_A_CLASS = -2

_MISSING = {"na", "n/a", "#n/a", "nan", "none", "null", "<na>", "-", ".", "?"}
_EMPHASIS = re.compile(r"(\*{1,3}|_{1,3}|`)([^*_`\s](?:.*[^*_`\s])?)\1")
_FULL_STOP = re.compile(r"(?<=[^.\s])[.\u3002]$")
_FULL_WIDTH = re.compile("[\u3000\uff00-\uffef]+")
_WHOLE = re.compile(r"(?:\+|(-))?(0|[1-9]\d*)(?:\.0+|,00?)?")
_NUMBER = re.compile(r"[-+]?\d{1,18}(\.\d+)?")


def undecorated(spelling: str) -> str:
    """A label without the emphasis, full stop and full-width letters that writers give it."""
    text = _FULL_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), spelling).strip()
    text = _FULL_STOP.sub("", text)
    return _FULL_STOP.sub("", inner[2]) if (inner := _EMPHASIS.fullmatch(text)) else text


def is_missing(spelling: str) -> bool:
    """Whether it is what some program writes for no value."""
    return class_key(spelling) in _MISSING


def without_missing(spellings: Sequence[str | None], counts: Iterable[int]) -> list[str | None]:
    """Among numbers, NA and its like are no answer. A few garbled answers do not change that."""
    uses: Counter[bool] = Counter()
    for spelling, count in zip(spellings, counts, strict=True):
        if spelling and spelling.strip() and not is_missing(spelling):
            uses[bool(_NUMBER.fullmatch(class_key(spelling).replace(",", ".")))] += int(count)
    numbers = uses[True] > 9 * uses[False]
    return [None if numbers and text and is_missing(text) else text for text in spellings]


def class_key(spelling: str) -> str:
    """The same for labels that differ only in case, decoration, or `1` against `1.0`."""
    key = unicodedata.normalize("NFC", undecorated(spelling).casefold()).replace("\u2212", "-")
    if whole := _WHOLE.fullmatch(key):
        return whole[2] if whole[2] == "0" else (whole[1] or "") + whole[2]
    return key


def class_keys(cells: pl.Series) -> pl.Series:
    return cells.replace({text: class_key(text) for text in cells.drop_nulls().unique()})


@dataclass(frozen=True)
class Classes:
    """The classes in order: as the user gave them, or else numbers by value and then the rest."""

    names: list[str]

    def find(self, spellings: Iterable[str | None]) -> Ints:
        """Each spelling's class, NO_LABEL for a blank, or NOT_A_CLASS."""
        exact = {name: code for code, name in enumerate(self.names)}
        keys = [class_key(name) for name in self.names]
        shared = Counter(keys)  # where --classes names `a` and `A`, only those spellings count
        loose = {key: code for code, key in enumerate(keys) if shared[key] == 1}

        def code_of(spelling: str | None) -> int:
            if not spelling or not (text := spelling.strip()):
                return NO_LABEL
            return exact[text] if text in exact else loose.get(class_key(text), NOT_A_CLASS)

        return np.fromiter(map(code_of, spellings), np.int32)

    def including(self, more: Iterable[str]) -> "Classes":
        return Classes(sorted([*self.names, *more], key=_order))


def given_classes(given: Sequence[Any]) -> Classes:
    names = [(text_of(value) or "").strip() for value in given]
    if not names or "" in names or len(set(names)) < len(names):
        raise InputError(
            f"--classes must name each class once, but it is {listed(names) or 'empty'}."
        )
    if len(names) > MAX_CLASSES:
        raise InputError(f"--classes names {len(names):,} classes. The limit is {MAX_CLASSES:,}.")
    return Classes(names)


def merge_spellings(spellings: Sequence[str | None], counts: Iterable[int]) -> Classes:
    """Each class is named by its most used spelling, a plain one if it has any."""
    uses: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for spelling, count in zip(spellings, counts, strict=True):
        if count and spelling and (text := spelling.strip()):
            uses[class_key(text)][text] += int(count)
    names = [
        min(used, key=lambda text: (text != undecorated(text), -used[text], text))
        for used in uses.values()
    ]
    return Classes(sorted(names, key=_order))


def settle_classes(
    spellings: Sequence[str | None],
    counts: Ints,
    given: Sequence[Any] | None,
    name: str,
    account: Account,
) -> tuple[Classes, Ints]:
    """The classes, and each spelling's place among them as `Classes.find` gives it."""
    if given is None:
        kept = without_missing(spellings, counts)
        if blank := [text for text, left in zip(spellings, kept, strict=True) if text != left]:
            account.note(f"Read {listed(blank)} among numbers as no answer.")
        spellings = kept
    classes = merge_spellings(spellings, counts) if given is None else given_classes(given)
    found = classes.find(spellings)
    if given is None:
        _refuse_free_text(classes.names, int(counts[found >= 0].sum()), name)
    used = [(spellings[i] or "", found[i]) for i in np.argsort(-counts, kind="stable") if counts[i]]
    merged = sorted(
        f"{text!r} as {classes.names[code]!r}"
        for text, code in used
        if code >= 0 and text != classes.names[code]
    )
    if merged:
        more = f" and {len(merged) - 8:,} more" * (len(merged) > 8)
        account.note(f"Merged the spellings of a label: read {', '.join(merged[:8])}{more}.")
    if given is None and (
        missing := [c for c in classes.names if is_missing(c) and c.casefold() != "none"]
    ):
        account.note(
            f"Read {listed(missing)} as a class. If it means no answer, name the real classes with"
            " --classes."
        )
    if others := [text for text, code in used if code == NOT_A_CLASS]:
        account.note(f"Skipped the labels that --classes does not name: {listed(others)}.")
    return classes, found


def free_text_error(name: str, examples: Iterable[object], count: str) -> InputError:
    return InputError(
        f"{name}: the label has {count} different values, such as {listed(islice(examples, 3))},"
        f" so it looks like free text or an id (the limit is {MAX_CLASSES:,} classes). Choose"
        " another column with --label, name the classes with --classes, or if the labels are"
        " grades, give --scale."
    )


def _refuse_free_text(names: list[str], answers: int, name: str) -> None:
    """Answers that almost never agree with any other cannot be weighed against each other."""
    sentences = sum(text.count(" ") >= 3 for text in names) > len(names) / 2
    scattered = len(names) >= (10 if sentences else 50) and len(names) > 0.8 * answers
    if scattered or len(names) > MAX_CLASSES:
        raise free_text_error(name, names, f"{len(names):,}")


def _order(name: str) -> tuple[bool, float, str, str]:
    number = _NUMBER.fullmatch(undecorated(name))
    return not number, float(number[0]) if number else 0.0, class_key(name), name
