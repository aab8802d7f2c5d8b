"""The saved state and its file, which docs/warm-start.md describes.

It holds the answers rather than a model's parameters, so that no change of model outdates it.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crowdbp import __version__
from crowdbp.data.content import Content
from crowdbp.data.graph import MAX_CLASSES, NO_GOLD, Graph
from crowdbp.errors import InputError
from crowdbp.runtime.arrays import Ints
from crowdbp.runtime.forks import require_threads
from crowdbp.runtime.memory import require_memory

KIND, VERSION = "crowdbp state", 2
OPTION_MARK = "\x1f"  # with tick lists, stands between a task's id and an option
MAX_ABOUT = 1 << 22  # bytes; about.json holds a name, a scale and a few numbers a question
MAX_ID = 1 << 20  # bytes an id, on average
PIECE = 1 << 22  # packing this many bytes at a time lets Ctrl-C through


@dataclass(frozen=True)
class State:
    """One question's answers and gold so far. Ids are text, indexed by their codes in the graph."""

    graph: Graph
    tasks: pl.Series
    workers: pl.Series
    classes: pl.Series
    series: Ints  # of each task: within one, an id names one task; the highest is the latest
    multi_select: bool
    scale: str | None = None  # as --scale takes it
    name: str | None = None  # of the question, where a job has several
    content: tuple[str, ...] = ()  # the options that gave any, which is not saved itself


def pack(states: Sequence[State], ratings: pl.DataFrame) -> bytes:
    """The bytes of the file. The workers' ratings go in for people to read, and for them only."""
    about = {
        "kind": KIND,
        "version": VERSION,
        "written_by": f"crowdbp {__version__}",
        "questions": list(map(_about, states)),
    }
    members: dict[str, Any] = {
        "about.json": json.dumps(about, indent=1).encode(),
        "ratings.jsonl": ratings.write_ndjson().encode(),
    }
    for number, state in enumerate(states):
        members |= {f"{number}/{name}": content for name, content in _members(state).items()}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            data = memoryview(content).cast("B")
            with archive.open(name, "w", force_zip64=len(data) > 1 << 30) as member:
                for first in range(0, len(data), PIECE):
                    member.write(data[first : first + PIECE])
    return file.getvalue()


def _about(state: State) -> dict[str, Any]:
    graph = state.graph
    return {
        "name": state.name,
        "tasks": graph.n_tasks,
        "workers": graph.n_workers,
        "classes": graph.n_classes,
        "answers": graph.n_answers,
        "multi_select": state.multi_select,
        "scale": state.scale,
        "content": state.content,
    }


def _members(state: State) -> dict[str, Any]:
    graph = state.graph
    return {
        "task.ids": _lines(state.tasks),
        "worker.ids": _lines(state.workers),
        "class.ids": _lines(state.classes),
        "task.answers.i4": np.ascontiguousarray(graph.answers_per_task(), "<i4"),
        "task.batch.i4": np.ascontiguousarray(state.series, "<i4"),
        "task.gold.i2": np.ascontiguousarray(graph.gold, "<i2"),
        "answer.worker.i4": np.ascontiguousarray(graph.worker, "<i4"),
        "answer.class.i2": np.ascontiguousarray(graph.label, "<i2"),
    }


def read_states(path: Path) -> list[State]:
    require_threads()
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read the saved state {path}: {error.strerror}.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            return _unpack(archive, path)
    except InputError:
        raise
    except (
        zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError,
        EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError,
    ):  # fmt: skip
        raise InputError(
            f"{path} is damaged, or is not a file that --save wrote. "
            "Run the earlier batches again with --save to make it anew."
        ) from None


def _unpack(archive: zipfile.ZipFile, path: Path) -> list[State]:
    about = json.loads(_member(archive, "about.json", MAX_ABOUT))
    _check(about["kind"] == KIND and about["version"] >= 1)
    if about["version"] > VERSION:
        raise InputError(
            f"{path} was saved by a newer crowdbp: its format is version {about['version']}, "
            f"and this crowdbp reads up to {VERSION}. Upgrade crowdbp to use it."
        )
    unpacked = sum(member.file_size for member in archive.infolist())
    if about["version"] == 1:  # one question, whose members are in no folder
        return [
            _unpack_question(archive, "", {**about, "name": None, "scale": None}, unpacked, path)
        ]
    questions = enumerate(about["questions"])
    states = [_unpack_question(archive, f"{n}/", own, unpacked, path) for n, own in questions]
    names = {state.name for state in states}
    _check(0 < len(names) == len(states) and (None not in names or len(names) == 1))
    return states


def _unpack_question(
    archive: zipfile.ZipFile, folder: str, about: dict[str, Any], unpacked: int, path: Path
) -> State:
    _check(all(isinstance(about[key], str | None) for key in ("name", "scale")))
    sizes = n, w, k, e = [about[name] for name in ("tasks", "workers", "classes", "answers")]
    _check(all(type(size) is int and size > 0 for size in sizes) and k <= MAX_CLASSES)
    require_memory(4 * unpacked + 32 * (n + w), f"The saved state {path}")

    def numbers(name: str, length: int, low: int, high: int) -> Ints:
        kind = np.dtype("<" + name[-2:])
        values = np.frombuffer(_member(archive, folder + name, length * kind.itemsize), kind)
        _check(len(values) == length and low <= values.min() and values.max() <= high)
        return values.astype(name[-2:])

    def ids(name: str, length: int) -> pl.Series:
        text = _member(archive, folder + name, length * MAX_ID)
        lines = pl.read_csv(text, has_header=False, infer_schema=False, n_rows=length + 1)
        _check(lines.shape == (length, 1) and not lines.to_series().has_nulls())
        return lines.to_series()

    start = np.r_[0, np.cumsum(numbers("task.answers.i4", n, 0, e), dtype=np.int64)]
    graph = Graph(
        start,
        numbers("answer.worker.i4", e, 0, w - 1),
        numbers("answer.class.i2", e, 0, k - 1),
        numbers("task.gold.i2", n, NO_GOLD, k - 1),
        w,
        k,
    )
    workers, classes = ids("worker.ids", w), ids("class.ids", k)
    _check(start[-1] == e and workers.n_unique() == w and classes.n_unique() == k)
    series = numbers("task.batch.i4", n, 0, n)
    tasks, multi_select = ids("task.ids", n), bool(about["multi_select"])
    content = tuple(name for name in about.get("content", ()) if name in vars(Content()))
    return State(
        graph, tasks, workers, classes, series, multi_select, about["scale"], about["name"], content
    )


def _lines(ids: pl.Series) -> bytes:
    return ids.to_frame().write_csv(include_header=False, quote_style="always").encode()


def _member(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    """Unpack no more than the member declares. Other methods than these two know no bound."""
    info = archive.getinfo(name)
    _check(info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED))
    _check(info.file_size <= most)
    with archive.open(info) as member:
        return member.read(info.file_size + 1)


def _check(holds: object) -> None:
    if not holds:
        raise ValueError("the state contradicts itself")
