"""A run's outputs, which appear together or not at all, and never replace an input."""

import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.account import counted
from crowdbp.io.writing import parts
from crowdbp.io.writing.writers import table_format, write_rows
from crowdbp.options import Target
from crowdbp.runtime import unfinished
from crowdbp.runtime.forks import require_threads
from crowdbp.runtime.progress import log


class Outputs:
    """Enter it before the work, so that a bad path is refused before time is spent.

    Each file is written beside its place under a hidden name, and moved there when the block ends
    without an error. Standard output is written just before that, since it can fail too.
    """

    def __init__(
        self,
        paths: Iterable[Target | None],
        inputs: Iterable[object] = (),
        tables: Iterable[Target | None] = (),
        folder: Target | None = None,
    ) -> None:
        require_threads()
        self.notices: list[str] = []
        self._inputs = [Path(p).expanduser() for p in inputs if isinstance(p, str | os.PathLike)]
        self._staged: dict[Path, Path] = {}
        self._printed: list[Any] = []
        seen: set[Path] = set()
        for path in filter(None, map(_file, paths)):
            self._check(path)
            if _is_device(path):
                continue
            if (real := path.resolve()) in seen:
                raise InputError(f"{path} is named for two outputs. Give each its own file.")
            seen.add(real)
        for path in filter(None, map(_file, tables)):
            _format(path)
        if (place := _file(folder)) is not None:
            with _or_refused(place):
                parts.check_folder(place, [*self._inputs, *seen])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                try:
                    for table in self._printed:
                        self._print(table)
                except BrokenPipeError:  # no failure: a reader such as `head` has had enough
                    self._move_into_place()
                    raise
                self._move_into_place()
        finally:
            for staged in self._staged.values():
                unfinished.remove(staged)
        for notice in self.notices if kind is None else ():
            log.warning("%s", notice)

    def table(self, target: Target | None, table: Any) -> None:
        """In the format of the extension, or without a path as CSV on standard output."""
        if (path := _file(target)) is None:
            self._printed.append(table)
            return
        with self._open(path) as file:
            self.note_guard(write_rows(table, file, _format(path), str(path)), str(path))

    def json(self, target: Target | None, value: Any) -> None:
        self.text(target, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")

    def text(self, target: Target | None, text: str) -> None:
        self.bytes(target, text.encode(errors="backslashreplace"))

    def bytes(self, target: Target | None, data: bytes) -> None:
        if (path := _file(target)) is None:
            self._printed.append(data)
            return
        with self._open(path) as file:
            file.write(data)

    def folder(self, target: Target) -> Path:
        """An empty folder for others to fill with parts. Asking again discards the last one."""
        real = Path(target).expanduser().resolve()
        with _or_refused(Path(target)), unfinished.changing:
            if abandoned := self._staged.get(real):
                unfinished.remove(abandoned)
            staged = self._staged[real] = _hidden(real)
            unfinished.paths.add(staged)
            staged.mkdir()
            if real.exists():
                shutil.copymode(real, staged)
        return staged

    def _move_into_place(self) -> None:
        with unfinished.changing:
            for path, staged in self._staged.items():
                with _or_refused(path):
                    (parts.replace_folder if staged.is_dir() else os.replace)(staged, path)

    def _check(self, path: Path) -> None:
        with _or_refused(path):
            if path.is_dir():
                raise InputError(f"{path} is a folder. Name a file for the output.")
            if _is_device(path):
                return
            folder = path.resolve().parent
            if not folder.is_dir():
                raise InputError(f"{path}: the folder {path.parent} does not exist. Make it first.")
            if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
                raise InputError(f"{path} may not be written. Choose another place.")
            if path.exists() and any(_holds(source, path) for source in self._inputs):
                raise InputError(f"{path} is an input, and would be lost. Choose another name.")

    @contextmanager
    def _open(self, path: Path) -> Iterator[IO[Any]]:
        self._check(path)
        with _or_refused(path):
            if _is_device(path):  # such as /dev/null or a pipe, which cannot be replaced
                with path.open("wb") as file:
                    yield file
                return
            real = path.resolve()
            staged = self._staged.setdefault(real, _hidden(real))
            with unfinished.changing:
                unfinished.paths.add(staged)
                file = staged.open("wb")
            with file:
                if real.exists():
                    shutil.copymode(real, staged)
                yield file

    def _print(self, content: Any) -> None:
        sys.stdout.flush()
        stream = _StandardOutput()
        if isinstance(content, bytes):
            stream.write(content)
        else:
            self.note_guard(write_rows(content, stream, "csv", ""), "standard output")
        sys.stdout.flush()

    def note_guard(self, cells: int, name: str) -> None:
        if cells:
            self.notices.append(
                f"{name}: put an apostrophe before {counted(cells, 'cell')} that a spreadsheet"
                " would run as a formula. Parquet, JSONL and xlsx keep such text unchanged."
            )


class _StandardOutput:
    """Takes UTF-8 whatever the locale. In a notebook, standard output takes only text."""

    def write(self, data: bytes) -> None:
        if hasattr(sys.stdout, "buffer"):
            rest = memoryview(data)
            while rest:  # an unbuffered stream may take only a part
                rest = rest[sys.stdout.buffer.write(rest) :]
        else:
            sys.stdout.write(data.decode())


def _hidden(real: Path) -> Path:
    return real.with_name(f".{real.name[:60]}.{secrets.token_hex(4)}.part")


def _file(target: Target | None) -> Path | None:
    return None if target is None or str(target) == "-" else Path(target).expanduser()


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _format(path: Path) -> str:
    return "csv" if _is_device(path) and not path.suffix else table_format(path)


def _holds(source: Path, path: Path) -> bool:
    """Whether the input `source` is this file, or a folder with it inside."""
    with suppress(OSError):
        if str(source) == "-":
            return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
        return source.samefile(path) or source.resolve() in path.resolve().parents
    return False


@contextmanager
def _or_refused(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be written ({cause}). Choose another place.") from None
