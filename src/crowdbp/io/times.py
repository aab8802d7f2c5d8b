"""The order in time of answers, from times as platforms and spreadsheets write them."""

import numpy as np
import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.account import Account
from crowdbp.io.table import trimmed
from crowdbp.runtime.arrays import Ints

_DAYS = 1e6  # a smaller number counts days as spreadsheets do, and a larger one seconds
_DAYS_TO_1970 = 25_569
_MONTHS = {m: i for i, m in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}  # noqa: SIM905
_ZONES = {"pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cst": -6, "cdt": -5, "est": -5, "edt": -4}
_CLOCK = r"(?<h>\d\d?):(?<m>\d\d)(?::(?<s>\d\d(?:\.\d+)?))? ?(?<half>[ap]m)?"
_OFFSET = r" ?(?<zone>[a-z]{1,4})? ?(?:(?<sign>[-+])(?<zh>\d\d):?(?<zm>\d\d)?)?"
_REST = rf"(?:,?[t ]+{_CLOCK}{_OFFSET})?$"
_FORMS = (
    rf"^(?<y>\d{{4}})[-/.](?<mo>\d\d?)[-/.](?<d>\d\d?){_REST}",
    rf"^[a-z]{{3}} (?<mo>[a-z]{{3}}) +(?<d>\d\d?) {_CLOCK}{_OFFSET} (?<y>\d{{4}})$",  # MTurk
    rf"^(?<d>\d\d?)[- ](?<mo>[a-z]{{3}})[a-z]*[- ](?<y>\d{{4}}|\d\d){_REST}",
    rf"^(?<mo>[a-z]{{3}})[a-z]* (?<d>\d\d?),? (?<y>\d{{4}}){_REST}",
    rf"^(?<d>\d\d?)\.(?<mo>\d\d?)\.(?<y>\d{{4}}|\d\d){_REST}",
)
MONTH_FIRST = rf"^(?<mo>\d\d?)[-/](?<d>\d\d?)[-/](?<y>\d{{4}}|\d\d){_REST}"
_DAY_FIRST = rf"^(?<d>\d\d?)[-/](?<mo>\d\d?)[-/](?<y>\d{{4}}|\d\d){_REST}"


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
    for form in _FORMS:
        if known.null_count():
            known = known.fill_null(seconds(text, form))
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


def seconds(text: pl.Series, form: str) -> pl.Series:
    """Seconds since 1970 of the lower-case times that have this form, and null for the others."""
    fields = text.str.extract_groups(form).struct.unnest()

    def number(field: str) -> pl.Expr:
        return pl.col(field).cast(pl.Float64, strict=False)

    def looked_up(field: str, table: dict[str, int]) -> pl.Expr:
        return pl.col(field).replace_strict(table, default=None).cast(pl.Float64)

    year = number("y") + pl.when(number("y") < 100).then(2000.0).otherwise(0.0)
    month = number("mo").fill_null(looked_up("mo", _MONTHS))
    day = pl.concat_str([n.cast(pl.Int32) for n in (year, month, number("d"))], separator="-")
    midnight = day.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32).cast(pl.Float64) * 86_400
    hour = number("h").fill_null(0.0)
    hour = (hour % 12 + looked_up("half", {"am": 0, "pm": 12})).fill_null(hour)
    offset = (number("zh") + number("zm").fill_null(0.0) / 60) * looked_up(
        "sign", {"+": 1, "-": -1}
    )
    hour -= offset.fill_null(looked_up("zone", _ZONES)).fill_null(0.0)
    clock = hour * 3600 + number("m").fill_null(0.0) * 60 + number("s").fill_null(0.0)
    return fields.select(midnight + clock).to_series()
