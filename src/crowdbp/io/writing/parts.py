"""A folder that holds the labels in parts."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from crowdbp.errors import InputError
from crowdbp.io.account import listed
from crowdbp.io.writing.writers import FORMATS

_PART = re.compile(rf"labels-\d{{5,}}\.({'|'.join(map(re.escape, FORMATS))})")


def names_folder(target: str | os.PathLike[str]) -> bool:
    """Whether it is a folder already, ends in a slash, or is new and has no extension."""
    text, path = os.fspath(target), Path(target).expanduser()
    if text.endswith(("/", os.sep)) or path.is_dir():
        return True
    return text != "-" and not path.suffix and not path.exists()


def part_format(folder: Path) -> str:
    """That of the folder's extension, as in `labels.parquet/`, or else CSV."""
    return next((kind for kind in FORMATS if folder.name.lower().endswith(f".{kind}")), "csv")


def part_name(number: int, kind: str) -> str:
    return f"labels-{number:05}.{kind}"


def check_folder(path: Path, others: Iterable[Path]) -> None:
    """The folder is replaced whole, so it may hold only earlier labels, and none of `others`."""
    real = path.resolve()
    if not real.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist. Make it first.")
    for other in others:
        if other.resolve().is_relative_to(real):
            raise InputError(
                f"{path} is replaced whole, so it cannot hold {other}. Give the labels a folder of"
                " their own."
            )
    if real.exists():
        _require_only_parts(real)
    if not os.access(real.parent, os.W_OK) or os.path.ismount(real) or real == Path.cwd():
        raise InputError(f"{path} cannot be made or replaced. Name a new folder somewhere else.")


def replace_folder(staged: Path, path: Path) -> None:
    """At no moment does `path` hold some of the parts, or old ones beside new."""
    if not path.exists():
        staged.rename(path)
        return
    _require_only_parts(path)  # again, since a run can take hours
    old = path.rename(staged.with_suffix(".old"))
    try:
        staged.rename(path)
    except OSError:
        old.rename(path)
        raise
    shutil.rmtree(old, ignore_errors=True)


def _require_only_parts(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose another name for the folder.")
    if foreign := sorted(
        p.name for p in folder.iterdir() if p.is_dir() or not _PART.fullmatch(p.name)
    ):
        raise InputError(
            f"{folder} holds {listed(foreign, 3)}, which would be lost. Name a new or empty folder."
        )
