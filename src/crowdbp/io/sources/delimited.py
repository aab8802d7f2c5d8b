"""CSV and its relatives, read as text a block at a time."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.limits import MAX_CELL
from crowdbp.io.sources.files import Stream, or_not_text, size_of
from crowdbp.io.sources.header import Header, find_header
from crowdbp.io.table import BYTES_A_ROW, SAMPLE_ROWS, Table
from crowdbp.options import ReadOptions
from crowdbp.runtime.arrays import Ints
from crowdbp.runtime.memory import require_memory

SEPARATORS = ",\t;|"
BLOCK = MAX_CELL // 2  # so that no cell of a block and its unfinished row can pass the limit
_HEAD = 1 << 16
_SLOW_CELLS = 1 << 19  # in a batch of irregular rows


@dataclass(frozen=True)
class _Start:
    """The first rows, as one separator would cut them."""

    separator: str
    rows: list[list[str]]
    ends: list[int]  # the number of lines up to the end of each row
    header: Header

    def merit(self) -> tuple[int, int, int]:
        header = self.header
        body = [row for row in self.rows[header.body :] if row]
        misfits = sum(not 2 <= len(row) <= header.width for row in body) + header.titles
        strays = sum(cell.count('"') for cell in header.cells or ())
        return header.known * (header.width > 1), -misfits - strays, header.width


def read_delimited(stream: Stream, name: str, options: ReadOptions, account: Account) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    offset = stream.tell()
    lines = _first_lines(stream, name)
    separators, skipped = SEPARATORS, 0
    if hint := re.fullmatch(rb'"?sep=([!-~\t])"?[,;\s]*', lines[0] if lines else b""):  # Excel's
        separators, skipped = hint[1].decode(), 1
    with or_not_text(name):
        text = [_without_nul(line).decode() for line in lines[skipped:]]
    used = set("".join(text[:SAMPLE_ROWS]))
    widths = [len(line.split()) for line in text[:SAMPLE_ROWS] if line.strip()]
    spaced = 5 * widths.count(1) < len(widths)  # or else labels of one word and of two
    marks = [mark for mark in separators if mark in used] or [" " if spaced else ","]
    start = max((_cut(text, mark, options) for mark in marks), key=_Start.merit)
    header = start.header
    if not header.width:
        raise InputError(f"{name} is empty, so it holds no answers.")
    columns = header.columns(name, account)
    skipped += start.ends[header.body - 1] if header.body else 0
    has_header = header.cells is not None
    if not has_header:
        account.empty_lines.update(range(skipped))
    body = _Body(stream, name, start.separator, columns, account, has_header)

    def batches(wanted: Sequence[str] | None) -> Iterator[pl.DataFrame]:
        with or_not_text(name):
            for rows in body.rows(offset + sum(map(len, lines[:skipped]))):
                rows = header.without_padding(rows, name, account)
                yield rows if wanted is None else rows[list(wanted)]

    first = start.rows[header.body :]
    return Table(name, columns, batches, lambda: header.sample(first, columns), has_header)


def _first_lines(stream: Stream, name: str) -> list[bytes]:
    head = stream.read(_HEAD)
    while len(lines := _split_lines(head)) < SAMPLE_ROWS and len(head) <= MAX_CELL:
        if not (more := stream.read(len(head))):
            return lines
        head += more
    if len(lines) == 1:
        raise _too_long(name, 1)
    return lines[: -1 if stream.read(1) else None][: 5 * SAMPLE_ROWS]


def _without_nul(text: bytes) -> bytes:
    if b"\0" in text:  # as a crashed program leaves behind, or a file that is not a table
        raise UnicodeError
    return text


def _split_lines(text: bytes) -> list[bytes]:
    return (
        re.findall(rb"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+", text)
        if b"\r\r\n" in text
        else text.splitlines(True)
    )


def _cut(lines: list[str], separator: str, options: ReadOptions) -> _Start:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):  # reading the body reports it, if this is the right separator
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
            if len(rows) == SAMPLE_ROWS:
                break
    return _Start(separator, rows, ends, find_header(rows, options))


def _too_long(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line:,}: a cell is over the limit of {MAX_CELL >> 20} MB."
        " Look for a quote that is never closed, or remove the column."
    )


@dataclass(frozen=True)
class _Body:
    """The rows under the header.

    Polars reads the blocks that follow RFC 4180. It can merge or split other rows without a word,
    so from the first irregular block on, Python's strict reader takes over and names the line.
    """

    stream: Stream
    name: str
    separator: str
    columns: list[str]
    account: Account
    has_header: bool  # if not, a row of bare separators is a task, and an empty line is nothing

    def rows(self, offset: int) -> Iterator[pl.DataFrame]:
        if self.has_header and self.separator != " " and self._ends_in_a_row(offset):
            raise InputError(
                f"{self.name} ends in the middle of a row, so it seems to be cut short."
                " Fetch it again, or finish or remove its last line."
            )
        while True:
            self.stream.seek(offset)
            block = _without_nul(self.stream.read(BLOCK))
            if not block:
                return
            size = _regular_length(block, self.separator, whole=len(block) < BLOCK)
            rows = self._regular(block, size) if size else None
            if rows is None:
                yield from self._irregular(offset)
                return
            if b'"' in block and block.count(b"\n", 0, size) > len(rows):
                self._note_swallowed(rows)
            if offset < BLOCK:
                height = len(rows) * size_of(self.stream) / size
                require_memory(BYTES_A_ROW * height, f"Reading {self.name}")
            offset += size
            yield rows

    def _ends_in_a_row(self, offset: int) -> bool:
        """Whether the last line has no line break, and fewer cells than all those just above."""
        start = self.stream.seek(max(offset, size_of(self.stream) - _HEAD))
        lines = _split_lines(self.stream.read())[start > offset :][-10:]
        if len(lines) < 3 or lines[-1][-1] in b"\r\n" or any(t.count(b'"') % 2 for t in lines):
            return False
        mark = self.separator.encode()
        *above, last = (re.sub(rb'"[^"]*"', b"", line).count(mark) + 1 for line in lines)
        return 1 < last < min(above)

    def _note_swallowed(self, rows: pl.DataFrame) -> None:
        """Two stray quotes make one valid cell of the rows between them."""
        spanning = rows.filter(pl.any_horizontal(pl.all().str.contains("\n", literal=True)))
        text = spanning.select(pl.concat_str(pl.all().fill_null(""), separator=self.separator))
        marks = pl.element().str.count_matches(self.separator, literal=True)
        lines = text.to_series().str.split("\n")
        if len(odd := lines.filter(lines.list.eval(marks == rows.width - 1).list.all())):
            self.account.note(
                f"{self.name}: a quoted cell joins lines that each look like a row, from"
                f" {listed(odd[0], 1)} Check for a stray quote."
            )

    def _regular(self, block: bytes, size: int) -> pl.DataFrame | None:
        if not self.has_header and re.search(rb"\n([ \r]*\n|```)", b"\n" + block):
            return None
        # Polars takes the width from the first line, so it is given one that is surely right.
        first = self.separator.join("x" * len(self.columns)).encode()
        block = b"".join([first, b"\n", memoryview(block)[:size]])
        try:
            return pl.read_csv(
                block,
                has_header=False,
                schema=dict.fromkeys(self.columns, pl.String),
                separator=self.separator,
                quote_char='"' if b'"' in block else None,
            )[1:]
        except pl.exceptions.PolarsError:
            return None

    def _irregular(self, offset: int) -> Iterator[pl.DataFrame]:
        width, above = len(self.columns), self._line(offset, 0) - 1
        batch: list[list[str]] = []
        for line, row in self._records(offset):
            if len(row) != width:
                if (
                    not self.has_header
                    and width > 1
                    and len(row) < 2
                    and not "".join(row).strip("` \t")
                ):
                    self.account.empty_lines.add(line + above)
                    continue
                if any(cell.strip() for cell in row[width:]):
                    raise InputError(
                        f"{self.name}, line {self._line(offset, line):,}: the row has {len(row)}"
                        f" cells where the header has {width}. Put quotes around any cell that"
                        f" holds {self.separator!r}, or give every column a name."
                    )
                row = row[:width] + [""] * (width - len(row))
            batch.append(row)
            if len(batch) * width >= _SLOW_CELLS:
                yield self._frame(batch)
                batch = []
        yield self._frame(batch)

    def _frame(self, rows: list[list[str]]) -> pl.DataFrame:
        frame = pl.DataFrame(rows, schema=dict.fromkeys(self.columns, pl.String), orient="row")
        self._note_swallowed(frame)
        return frame

    def _records(self, offset: int) -> Iterator[tuple[int, list[str]]]:
        """Each row, with the number of lines between the offset and it."""
        lines = self._lines(offset)
        taken: list[str] = []  # the lines of the row in hand
        line = 0
        while True:
            source = (taken.append(text) or text for text in lines)  # type: ignore[func-returns-value]
            reader = csv.reader(
                source, delimiter=self.separator, skipinitialspace=True, strict=True
            )
            try:
                for row in reader:
                    yield line, row
                    line += len(taken)
                    taken.clear()
                return
            except csv.Error as error:
                yield line, self._unquoted(taken[0], str(error), offset, line)
                line += 1
                lines = chain(taken[1:], lines) if taken[1:] else lines
                taken.clear()

    def _unquoted(self, text: str, fault: str, offset: int, line: int) -> list[str]:
        """Many programs write tab-separated text with no quoting, so a quote is just a letter."""
        if "field limit" in fault:
            raise _too_long(self.name, self._line(offset, line))
        cells = text.rstrip("\r\n").split(self.separator)
        if all(re.fullmatch(r'\s*"[^"]*"\s*|[^"]*', cell) for cell in cells):  # "a" ,"b"
            return [cell.strip().strip('"') for cell in cells]
        if self.separator == "\t" and len(cells) == len(self.columns):
            self.account.note(f"{self.name} has quotes that close no cell. They were kept as text.")
            return cells
        raise InputError(
            f"{self.name}, line {self._line(offset, line):,}: a quote opens a cell and does not"
            " close it. Remove the stray quote, or write it twice inside a quoted cell."
        )

    def _lines(self, offset: int) -> Iterator[str]:
        self.stream.seek(offset)
        rest, count = b"", 0
        while block := self.stream.read(max(1 << 20, len(rest))):
            *whole, rest = _split_lines(rest + block)
            count += len(whole)
            yield from map(bytes.decode, whole)
            if len(rest) > 2 * MAX_CELL:
                raise _too_long(self.name, self._line(offset, count))
        yield rest.decode()

    def _line(self, offset: int, after: int) -> int:
        """A line's number in the file. Regular rows never need it, so it is not kept up."""
        self.stream.seek(0)
        before = 0
        while block := self.stream.read(min(BLOCK, offset - self.stream.tell())):
            before += block.count(b"\n") or block.count(b"\r")
        return before + after + 1


def _regular_length(block: bytes, separator: str, *, whole: bool) -> int:
    """The length of the block's finished rows if they follow RFC 4180, or else 0."""
    if separator == " ":
        return 0
    text = np.frombuffer(block, np.uint8)

    def places(mark: bytes) -> Ints:
        return np.flatnonzero(text == ord(mark)) if mark in block else np.zeros(0, np.intp)

    quotes = places(b'"')
    end = len(block) if whole else block.rfind(b"\n") + 1
    while (count := int(np.searchsorted(quotes, end))) % 2:  # that line break is inside a cell
        if whole:
            return 0
        end = block.rfind(b"\n", 0, quotes[count - 1]) + 1
    # A quote opens a cell or closes it, or is one of a pair that stands for a quote.
    edge = np.zeros(256, np.bool_)
    edge[list(f'{separator}"\r\n'.encode())] = True
    beside = (quotes[:count:2] - 1, quotes[1:count:2] + 1)
    if not all(edge.take(text.take(side, mode="clip")).all() for side in beside):
        return 0
    returns = places(b"\r")
    lone = returns[(text.take(returns + 1, mode="clip") != ord("\n")) & (returns < end)]
    return end if (np.searchsorted(quotes, lone) % 2).all() else 0
