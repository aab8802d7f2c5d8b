"""Reads a grade as judges and forms write it: `4`, `4,5`, `4/5`, `Score: 4` or `4 - good`.

A number is taken only where the text says that it is the grade, so `Error 429` has none.
"""

import math
import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdbp.data.scale import LARGEST, Scale
from crowdbp.io.columns import as_text
from crowdbp.runtime.arrays import Floats

LONGEST = 20_000  # characters. Of a longer text only so many at the end are searched.

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d+)*|\.\d+)(?:e[-+]?\d+)?"
_GRADE = (
    rf"(?P<number>(?>{_NUMBER}))"
    r"(?:\W{0,3}?(?:/|out of|of) ?(?P<top>\d+(?:\.\d+)?+)| ?(?P<percent>%))?+"
    r"(?! ?(?:[-\u2013/:~]|to|or) ?\d|\w)"  # neither a span such as 3-4, nor a date, nor 3rd
)
_MARKS = " \t\r\n*_`\"'[](){}.!"
_KEY = r"(?:score|rating|grade|result|answer|verdict)"
_LINK = r"(?: ?\([^()]{0,20}\))?[\s*_`\"'\]>]{0,8}(?:[:=]|- |is\b|of\b)?[\s*_`\"'\[(]{0,8}"
_BARE = re.compile(rf"{_GRADE}(?: ?(?:stars?|points?|pts))?")
_BRACKETED = re.compile(rf"\[\[ ?{_GRADE} ?\]\]")
_KEYED = re.compile(rf"(?<![a-z]){_KEY}{_LINK}{_GRADE}")
_CAPTIONED = (
    re.compile(rf"{_GRADE}[*\])]* ?[-\u2013\u2014:=.,(\n]\s*+[^\d\s].*", re.DOTALL),
    re.compile(rf"[^\d]{{1,40}}(?:\(|[:=] ?|- ){_GRADE}"),
    re.compile(rf"{_GRADE}(?: [^\W\d]+){{1,4}}"),
)
_NO_CAPTION = re.compile(
    r"\b(?:err(?:or)?s?|exceptions?|fail\w*|time ?outs?|timed out|retr(?:y|ies)|attempts?|http"
    r"|requests?|status|code)\b|^\d+-(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b"
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_DECIMAL_COMMA = r"\d,(?:\d{1,2}|\d{4,})$|^[-+]?0,\d"
_STARS = "\u2605\u2b50"


def read_grades(spellings: pl.Series, scale: Scale) -> Floats:
    """The number that each text stands for, on the scale or off it, or NaN if there is none."""
    exact = spellings.dtype.is_integer() or spellings.dtype == pl.Float64
    plain = spellings if exact else as_text(spellings).str.strip_chars()
    numbers = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
    numbers[~(np.abs(numbers) < LARGEST)] = np.nan
    rest = np.flatnonzero(np.isnan(numbers))
    texts = as_text(spellings.gather(rest)).fill_null("")
    small = max(abs(scale.low), abs(scale.high)) < 1000
    reader = _Reader(scale, bool(small or texts.str.contains(_DECIMAL_COMMA).any()))
    numbers[rest] = [reader.read(text) for text in texts]
    return np.asarray(numbers + 0.0)  # which turns -0 into 0


def read_levels(spellings: pl.Series, scale: Scale) -> Floats:
    """The number of the level that each text names, as in `High` or `Rating: high`, or NaN."""
    levels = {_plain(name): level for name, level in zip(scale.names, scale.levels, strict=True)}
    names = "|".join(map(re.escape, sorted(levels, key=len, reverse=True)))
    keyed = re.compile(rf"(?<![a-z]){_KEY}{_LINK}({names})(?=[ \t]*(?:$|[^\w \t+-]|- ))")

    def read(text: str) -> float:
        for whole in (text, text.strip(_MARKS)):
            if whole in levels:
                return float(levels[whole])
        named = set(keyed.findall(text))
        return float(levels[named.pop()]) if len(named) == 1 else math.nan

    return np.array([read(_plain(text)) for text in spellings.fill_null("")], np.float64)


def _plain(text: str) -> str:
    """Without letter case, full-width forms or runs of spaces."""
    text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d) ?\xbd", ".5", text[-LONGEST:]))
    return re.sub(" +", " ", text.strip().casefold().replace("\u2212", "-"))


@dataclass(frozen=True)
class _Reader:
    scale: Scale
    decimal_comma: bool  # whether 1,250 is a little over one

    def read(self, spelling: str) -> float:
        text = _plain(spelling)
        whole = text.lstrip(_MARKS.replace(".", "")).rstrip(_MARKS)
        if whole and not whole.strip(_STARS + "\u2606\ufe0f "):
            return sum(map(whole.count, _STARS))
        if found := _BARE.fullmatch(whole):
            return self._value(found)
        for marked in (_BRACKETED, _KEYED):
            if grades := [self._value(found) for found in marked.finditer(text)]:
                return grades[0] if len(set(grades)) == 1 else math.nan
        if self.scale.bounded and not _NO_CAPTION.search(whole[:40]):
            for captioned in _CAPTIONED:
                if found := captioned.fullmatch(whole):
                    return self._value(found)
        return math.nan

    def _value(self, found: re.Match[str]) -> float:
        digits, scale = found["number"], self.scale
        may_be_decimal = self.decimal_comma and digits.count(",") == 1 and "." not in digits
        if _THOUSANDS.fullmatch(digits) and not may_be_decimal:
            digits = digits.replace(",", "")
        elif "," in digits:
            digits = digits.replace(".", "").replace(",", ".")
        try:
            number = float(digits)
        except ValueError:
            return math.nan
        top = 100 if found["percent"] else float(found["top"] or scale.high)
        if top == scale.high or not scale.bounded:
            return number if abs(number) < LARGEST else math.nan
        # 8/10 is 0.8 of a whole, but there is no saying what it is from 1 to 5.
        is_share = scale.low == 0 and scale.high in (1, 100) and top > 0
        return number * scale.high / top if is_share else math.nan
