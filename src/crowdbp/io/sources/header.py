"""Where the header is, among the first rows of a sheet or a text file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import polars as pl

from crowdbp.errors import InputError
from crowdbp.io import names
from crowdbp.io.account import Account, counted
from crowdbp.io.limits import MAX_COLUMNS
from crowdbp.options import ReadOptions

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    cells: list[str] | None  # None where the rows have no header
    width: int
    body: int  # the first row of answers
    titles: int  # rows with text above the header
    known: int  # how many roles, such as task and worker, its names fill

    def columns(self, name: str, account: Account) -> list[str]:
        """The names of the columns, once this header is settled on."""
        if self.width > MAX_COLUMNS:
            raise InputError(
                f"{name} has {self.width:,} columns, over the limit of {MAX_COLUMNS:,}."
                " Save it with a row for each answer."
            )
        if self.titles:
            account.note(f"{name}: passed over {counted(self.titles, 'row')} above the table.")
        if self.cells is None:
            return [str(place + 1) for place in range(self.width)]
        return names.distinct(self.cells)

    def sample(self, rows: Rows, columns: list[str]) -> pl.DataFrame:
        """The first rows of the body, of any length, as a table. A matrix's blank row is a task."""
        blanks = [""] * len(columns)
        even = [[*row, *blanks][: len(columns)] for row in rows]
        if self.cells is not None:
            even = [row for row in even if "".join(row).strip() and row != self.cells]
        return pl.DataFrame(even, schema=dict.fromkeys(columns, pl.String), orient="row")

    def without_padding(self, rows: pl.DataFrame, name: str, account: Account) -> pl.DataFrame:
        """Drop blank rows, and the headers that joining files leaves among the answers."""
        if self.cells is None:
            return rows  # a matrix's blank row is a task
        cells = dict(zip(rows.columns, map(str.lower, self.cells), strict=True))
        first = next((column for column, cell in cells.items() if cell), rows.columns[0])
        # Nearly every batch is cleared by its first column alone.
        cases = {case(c) for c in self.cells for case in (str, str.lower, str.upper, str.title)}
        forms = ("{}", " {}", "{} ", " {} ", "\ufeff{}", '\ufeff"{}"')
        marks = [form.format(cell) for cell in {"", *cases} for form in forms]
        suspect = rows[first].is_in(marks).fill_null(True)
        if not suspect.any():
            return rows
        odd = rows.filter(suspect).select(
            pl.all().fill_null("").str.strip_chars(' \t"\ufeff\xa0').str.to_lowercase()
        )
        blank = odd.select(pl.all_horizontal(pl.all() == "")).to_series()
        named = pl.all_horizontal(pl.nth(j) == cell for j, cell in enumerate(cells.values()))
        same = odd.select(named).to_series() & ~blank
        others = odd.filter(~(blank | same)).head(1000).iter_rows()
        if self.known >= 2 and any(sorted(row) == sorted(cells.values()) for row in others):
            raise InputError(
                f"{name} has a second header with the columns in another order."
                " Give the files that were joined one by one."
            )
        account.skip("blank row", int(blank.sum()))
        account.skip("repeated header", int(same.sum()))
        return rows.filter(~suspect.scatter(suspect.arg_true(), blank | same))


def find_header(rows: Rows, options: ReadOptions) -> Header:
    written, rows = rows, [[cell.strip().casefold() for cell in row] for row in rows]
    filled = [sum(map(bool, row)) for row in rows]
    width = max(map(len, rows), default=0)
    if not any(filled):
        return Header([], 0, len(rows), 0, 0)

    def at(place: int) -> Header:
        titles, row = sum(map(bool, filled[:place])), [cell.strip() for cell in written[place]]
        return Header(row, len(row), place + 1, titles, _roles(row, options))

    place = _first_full_row(rows, filled)
    if width == 1 and not names.role_of(rows[place][0]):  # a label a line, as beside a matrix
        return Header(None, 1, 0, 0, 0)
    if options.format in ("matrix", "snorkel"):
        if _names_columns(rows[place], rows[place + 1 :]):
            return at(place)
    else:
        known = [_roles(row, options) for row in rows[: place + 20]]
        for later in range(place + 1, len(known)):  # labels such as `person` and `no` are no header
            known[later] *= known[later] < 2 or not _recurs(rows[later], rows[place:])
        if max(known) >= 2:
            return at(known.index(max(known)))
        if known[place] or not _is_like_the_rest(rows[place], rows[place + 1 :]):
            return at(place)
    body = _after_title(rows)
    return Header(None, width, body, sum(map(bool, filled[:body])), 0)


