"""The tables of several questions as one."""

from collections.abc import Mapping, Sequence

import polars as pl

from crowdbp.io.columns import as_text, to_polars
from crowdbp.io.forms import BESIDE_A_LABEL, QUESTION
from crowdbp.io.side_tables.lookups import KEPT, positions
from crowdbp.io.side_tables.task_table import rows_at
from crowdbp.io.writing.tabulate import Frame, table


def stacked(frames: Mapping[str, Frame]) -> Frame:
    """One under another, after a column of their questions. What a question lacks is null."""
    parts = _alike(list(frames.values()))
    named = [
        part.insert_column(0, pl.repeat(name, len(part), eager=True).alias(QUESTION))
        for name, part in zip(frames, parts, strict=True)
    ]
    whole = pl.concat(named, how="diagonal_relaxed")
    return _in_kind(frames, {name: whole[name] for name in _order(named)})


def side_by_side(labels: Mapping[str, Frame]) -> Frame:
    """A row a task and a column a question, and then each question's confidence and score.

    The columns that stand before a table's label or score describe the task, and are given once.
    """
    ends = [
        next(n for n, c in enumerate(f.columns) if c in ("label", "score")) for f in labels.values()
    ]
    parts = _alike([frame[:, :end] for frame, end in zip(labels.values(), ends, strict=True)])
    tasks = pl.concat(parts, how="diagonal_relaxed").group_by("task", maintain_order=True)
    described = tasks.agg(pl.all().drop_nulls().first())
    main: dict[str, pl.Series] = {}
    others: dict[str, pl.Series] = {}
    for (name, frame), part in zip(labels.items(), parts, strict=True):
        own = [role for role in ("label", *BESIDE_A_LABEL) if role in frame.columns]
        first = "label" if "label" in own else "score"
        cells = pl.DataFrame({role: to_polars(frame[role]) for role in own})
        cells = rows_at(cells, positions(described["task"], part["task"]))
        main[name + "_label" * (name == "task")] = cells[first]
        others |= {f"{name}_{role}": cells[role] for role in own if role != first}
    clash = {*main, *others}
    kept = {KEPT * (column.name in clash) + column.name: column for column in described}
    return _in_kind(labels, kept | main | others)


def _alike(frames: Sequence[Frame]) -> list[pl.DataFrame]:
    """In Polars. A column that has numbers in one and something else in another becomes text."""
    parts = [pl.DataFrame({c.name: to_polars(c) for c in frame.iter_columns()}) for frame in frames]
    kinds: dict[str, set[object]] = {}
    for column in (column for part in parts for column in part):
        kinds.setdefault(column.name, set()).add(column.dtype.is_numeric() or column.dtype)
    return [
        pl.DataFrame([as_text(c) if len(kinds[c.name]) > 1 else c for c in part]) for part in parts
    ]


def _order(parts: Sequence[pl.DataFrame]) -> list[str]:
    """Each table's columns in their own order, as far as can be. A scale's levels come first."""
    order: list[str] = []
    for part in sorted(parts, key=lambda part: "score" not in part):
        for place, name in reversed(list(enumerate(part.columns))):
            if name not in order:
                later = part.columns[place + 1 : place + 2]
                order.insert(order.index(later[0]) if later else len(order), name)
    return sorted(order, key=lambda name: name.startswith("p_"))


def _in_kind(frames: Mapping[str, Frame], columns: dict[str, pl.Series]) -> Frame:
    return table(next(next(iter(frames.values())).iter_columns()), **columns)
