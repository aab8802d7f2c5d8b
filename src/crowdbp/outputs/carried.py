"""Puts the user's own columns beside the tasks of any table."""

from collections.abc import Collection
from typing import Any

from crowdbp.data.task_table import TaskTable
from crowdbp.io.answers import key_parts
from crowdbp.io.columns import as_text
from crowdbp.io.side_tables.lookups import KEPT, positions
from crowdbp.io.side_tables.task_table import rows_at
from crowdbp.io.writing.tabulate import Frame, table


def with_task_columns(frame: Frame, known: TaskTable, taken: Collection[str] = ()) -> Frame:
    """After `task` come the parts of its key and the kept columns, under names not yet taken."""
    if "task" not in frame.columns or not (known.key or known.keep):
        return frame
    ids, carried = as_text(frame["task"]), {}
    if known.key:
        parts = zip(known.key.items(), key_parts(ids, len(known.key)), strict=True)
        carried = {name: part.cast(kind, strict=False) for (name, kind), part in parts}
    if known.keep:
        carried |= rows_at(known.select(known.keep), positions(ids, known.ids)).to_dict()
    used = {*frame.columns, *taken}
    columns: dict[str, Any] = {}
    for own in frame.iter_columns():
        columns[own.name] = own
        for name, cells in carried.items() if own.name == "task" else ():
            while name in used or name.startswith("p_"):  # which would pass for a probability
                name = KEPT + name
            used.add(name)
            columns[name] = cells
    return table(frame["task"], **columns)
