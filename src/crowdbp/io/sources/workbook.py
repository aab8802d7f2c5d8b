"""Spreadsheets: xlsx, and the xls and ods that the same library reads."""

import re
import zipfile
from collections.abc import Iterator, Sequence

import fastexcel
import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.limits import MAX_SHEET_CELLS
from crowdbp.io.sources.files import DAMAGED_ARCHIVE, Stream
from crowdbp.io.sources.header import Header, find_header
from crowdbp.io.table import SAMPLE_ROWS, Table, matching
from crowdbp.options import ReadOptions


def read_workbook(stream: Stream, name: str, options: ReadOptions, account: Account) -> Table:
    sheets = _filled_sheets(stream, name, options.sheet)
    headers = {
        sheet: find_header(cells.head(SAMPLE_ROWS).fill_null("").rows(), options)
        for sheet, cells in sheets.items()
    }
    sheet = _choose(headers, name)
    if len(sheets) > 1:
        account.note(f"{name}: read the sheet {sheet!r}. Choose another with --sheet.")
    header = headers[sheet]
    columns = header.columns(name, account)
    body = sheets[sheet][header.body :]
    body.columns = columns

    def batches(wanted: Sequence[str] | None) -> Iterator[pl.DataFrame]:
        yield header.without_padding(body, name, account)[list(wanted or columns)]

    first = body.head(SAMPLE_ROWS).fill_null("").rows()
    return Table(
        name, columns, batches, lambda: header.sample(first, columns), header.cells is not None
    )


def _filled_sheets(stream: Stream, name: str, wanted: str | None) -> dict[str, pl.DataFrame]:
    sheets = {}
    try:
        _check_extent(stream, name)
        stream.seek(0)
        book = fastexcel.read_excel(stream.read())
        chosen = book.sheet_names if wanted is None else matching(book.sheet_names, wanted)
        if not chosen:
            raise InputError(
                f"{name} has no sheet {wanted!r}. Its sheets are {listed(book.sheet_names, 30)}."
            )
        for title in chosen:
            sheet = book.load_sheet(title, header_row=None, dtypes="string")
            if sheet.height and (wanted or sheet.visible == "visible"):
                sheets[title] = sheet.to_polars()
    except InputError:
        raise
    except (fastexcel.FastExcelError, *DAMAGED_ARCHIVE) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{name} is damaged or locked ({cause}). Save it again without a password."
        ) from None
    return sheets


def _check_extent(stream: Stream, name: str) -> None:
    """One stray cell in a far corner would make the library ask for terabytes."""
    if not zipfile.is_zipfile(stream):
        return
    archive = zipfile.ZipFile(stream)
    for member in archive.namelist():
        head = archive.open(member).read(4096) if "worksheets/" in member else b""
        if corner := re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', head):
            width = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(corner[1])))
            if width * int(corner[2]) > MAX_SHEET_CELLS:
                raise InputError(
                    f"{name} has a sheet that reaches cell {(corner[1] + corner[2]).decode()}, over"
                    f" the limit of {MAX_SHEET_CELLS:,} cells. Delete the unused rows and columns."
                )


def _choose(headers: dict[str, Header], name: str) -> str:
    """The only sheet that could hold answers."""
    if not any(header.width for header in headers.values()):
        raise InputError(f"{name} is empty, so it holds no answers.")
    tables = [sheet for sheet, header in headers.items() if header.width > 1] or list(headers)
    complete = [sheet for sheet in tables if headers[sheet].known >= 3]
    if len(complete or tables) > 1:
        raise InputError(f"{name} has the sheets {listed(tables, 30)}. Choose one with --sheet.")
    return (complete or tables)[0]