def _roles(row: Sequence[str], options: ReadOptions) -> int:
    asked = {names.plain(n) for n in (*options.task, options.worker, options.label) if n}
    cells = [cell for cell in row[:200] if 0 < len(cell) < 60]
    roles = {names.role_of(cell) for cell in cells} & {"task", "worker", "label"}
    named = {names.plain(cell) for cell in cells if not cell.isdigit()} & asked
    return max(len(roles), len(named))


def _first_full_row(rows: Rows, filled: list[int]) -> int:
    """A header names every column, but for an index, where a title fills a cell or two."""
    typical = median_low(count for count in filled if count)
    for place, (row, count) in enumerate(zip(rows, filled, strict=True)):
        if 2 * count > max(filled) and count + (not row[0] or not row[-1]) >= typical:
            return place
    raise AssertionError("the fullest row always qualifies")


def _is_like_the_rest(row: Sequence[str], rest: Rows) -> bool:
    """Whether the row that should be the header holds answers instead."""
    cells = [cell for cell in row if cell]
    seen = {cell for other in rest if other != row for cell in other}
    if _counts_up(cells) and (len(cells) < len(row) or not seen.issuperset(cells)):
        return False  # workers called 1, 2, 3
    down = {other[0] for other in rest if any(other)}
    if len(down) + 3 > len(rest) and 1 < len(down & set(row[1:])) >= len(cells) - 2 and not row[0]:
        return False  # a cross table
    # A header leaves at most its index unnamed.
    unnamed = sum(
        not cell and any(r[j : j + 1] > [""] for r in map(list, rest))
        for j, cell in enumerate(row[:50])
    )
    if unnamed > 1 and not seen.isdisjoint(cells):
        return True
    return 2 * sum(cell in seen for cell in cells) > len(cells) or rest[:1] == [row]


def _recurs(row: Sequence[str], rows: Rows) -> bool:
    """Whether two words that make it look like a header are cells of other rows too."""
    seen = {cell for other in rows[1:] if other != row for cell in other}
    return sum(cell in seen for cell in set(row) if names.role_of(cell)) > 1


def _names_columns(row: Sequence[str], rest: Rows) -> bool:
    """A matrix should have no header, so only a row that is plainly one is taken for it."""
    cells = [cell for cell in row if cell]
    seen = {cell for other in rest if other != row for cell in other}
    if len(rest) < 3 or len(set(cells)) < max(2, len(cells), len(row) - 1):
        return False
    if cells[0] == "0" and _counts_up(cells):  # as pandas writes an array
        return not seen.issuperset(cells) or (not row[0] and _counts_up([r[0] for r in rest if r]))
    return seen.isdisjoint(cells) and not any(cell.lstrip("-").isdigit() for cell in cells)


def _counts_up(cells: Sequence[str]) -> bool:
    numbers = [int(cell) for cell in cells if re.fullmatch(r"[0-9]{1,9}", cell)]
    return len(numbers) >= 3 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _after_title(rows: Rows) -> int:
    """Without a header, a title is a code fence, or a lone phrase that no later cell repeats."""
    body = 0
    for place, row in enumerate(rows):
        cells = [cell for cell in row if cell]
        if not cells:
            body += (
                bool(body) or not row
            )  # a row of bare separators is a task, unless after a title
        elif row[0].startswith("```") or (
            len(cells) == 1
            and (" " in cells[0] or len(row) == 1 < len(rows[-1]))
            and not any(cells[0] in r for r in rows[place + 1 :])
        ):
            body = place + 1
        else:
            break
    return body
