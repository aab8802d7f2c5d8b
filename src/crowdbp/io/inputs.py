"""From what the user names to one long table of answers."""

import gc
import os
import re
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers
from crowdbp.io.layouts import read_layout
from crowdbp.io.layouts.platforms import sagemaker
from crowdbp.io.sources import files, open_table
from crowdbp.io.table import Table
from crowdbp.options import ReadOptions

_TABLE = r"\.(csv|tsv|txt|parquet|pq|jsonl|ndjson|json|xlsx|xls|ods|npy|arrow|feather)"
_EXTENSION = re.compile(rf"({_TABLE}(\.gz|\.zip)?|\.gz|\.zip)$", re.IGNORECASE)
EVERY_FILE = slice(None)
Opened = tuple[Table, Account]  # a table that is held in memory, and what opening it brought up


@contextmanager
def no_cycle_search() -> Iterator[None]:
    """Parsed JSON has no cycles, and Python's search for them would take half the reading time."""
    searching = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if searching:
            gc.enable()


@dataclass(frozen=True)
class Source:
    """What the user gave: files and folders, or else a table in memory."""

    paths: tuple[Path, ...]
    table: Any = None
    # By each file's place: one question's rows of it, or None if it has none. Others are opened.
    opened: dict[int, Opened | None] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Any) -> "Source":
        if isinstance(given, Source):
            return given
        many = list(given) if isinstance(given, list | tuple) else [given]
        if not all(isinstance(item, str | os.PathLike) for item in many):
            return cls((), given)
        if not many:
            raise InputError("No answers were given. Name at least one file.")
        return cls(tuple(Path(item).expanduser() for item in many))

    @cached_property
    def files(self) -> list[Path]:
        return expand(list(self.paths))

    def name(self, otherwise: str = "The answers table") -> str:
        """What messages call it."""
        if not (paths := self.paths):
            return self.table.name if isinstance(self.table, Table) else otherwise
        return files.name_of(paths[0]) + f" and {len(paths) - 1:,} more" * (len(paths) > 1)


def read_answers(
    source: Source, options: ReadOptions, account: Account, only: slice = EVERY_FILE
) -> Generator[Answers, None, None]:
    """The answers of each file in turn. Its batches can be read until the next is asked for."""
    paths = list(source.paths)
    if not paths and options.worker_from_file:
        raise InputError("--worker-from-file needs files. A table needs a worker column.")
    if (
        paths
        and options.format in (None, "sagemaker")
        and (job := sagemaker.job_files(paths, options))
    ):
        yield sagemaker.read(sagemaker.open_job(job, source.name(), account), options, account)
        return
    sources: list[Any] = source.files or [source.table]
    workers = _file_names(sources) if paths else ["table"]
    first = None
    for place, one, worker in list(zip(range(len(sources)), sources, workers, strict=True))[only]:
        with ExitStack() as stack:
            if place not in source.opened:
                table = open_table(one, source.name(), options, account, stack)
            elif held := source.opened[place]:
                table = held[0]
                account.add(held[1])
            else:
                continue
            answers = read_layout(table, options, account)
            first = first or answers
            if answers.numbered and len(sources) > 1:
                raise table.error(
                    "its tasks are only row numbers, which cannot be matched across files."
                    " Add a column of ids, or read the files one by one."
                )
            require_one_question((sources[only][0], first.question), (table.name, answers.question))
            yield _with_worker(replace(answers, table=table), worker, options)


def is_stream(path: Path) -> bool:
    """Standard input or a pipe, as in `<(zcat a.gz)`: only this process can read it, and once."""
    special = os.path.exists(path) and not (path.is_file() or path.is_dir())  # noqa: PTH110
    return special or path.absolute().is_relative_to("/dev/fd") or str(path) in ("-", "/dev/stdin")


def require_one_question(
    first: tuple[object, str | None], later: tuple[object, str | None]
) -> None:
    """Each is a file and the question that was read from it."""
    if first[1] and later[1] and first[1] != later[1]:
        raise InputError(
            f"{later[0]}: its question is {later[1]!r}, but that of {first[0]} is {first[1]!r}."
            " Read them one by one."
        )


def _with_worker(answers: Answers, file: str, options: ReadOptions) -> Answers:
    if not (options.worker_from_file or answers.file_is_worker):
        return answers
    worker = pl.lit(file) if options.worker_from_file else pl.col("worker").fill_null(file)
    batches = (rows.with_columns(worker=worker) for rows in answers.batches)
    return replace(answers, batches=batches)


def expand(paths: list[Path]) -> list[Path]:
    """A folder stands for the tables in it."""
    found: list[Path] = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            found.append(path)
            continue
        inside = [p for p in path.iterdir() if _EXTENSION.search(p.name) and p.name[0] not in "._~"]
        if not inside:
            raise InputError(f"The folder {path} holds no tables of answers. Name the files.")
        found += sorted(inside, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.name))
    real = [os.path.realpath(path) for path in found]
    if len(set(real)) < len(real):
        twice = [path for path, where in zip(found, real, strict=True) if real.count(where) > 1]
        raise InputError(f"The same file is given twice: {listed(twice, 2)}. Give it once.")
    return found


def _file_names(paths: list[Path]) -> list[str]:
    """Each file's name without its extension, with as many folders as tell the files apart."""
    stems = [[*path.absolute().parent.parts, _EXTENSION.sub("", path.name)] for path in paths]
    for depth in range(1, max(map(len, stems)) + 1):
        names = ["/".join(stem[-depth:]) for stem in stems]
        if len(set(names)) == len(names):
            return names
    return [str(path) for path in paths]
