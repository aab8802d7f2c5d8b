"""How many chose each class, with no workers: a column a class, or a row a task and class."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from crowdbp.data.question import UNKNOWN_WORKER
from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers, task_key
from crowdbp.io.cleaning.classes import is_missing
from crowdbp.io.columns import texts
from crowdbp.io.layouts import sheets
from crowdbp.io.layouts.long import find_column, usual_columns
from crowdbp.io.table import BYTES_A_ROW, Table, matching, plain_ids, trimmed
from crowdbp.options import ReadOptions
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.memory import require_memory

MOST_GUESSED = 2000  # classes
_SURE = 8  # rows whose equal sums are no accident
_COUNT = {"n", "num", "number", "count", "counts", "counter", "votes", "freq", "frequency", "tally"}
_AFFIX = "|".join(sorted(_COUNT))
_TOTAL = {"total", "sum", "all"}
_CLASS_WORDS = """
    yes no maybe true false positive negative neutral pos neg mixed agree disagree strongly pass
    fail good bad tie win loss correct incorrect relevant irrelevant accept reject unsure other
    neither none not low medium high entailment contradiction upvotes downvotes up down
"""


def recognises(table: Table, options: ReadOptions) -> bool:
    if options.worker or options.worker_from_file:
        return False
    if usual_columns(table, "worker"):  # unless it is a class, `person`, or a total, `raters`
        if not _adding_up(table.sample())[1]:
            return False
    elif _count_column(table, options):
        return True
    otherwise = "--format wide" if table.has_header else "--format matrix"
    return not options.label and bool(guess(table, _besides(table, options), otherwise))


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    if options.worker or options.worker_from_file:
        raise table.error("counts name no workers, so give no --worker or --worker-from-file.")
    rows = table.read()
    count = _count_column(table, options)
    columns = [] if count else _class_columns(table, options)
    task = sheets.task_columns(table, rows.drop(columns), options) if table.has_header else []
    ids = task_key(rows, task) if task else pl.Series(np.arange(len(rows)))
    where = f"task: {' + '.join(task) or 'the row, from 0'}; workers: unknown"
    if not columns:  # a row is then one class of a task, or one answer
        task = (list(options.task) and task) or [find_column(table, "task", [count])]
        label = table.get(options.label or "") or find_column(table, "label", [*task, count])
        many = rows[count] if count else pl.repeat(1, len(rows), eager=True)
        where = f"task: {' + '.join(task)}; workers: unknown; label: {label}"
        batch = expanded(table, task_key(rows, task), rows[label], many)
        return Answers([batch], "counts", where, task=task)
    margin = is_total(ids)
    account.skip("row of totals", int(margin.sum()))
    rows, ids = rows.filter(~margin), ids.filter(~margin)
    require_one_row_each(table, ids, options)
    place, column = np.divmod(np.arange(len(rows) * len(columns)), len(columns))
    many = pl.concat([trimmed(rows[c]) for c in columns]).gather(column * len(rows) + place)
    classes = _class_names(table, columns, options)
    batch = expanded(table, ids.gather(place), classes.gather(column), many)
    where += f"; classes: {listed(classes, 12)}"
    return Answers(
        [batch], "counts", where, numbered=not task, all_tasks=None if task else ids, task=task
    )


def guess(table: Table, rows: pl.DataFrame, otherwise: str) -> list[str]:
    """The columns that hold counts, if some plainly do. If they only may, the run stops.

    Workers' ratings rise and fall together. The counts of classes add up to the number of answers,
    so one is high where the others are low.
    """
    if rows.width > MOST_GUESSED:
        return []
    found, summed = _adding_up(rows)
    found = found or _candidates(rows)
    if len(found) < 2 or 2 * sum(map(names.sounds_like_worker, found)) >= len(found):
        return []
    cells = matrix_of(rows[found])
    whole = not np.nansum(cells % 1)
    if not whole and summed and len(rows) > 3:
        raise table.error(
            f"{listed(found, 4)} hold shares of the answers. Multiply them by each task's number of"
            " answers, and give the counts."
        )
    words = [names.words(column) for column in found]
    classes = all(w and set(w) <= {*_CLASS_WORDS.split(), *_COUNT} for w in words)
    named = all(map(names_counts, words))
    opposed = _opposed(cells)
    has_zeros = not np.nan_to_num(cells).all()  # which the ranks 1, 2, 3 have not
    if whole and (classes or (named and (summed or opposed))):
        return found
    if whole and summed and has_zeros and len(rows) >= _SURE:
        return found
    several = has_zeros and np.any(cells > 1)
    scattered = len(rows) >= _SURE and np.mean(cells == 0) > 1 / 3 and _spread(cells) < 1
    if whole and (
        opposed or (summed and len(rows) + several > 3) or (several and (named or scattered))
    ):
        ways = {"--format counts": "they count the answers for each class"}
        ways[otherwise] = "they are workers' answers"
        raise table.undecided(f"the numbers in {listed(found, 4)} look like counts", ways)
    return []


def expanded(table: Table, tasks: pl.Series, labels: pl.Series, many: pl.Series) -> pl.DataFrame:
    """An answer for each one that is counted."""
    rows = repeated(table, many)
    worker = pl.repeat(UNKNOWN_WORKER, len(rows), eager=True)
    return pl.DataFrame(
        {"task": tasks.gather(rows), "worker": worker, "label": labels.gather(rows)}
    )


def repeated(table: Table, many: pl.Series, answers_each: int = 1) -> Ints:
    """Each row's number, as many times as it says."""
    times = numbers(many)
    if times is None or np.nansum(times % 1):
        cells = trimmed(many).drop_nulls().unique(maintain_order=True)
        odd = (cell for cell in cells if not re.fullmatch(r"\d+(\.0*)?", cell))
        raise table.error(f"a count must be a whole number of 0 or more, not {listed(odd, 1)}.")
    needed = 3 * BYTES_A_ROW * answers_each * float(np.nansum(times))
    require_memory(needed, f"Reading the {np.nansum(times):,.0f} that {table.name} counts")
    return np.repeat(np.arange(len(times)), np.nan_to_num(times).astype(np.int64))


