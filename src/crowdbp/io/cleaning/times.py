"""The order in time of answers, from times as platforms and spreadsheets write them."""

import numpy as np
import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.account import Account
from crowdbp.io.table import trimmed
from crowdbp.runtime.arrays import Ints

_DAYS = 1e6  # a smaller number counts days as spreadsheets do, and a larger one seconds
_DAYS_TO_1970 = 25_569
_ZONES = {"pst": 8, "pdt": 7, "mst": 7, "mdt": 6, "cst": 6, "cdt": 5, "est": 5, "edt": 4}
_OFFSETS = {f" {zone}": f" -0{hours}00" for zone, hours in _ZONES.items()}
_RESPELLED = ((r",| ?(utc|gmt)|z$", ""), (r"(\d)t(\d)", "$1 $2"), (r"(:.*[-+])(\d)$", "${1}0$2"))
_CLOCKS = ("", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p")


def _formats(*days: str) -> list[str]:
    return [day + clock + zone for day in days for clock in _CLOCKS for zone in ("", " %#z")]


MONTH_FIRST = _formats("%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y")
_DAY_FIRST = _formats("%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y")
_PLAIN = [
    *_formats("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%y", "%d.%m.%Y", "%Y.%m.%d"),
    *_formats("%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%B %d %Y"),
    "%a %b %d %H:%M:%S %#z %Y",  # MTurk
]


def time_order(
    parts: list[pl.Series], rows: Ints, groups: Ints, name: str, account: Account
) -> Ints | None:
    """The order that sorts these rows of a column by group and time, or None if it has no times."""
    ends = np.cumsum([len(part) for part in parts])
    pieces = np.split(rows, np.searchsorted(rows, ends[:-1]))
    text = pl.concat(
        trimmed(part.gather(piece - (end - len(part))))
        for part, piece, end in zip(parts, pieces, ends, strict=True)
    ).str.to_lowercase()
    numbers = text.cast(pl.Float64, strict=False)
    known = numbers.zip_with(numbers.fill_null(0) > _DAYS, (numbers - _DAYS_TO_1970) * 86_400)
    known = known.fill_null(seconds(text.set(known.is_not_null(), None), _PLAIN))
    readings = [known]
    if known.null_count():
        readings = [known.fill_null(seconds(text, form)) for form in (MONTH_FIRST, _DAY_FIRST)]
    ways = readings[0], readings[-1]
    failed = account.peers.either(np.array([way.null_count() > 0 for way in ways]))
    readings = [way for way, fails in zip(ways, failed, strict=True) if not fails][: len(readings)]
    orders = [np.lexsort((reading.to_numpy(), groups)) for reading in readings]
    if not orders:
        unread = text.filter(ways[0].is_null()).fill_null("").bottom_k(1).to_list()
        odd = min(account.peers.total(unread))
        account.note(f"The time {odd[:40]!r} cannot be read, so repeats were taken in file order.")
        return None
    if not np.array_equal(orders[0], orders[-1]):
        raise InputError(
            f"{name}: the order of repeated answers depends on whether {text[0]!r} starts with the"
            " day or the month. Write dates as 2024-03-01, or remove the column to use file order."
        )
    return orders[0]


def are_times(text: pl.Series) -> bool:
    """Whether these cells hold dates, or times of day."""
    shapes = r"^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}\b|\b\d\d?:\d\d\b|^1\d{9}(\d{3})?(\.\d+)?$"
    return len(text) > 0 and text.str.contains(shapes).all()


def seconds(text: pl.Series, formats: list[str]) -> pl.Series:
    """Seconds since 1970 of the lower-case times that have one of these formats, else null."""
    for pattern, plain in _RESPELLED:
        text = text.str.replace_all(pattern, plain)
    text = text.str.replace_many(_OFFSETS).str.replace(r" [a-z]{3,4}$", "")
    shapes = text.filter(text.str.replace_all(r"\d", "0").is_first_distinct())

    def parsed(times: pl.Series, form: str) -> pl.Series:
        times = times.str.to_datetime(form, strict=False, time_unit="us")
        # %Y reads 24 as the year 24, which is left to a format with %y.
        return (times.dt.epoch("us") / 1e6).set(times.dt.year() < 1900, None)

    found = [parsed(text, form) for form in formats if parsed(shapes, form).count()]
    return pl.select(pl.coalesce(*found, text.clear(len(text)).cast(pl.Float64))).to_series()
