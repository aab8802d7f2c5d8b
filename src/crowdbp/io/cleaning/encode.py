"""From batches of answers to three arrays of numbers."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from crowdbp.data.graph import MAX_CLASSES
from crowdbp.io.cleaning.classes import free_text_error
from crowdbp.io.cleaning.keys import Watched
from crowdbp.io.cleaning.numbering import BLANK, Numbering, recode
from crowdbp.io.peers import ALONE, Peers
from crowdbp.io.table import plain_ids, trimmed
from crowdbp.options import ReadOptions
from crowdbp.runtime.arrays import Flags, Ints, slices
from crowdbp.runtime.progress import step

_THREADED_ROWS = 1 << 15  # below this a second thread costs more than it saves
_MOST_SPELLINGS = 4 * MAX_CLASSES  # merging may yet bring this many under the limit


@dataclass
class Coded:
    """A column as `values[codes]`, where the code BLANK stands for nothing."""

    codes: Ints
    values: pl.Series
    first_rows: Ints  # where each value first stood
    trimmed: bool = False  # whether any value differs from its first row

    def trim(self) -> None:
        """Merge the ids that differ only in outer spaces, and blank those with nothing else."""
        if self.values.dtype != pl.String:
            return
        stripped = plain_ids(self.values)
        lengths = stripped.str.len_bytes()
        if lengths.min() == 0 or not lengths.equals(self.values.str.len_bytes()):
            again = Numbering()
            recode(self.codes, again.add(stripped.replace("", None)))
            self.values, self.first_rows = again.values(), self.first_rows[again.first_rows()]
            self.trimmed = True

    def drop_unused(self, peers: Peers = ALONE) -> Ints:
        """Returns each value's new code, or BLANK."""
        used = np.zeros(len(self.values), np.bool_)
        for part in slices(len(self.codes), 1 << 20):
            used[self.codes[part]] = True
        used = peers.either(used)
        moved = np.where(used, np.cumsum(used, dtype=np.int32) - 1, BLANK)
        if not used.all():
            recode(self.codes, moved)
            self.values, self.first_rows = self.values.filter(used), self.first_rows[used]
        return moved


@dataclass
class Encoded:
    """Answers as numbers. Ids are trimmed; each spelling of a label still has its own number."""

    task: Coded
    worker: Coded
    label: Coded
    time: list[pl.Series]  # a part a batch, unparsed since only repeats need it; empty if unknown
    gold: pl.DataFrame  # the distinct `task` codes and `label` texts that an export marks
    watched: Watched = field(default_factory=Watched)

    def keep(self, rows: Flags) -> None:
        for column in (self.task, self.worker, self.label):
            column.codes = column.codes[rows]
        ends = np.cumsum([len(part) for part in self.time], dtype=np.int64)
        self.time = [
            part.filter(rows[end - len(part) : end])
            for part, end in zip(self.time, ends, strict=True)
        ]


def encode(
    batches: Iterable[pl.DataFrame], name: str, options: ReadOptions, tasks: pl.Series | None = None
) -> Encoded:
    """Number tasks, workers and labels in order of first appearance, after any given `tasks`."""
    task, worker, label = _Column(), _Column(), _Column()
    if tasks is not None:
        task.numbering.add(tasks)
    time, gold = [], [pl.DataFrame(schema={"row": pl.Int64, "label": pl.String})]
    height, watched = 0, Watched()
    # Tasks are the most varied, so a thread numbers them while this one does the rest and reads on.
    with _second_thread() as pool:
        pending: Future[None] | None = None
        for rows in batches:
            step("Reading")
            if pending:
                pending.result()
            if len(rows) >= _THREADED_ROWS:
                pending = pool.submit(task.add, rows["task"])
            else:
                task.add(rows["task"])
            label.add(rows["label"])
            if label.numbering.count > _MOST_SPELLINGS and not (
                options.classes or options.multi_select or options.scale
            ):
                raise free_text_error(name, label.numbering.values(), f"over {MAX_CLASSES:,}")
            worker.add(rows["worker"])
            watched.add(rows)
            time.append(rows.get_column("time", default=None))
            if "gold" in rows:
                marked = trimmed(rows["gold"]).to_frame("label").with_row_index("row").drop_nulls()
                gold.append(marked.with_columns(pl.col("row").cast(pl.Int64) + height))
            height += len(rows)
        if pending:
            pending.result()
    tasks_coded, workers_coded, labels_coded = task.finish(), worker.finish(), label.finish()
    tasks_coded.trim()
    workers_coded.trim()
    marked = pl.concat(gold)
    marked = pl.DataFrame(
        {"task": tasks_coded.codes[marked["row"].to_numpy()], "label": marked["label"]}
    )
    if len(marked):
        marked = marked.filter(pl.col("task") != BLANK).unique(maintain_order=True)
    timed = [part for part in time if part is not None]
    timed = timed if len(timed) == len(time) else []
    return Encoded(tasks_coded, workers_coded, labels_coded, timed, marked, watched)


@contextmanager
def _second_thread() -> Iterator[ThreadPoolExecutor]:
    """Ctrl-C in mid-compile can leave Numba's lock held, so after an error it is not awaited."""
    pool, finished = ThreadPoolExecutor(1), False
    try:
        yield pool
        finished = True
    finally:
        pool.shutdown(wait=finished)


class _Column:
    def __init__(self) -> None:
        self.numbering = Numbering()
        self.parts: list[Ints] = []

    def add(self, values: pl.Series) -> None:
        self.parts.append(self.numbering.add(values))

    def finish(self) -> Coded:
        """Hands over what it holds, so that no two copies of a column are alive at once."""
        values, first_rows = self.numbering.values(), self.numbering.first_rows()
        parts, self.parts, self.numbering = self.parts, [], Numbering()
        if len(parts) == 1:
            return Coded(parts[0], values, first_rows)
        end = sum(map(len, parts))
        codes = np.empty(end, np.int32)
        while parts:
            part = parts.pop()
            codes[end - len(part) : end] = part
            end -= len(part)
        return Coded(codes, values, first_rows)
