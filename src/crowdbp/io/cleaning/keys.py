"""Whether a worker's repeated answers are really on different tasks, which another column names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from crowdbp.errors import InputError
from crowdbp.io import names
from crowdbp.io.account import listed
from crowdbp.io.cleaning.times import are_times
from crowdbp.io.peers import Peers
from crowdbp.io.sources.frames import read_frame
from crowdbp.io.sources.paths import with_dotted_columns
from crowdbp.io.table import trimmed
from crowdbp.options import ReadOptions

_WATCHED = 50_000  # rows
_MOST_COLUMNS = 50
_FEW = 20  # values of a column that sorts the rows into kinds
_LONG = 200  # bytes of a cell that is watched only by its start and its hash
_ROLES = {"task": "\0task", "worker": "\0worker", "label": "\0label"}  # no column is called so
_PARTS_OF_A_TASK = """
    variant version condition order swap swapped round run seed turn language lang dataset
    candidate baseline method setting template topic
"""


def other_columns(sample: Iterable[pl.Series], options: ReadOptions) -> list[str]:
    """Those of these columns that might tell repeats apart, unless --repeats settles it."""
    if options.repeats:
        return []
    found = [cells.name for cells in sample if _could_name_tasks(cells)]
    return sorted(found, key=lambda name: not _sounds_like_a_key(name))[:_MOST_COLUMNS]


def beside(rows: pl.DataFrame, columns: Sequence[str]) -> pl.Series | None:
    """The column `beside` of a batch of answers."""
    return rows[list(columns)].to_struct("beside") if columns else None


@dataclass
class Watched:
    """Every row of some tasks, picked by a hash of their ids, so that the check stays small."""

    parts: list[pl.DataFrame] = field(default_factory=list)
    every: int = 1  # one task in so many is watched

    def add(self, rows: pl.DataFrame) -> None:
        if "beside" not in rows:
            return
        rows = rows.with_columns(hash=pl.col("task").hash(0))
        held = sum(map(len, self.parts))
        while held + len(rows) // self.every > 2 * _WATCHED:
            self.every *= 2
            self.parts = [part.filter(pl.col("\0") % self.every == 0) for part in self.parts]
            held //= 2
        rows = rows.filter(pl.col("hash") % self.every == 0)
        own = [rows[role].alias(name) for role, name in _ROLES.items()]
        cells = [_short(cells) for cells in (*own, *rows["beside"].struct.unnest())]
        self.parts.append(pl.DataFrame([rows["hash"].alias("\0"), *cells]))

    def require_same_tasks(self, name: str, multi_select: bool, peers: Peers) -> None:
        if message := peers.combine(self, _Check(multi_select)):
            raise InputError(f"{name}: {message}")


@dataclass(frozen=True)
class _Check:
    multi_select: bool  # then a worker's rows may be ticks, each with values of its own

    def __call__(self, watched: list[Watched]) -> str | None:
        parts = [part for one in watched for part in one.parts]
        if not parts:
            return None
        task, worker, label = _ROLES.values()
        every = max(one.every for one in watched)
        rows = pl.concat(parts, how="diagonal").filter(pl.col("\0") % every == 0).drop("\0")
        rows = rows.drop_nulls([task, worker, label])
        if not rows.select(task, worker).is_duplicated().any():
            return None
        rows = with_dotted_columns(read_frame(rows, ""), list(_ROLES.values())).read()
        found = [c.name for c in rows.drop(task, worker, label) if _could_name_tasks(c.head(200))]
        found = [column for column in found if self._tells_apart(rows, column)]
        if not found:
            return None
        found = [column for column in found if _sounds_like_a_key(column)] or found
        differ = rows.filter(pl.col(found[0]).drop_nulls().n_unique().over(task, worker) > 1)
        one = differ.filter(pl.col(task) == differ[task][0], pl.col(worker) == differ[worker][0])
        values = listed(one[found[0]].unique(maintain_order=True), 3)
        return (
            f"the worker {one[worker][0]!r} answers the task {one[task][0]!r} more than once, but"
            f" those rows differ in {listed(found)} ({values}). If they are different tasks, give"
            f" --task for the task's column and again for {found[0]!r}. If they are different"
            f" questions, give --question {found[0]!r}. If they are one task, give --repeats last,"
            " first or all."
        )

    def _tells_apart(self, rows: pl.DataFrame, column: str) -> bool:
        task, worker, label = _ROLES.values()
        value = pl.col(column)
        rows = rows.drop_nulls(column).with_columns((pl.len().over(task, worker) > 1).alias("\0"))
        again = rows.filter("\0")
        differs = again.group_by(task, worker).agg(value.n_unique() > 1)[column]
        if not differs.any():
            return False
        # A row's own id has no other row. A page's or a session's has no other worker.
        others = worker if rows[worker].n_unique() > 1 else task
        shared = _share(rows, pl.col(others).n_unique().over(column) > 1)
        if _sounds_like_a_key(column):
            return shared > 0.5 or rows[column].n_unique() <= min(_FEW, len(rows) / 2)
        if self.multi_select or differs.mean() < 0.8 or shared <= 0.5:  # type: ignore[operator]
            return False
        # What differs among workers who answered only once is part of their answers.
        once = rows.filter(~pl.col("\0").any().over(task), pl.len().over(task) > 1)
        varies = once.group_by(task).agg(value.n_unique() > 1)[column]
        respells = (
            rows.select(label, column).n_unique()
            == rows[column].n_unique()
            == rows[label].n_unique()
        )
        if respells or (len(varies) > len(differs) and 5 * varies.sum() > len(varies)):
            return False
        together = _share(rows, pl.col(worker).n_unique().over(task, column) > 1)
        return together > 0.5 or rows[column].n_unique() <= _FEW


def _share(rows: pl.DataFrame, test: pl.Expr) -> float:
    """Of the repeated rows."""
    return float(rows.select(test.filter(pl.col("\0")).mean()).item())


def _could_name_tasks(cells: pl.Series) -> bool:
    """Times, measurements, remarks and lists do not."""
    if names.role_of(cells.name) == "time" or cells.dtype.is_temporal():
        return False
    if cells.dtype.base_type() in (pl.List, pl.Array, pl.Binary):
        return False
    text = trimmed(cells).drop_nulls()
    if _sounds_like_a_key(cells.name):
        return True
    measured = text.str.contains(r"^-?\d+[.,]\d+$|^\[").any() and text.n_unique() > _FEW
    return not (names.is_aside(names.own_words(cells.name)) or measured or are_times(text.head(5)))


def _sounds_like_a_key(name: str) -> bool:
    words = [word for word in names.own_words(name) if word not in names.IDS]
    roles = {names.role_of(word) for word in words}
    named = roles & {"task", "aspect", "worker"} or set(_PARTS_OF_A_TASK.split()) & set(words)
    return bool(named) and "label" not in roles and not names.is_aside(words)


def _short(cells: pl.Series) -> pl.Series:
    """As text. A long cell that is no record keeps only enough to be shown and told from others."""
    text = trimmed(cells)
    long = (text.str.len_bytes() > _LONG) & ~text.str.starts_with("{")
    if not long.any():
        return text + ""  # a copy, so that the batch is freed
    cut = text.str.head(_LONG // 2) + text.hash(0).cast(pl.String)
    return cut.zip_with(long.fill_null(False), text + "").alias(cells.name)
