"""From a file, a frame or an array to a table of cells. A file's kind is told from its content."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from crowdbp.errors import InputError
from crowdbp.io.account import Account
from crowdbp.io.sources import files
from crowdbp.io.sources.delimited import read_delimited
from crowdbp.io.sources.frames import read_array, read_columnar, read_frame
from crowdbp.io.sources.json_text import read_json, read_value
from crowdbp.io.table import Table
from crowdbp.options import ReadOptions
from crowdbp.runtime.forks import require_threads

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON = re.compile(rb'\s*(\[\s*([\[{\]]|$)|\{\s*("|\}|$))')


def open_table(
    source: Any, what: str, options: ReadOptions, account: Account, stack: ExitStack
) -> Table:
    """The table can be read until `stack` closes. `what` names one that is not a file."""
    require_threads()
    if isinstance(source, np.ndarray):
        return read_array(source, what)
    if isinstance(source, dict | list):
        return read_value(source, what)
    if not isinstance(source, Path):
        return read_frame(source, what)
    name = files.name_of(source)
    stream = files.open_bytes(source, stack)
    parquet = files.starts(stream, b"PAR1")
    if parquet or files.starts(stream, b"ARROW1"):
        on_disk = getattr(stream, "name", None) == str(source)
        return read_columnar(source.absolute() if on_disk else stream.read(), name, parquet=parquet)
    if files.starts(stream, b"PK\x03\x04") or files.starts(stream, b"\xd0\xcf\x11\xe0"):
        from crowdbp.io.sources.workbook import read_workbook

        return read_workbook(stream, name, options, account)
    if files.starts(stream, b"\x93NUMPY"):
        try:
            array = np.load(stream, allow_pickle=False)
        except Exception as error:  # the header is Python source, and its parser raises anything
            raise InputError(
                f"{name} is not a plain NumPy array ({error}). Save it again."
            ) from None
        return read_array(array, name)
    stream = files.as_utf8(stream, name, account, stack)
    start = stream.tell()
    is_json = _JSON.match(head := stream.read(4096)) or (
        source.suffix in _JSON_SUFFIXES and head.strip()
    )
    stream.seek(start)
    return read_json(stream, name) if is_json else read_delimited(stream, name, options, account)