def numbers(cells: pl.Series) -> Floats | None:
    """The column as numbers of 0 or more, with NaN for a blank, or None if it holds others."""
    text = trimmed(cells)
    values = plain_ids(text).str.replace(r",00?$", "").cast(pl.Float64, strict=False).fill_nan(None)
    others = text.filter(values.is_null()).drop_nulls().unique()
    if not all(map(is_missing, others)) or not values.drop_nulls().is_between(0, 1e15).all():
        return None
    return values.to_numpy()


def matrix_of(rows: pl.DataFrame) -> Floats:
    """Those of the columns that hold such numbers, side by side."""
    held = [cells for cells in map(numbers, rows) if cells is not None]
    return np.column_stack([np.zeros((len(rows), 0)), *held])


def by_place(lists: pl.Series, options: ReadOptions) -> pl.Series:
    """The class of each count in a list: its place from 0, or the one that --classes has there."""
    places = lists.to_frame("list").select(pl.int_range(pl.len()).over("list")).to_series()
    given = texts(options.classes or ())
    return given.gather(places) if len(given) == len(places.unique()) else places.cast(pl.String)


def require_one_row_each(table: Table, ids: pl.Series, options: ReadOptions) -> None:
    """With no workers, nothing else would show that two rows are different tasks."""
    ids = trimmed(ids).drop_nulls()
    if options.repeats != "all" and ids.n_unique() < len(ids):
        ways = {
            "--task for each column of the key": "they are different tasks",
            "--repeats all": "their answers belong together",
        }
        twice = ids.filter(ids.is_duplicated())[0]
        raise table.undecided(f"several rows have the task {twice!r}", ways)


def names_counts(words: Sequence[str]) -> bool:
    return not _COUNT.isdisjoint(words)


def is_total(ids: pl.Series) -> pl.Series:
    return trimmed(ids).str.to_lowercase().is_in([*_TOTAL, "grand total"]).fill_null(False)


def count_columns(rows: pl.DataFrame) -> list[str]:
    """The columns of numbers whose names say only how many: `n`, `total`, `num_raters`."""

    def says_how_many(words: list[str]) -> bool:
        rest = [w for w in words if w not in {*_COUNT, *_TOTAL, "of", "cases", "weight"}]
        return len(rest) < len(words) and all(w[-1] == "s" and names.role_of(w) for w in rest)

    named = [cells for cells in rows if says_how_many(names.words(cells.name))]
    named = [cells for cells in named if not re.search(r"\d", cells.name)]
    return [cells.name for cells in named if numbers(cells) is not None]


def _count_column(table: Table, options: ReadOptions) -> str | None:
    """The one that counts, where a task has a row for each class."""
    task = list(options.task[:1]) or usual_columns(table, "task")
    if not task or not table.has(task[0]) or not (options.label or usual_columns(table, "label")):
        return None
    sample = table.sample()
    found = [column for column in count_columns(sample) if column not in task]
    found = [column for column in found if _TOTAL.isdisjoint(names.words(column))]
    long = len(table.columns) == 3 or not sheets.mostly_distinct(sample[table.need(task[0], "")])
    return found[0] if len(found) == 1 and long and not _adding_up(sample)[1] else None


