"""A row a pattern of answers with how many tasks had it, and two workers' cross table."""

from math import prod

import numpy as np
import polars as pl

from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers
from crowdbp.io.cleaning.classes import class_key
from crowdbp.io.layouts import counts, sheets
from crowdbp.io.layouts.long import usual_columns
from crowdbp.io.table import Table, matching, trimmed
from crowdbp.options import ReadOptions


def recognises(table: Table, options: ReadOptions) -> bool:
    if not table.has_header or options.label or options.task or options.worker_from_file:
        return False
    rows = table.sample()
    if _crossed(rows, rows.columns[0]) is not None:
        return True
    if _crossed(rows, rows.columns[-1]) is not None:  # or counts, and then each task's label
        ways = {"--format tally": "it is", "--format counts": "each row is one task"}
        raise table.undecided("this may be the cross table of two workers", ways)
    count = _count_column(rows)
    if not count or (workers := _workers(rows.drop(count), options)).width < 2:
        return False
    if any(names.is_surely_worker(column) and column not in workers for column in table.columns):
        return False
    many = np.nan_to_num(counts.matrix_of(rows[[count]]))[:, 0]
    answered = workers.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    if np.ptp(many) == 0 or (many == answered).all():
        return False
    named = count in counts.count_columns(rows)
    ids = [column for column in usual_columns(table, "task") if column != count]
    once = workers.is_unique().all()
    # Among tasks, agreeing workers would give the same few patterns again and again.
    every = once and 2 * len(rows) >= prod(cells.n_unique() for cells in workers) and len(rows) > 3
    first = rows.to_series(0)
    has_ids = bool(ids) or (first.name not in (count, *workers.columns) and first.is_unique().all())
    beyond = many.max() > workers.width  # so it does not count the workers who said something
    if named and once and not ids and (every or not has_ids):
        return True
    if (named and not has_ids and beyond) or (every and (named or (beyond and not has_ids))):
        ways = {"--format tally": "it does", "--format wide": "each row is one task"}
        raise table.undecided(f"{count!r} may say how many tasks had each row's answers", ways)
    return False


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    rows = table.read()
    rows = rows.filter(~counts.is_total(rows.to_series(0)))
    crossed = (_crossed(rows, rows.columns[end]) for end in (0, -1))
    rows = next((found for found in crossed if found is not None), rows)
    count = _count_column(rows)
    workers = _workers(rows.drop(count), options) if count else rows.clear()[[]]
    if not count or workers.width < 2:
        raise table.error(
            "a tally needs a column for each worker, which --worker may list, and a column n of"
            f" how many tasks had those answers. {table.choices()}"
        )
    cells = workers[counts.repeated(table, rows[count], workers.width)]
    batches = sheets.melt(cells, pl.Series(np.arange(len(cells))), pl.Series(cells.columns))
    where = f"tasks: numbered from 0, {count} for each row; workers: {listed(cells.columns, 12)}"
    return Answers(batches, "tally", where, numbered=True)


def _count_column(rows: pl.DataFrame) -> str | None:
    """One with a name that says so, or else whole numbers at an end that are nobody's answers."""
    if named := counts.count_columns(rows):
        return named[0]
    sharing = sheets.sharing_labels(sheets.label_uses(sheets.worker_like(rows)))
    ends = (cells for cells in rows.get_columns()[-1:] if cells.name not in sharing)
    return next((cells.name for cells in ends if counts.numbers(cells) is not None), None)


def _workers(rows: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    if options.worker:
        found = matching(rows.columns, options.worker)
    else:
        found = sheets.sharing_labels(sheets.label_uses(sheets.worker_like(rows)))
    return pl.DataFrame([trimmed(rows[column]) for column in found])


def _crossed(rows: pl.DataFrame, side: str) -> pl.DataFrame | None:
    """A square table of the same classes down and across, as a row for each of its cells."""
    across = {class_key(column): column for column in rows.columns if column != side}
    if len(rows) > len(across) + 3 or not across:  # totals, units and a remark may be there
        return None
    counted = pl.any_horizontal(pl.exclude(side).cast(pl.String).str.contains(r"^\s*\d"))
    is_class = pl.Series(
        [class_key(name or "") in across for name in trimmed(rows[side])], dtype=pl.Boolean
    )
    rows = rows.filter(~counts.is_total(rows[side]) & (is_class | counted.fill_null(False)))
    down = trimmed(rows[side]).fill_null("")
    columns = [across.get(class_key(name), "") for name in down]
    if not 1 < len(down) == len(set(columns) - {""}) >= len(across) - 2:
        return None
    cells, k = np.nan_to_num(counts.matrix_of(rows[columns])), len(down)
    # Agreement fills the diagonal, as it would not for tasks 1, 2, 3 rated by workers 1, 2, 3.
    if cells.shape != (k, k) or np.trace(cells) * k <= 1.2 * cells.sum():
        return None
    first, second = np.divmod(np.arange(k * k), k)
    return pl.DataFrame({"rows": down[first], "columns": down[second], "n": cells.ravel()})