def _besides(table: Table, options: ReadOptions) -> pl.DataFrame:
    return table.sample().drop([table.need(column, "--task") for column in options.task])


def _class_columns(table: Table, options: ReadOptions) -> list[str]:
    rows = _besides(table, options)
    if options.label:
        named = matching(rows.columns, options.label)
        if not named:
            raise table.error(f"--label {options.label!r} names no columns. {table.choices()}")
        return named if len(named) > 1 else []
    given = [table.get(str(name)) for name in options.classes or ()]
    if table.has_header and given and all(given):
        return [column for column in given if column]
    found = _adding_up(rows)[0] or (_candidates(rows) if table.has_header else rows.columns)
    return found if len(found) > 1 else []


def _class_names(table: Table, columns: list[str], options: ReadOptions) -> pl.Series:
    if not table.has_header:
        return by_place(pl.Series([0] * len(columns)), options)
    if twice := [column for column in columns if names.original(column) != column]:
        raise table.error(f"two columns are called {names.original(twice[0])!r}. Rename one.")
    ends = (rf"(?i)^(?:{_AFFIX})[\W_]+(?:of[\W_]+)?", rf"(?i)[\W_]+(?:{_AFFIX})$")
    short = pl.Series(columns).str.replace(ends[0], "").str.replace(ends[1], "")
    as_given = set(map(str, options.classes or ())).intersection(columns)
    every = (short != pl.Series(columns)).all() and short.is_unique().all()
    return short if every and not as_given else pl.Series(columns)


def _candidates(rows: pl.DataFrame) -> list[str]:
    """The columns of numbers that are not ids, totals or a label already settled."""
    found = [
        c.name for c in rows if numbers(c) is not None and c.name not in count_columns(c.to_frame())
    ]
    found = [c for c in found if c.casefold() == "no" or not names.role_of(c)]
    found = [c for c in found if not names.is_unnamed(c) and names.words(c)[-1:] != ["id"]]
    rising = len(rows) > 2 and np.all(np.diff(matrix_of(rows[:, :1]), axis=0) > 0)
    return [column for column in found if not (rising and column == rows.columns[0])]


def _adding_up(rows: pl.DataFrame) -> tuple[list[str], bool]:
    """The longest run of columns whose sum is the same in every row, or is another column."""
    if rows.width:
        rows = rows.filter(~is_total(rows.to_series(0)))
    held = {c.name: cells for c in rows if (cells := numbers(c)) is not None and trimmed(c).count()}
    totals = count_columns(rows)
    order = [column for column in held if column not in totals]
    cuts = sorted(product(range(4), repeat=2), key=sum)
    for run in (order[start : len(order) - end] for start, end in cuts if len(rows) > 1):
        if len(run) < 2:
            continue
        written = np.column_stack([held[column] for column in run])
        filled = np.nan_to_num(written).any(axis=1)
        cells = np.nan_to_num(written[filled])
        fixed = (cells == cells[:1]).all(axis=0)
        if (~fixed).sum() < 2 or cells[:1, fixed].any():
            continue
        # Two workers who always differ add up too.
        if cells.max() <= 1 and not set(_candidates(rows)) <= set(run):
            continue
        sums = cells.sum(axis=1)
        stated = [held[column][filled] for column in held if column not in run]
        # So do ratings beside their sum, but they rise together, or have both blanks and zeros.
        ratings = _spread(written) > 1 or np.isnan(written).any() == (written == 0).any()
        stated = [] if ratings or len(cells) < _SURE or cells.max() <= 1 else stated
        if any(np.allclose(sums, total, rtol=0, atol=0.03) for total in [sums[0], *stated]):
            return run, True
    return [], False


def _spread(cells: Floats) -> float:
    """The variance of the rows' sums, as a multiple of what unrelated columns would give."""
    filled = ~np.isnan(cells)
    centred = np.where(filled, cells - np.nansum(cells, axis=0) / filled.sum(axis=0).clip(1), 0)
    scale = centred.std(axis=0)
    if (scale > 0).sum() < 2:
        return 1.0
    return float((centred[:, scale > 0] / scale[scale > 0]).sum(axis=1).var() / (scale > 0).sum())


def _opposed(cells: Floats) -> bool:
    """Whether the sums vary less than by chance, by three standard errors of a log variance."""
    chosen = np.where(np.isnan(cells), np.nan, cells > 0)
    limit = min(0.85, np.exp(-3 * np.sqrt(2 / max(1, len(cells)))))
    return len(cells) >= _SURE and bool(min(_spread(cells), _spread(chosen)) < limit)
