"""A row an answer."""

from collections.abc import Collection
from functools import partial

import polars as pl

from crowdbp.errors import InputError
from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers, about, answer_rows
from crowdbp.io.cleaning.keys import beside, other_columns
from crowdbp.io.table import Table, decimals, trimmed
from crowdbp.options import ReadOptions

FEW_VALUES = 20  # in the first rows of a column that could be the label


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    task, worker, label = find_columns(table, options)
    taken = [*task, worker, label]
    time = time_column(table, taken)
    if gold := usual_columns(table, "gold", taken):
        account.note(
            f"{table.name}: the column {gold[0]!r} was not used. To use it as gold, give the same"
            " table to --gold."
        )
    free = [column for column in table.columns if column not in (*taken, time)]
    others = other_columns(table.sample()[free], options) if free else []
    wanted = list(dict.fromkeys(column for column in [*taken, time, *others] if column))
    batches = (
        answer_rows(rows, task, worker=worker, label=label, time=time, beside=beside(rows, others))
        for rows in table.batches(wanted)
    )
    roles = {"task": task[0] if len(task) == 1 else None, "worker": worker, "label": label}
    native = {role: table.native[c] for role, c in roles.items() if c and c in table.native}
    return Answers(batches, "long", about(task, worker, label), native=native, task=task)


def find_columns(table: Table, options: ReadOptions) -> tuple[list[str], str | None, str]:
    """The task's columns, the worker's and the label's."""
    task = [table.need(column, "--task") for column in options.task]
    worker = table.need(options.worker, "--worker") if options.worker else None
    label = table.need(options.label, "--label") if options.label else None
    named = [column for column in (*task, worker, label) if column]
    if len(set(named)) < len(named):
        raise table.error("--task, --worker and --label must name different columns.")
    if table.native and not named and {"task", "worker", "label"} <= set(table.columns):
        # These three names are the contract for a frame, whatever else it carries.
        return [table.need("task", "")], table.need("worker", ""), table.need("label", "")
    if not options.worker_from_file:
        worker = worker or find_column(table, "worker", named)
    task = task or [find_column(table, "task", [*named, worker])]
    label = label or find_column(table, "label", [*task, worker])
    if not options.label and (rivals := _label_rivals(table, task, worker, label)):
        raise _ambiguous(table, "label", [label, *rivals])
    if worker and not options.task and (rivals := _rivals(table, task[0], worker, label)):
        raise _ambiguous(table, "task", [*task, *rivals])
    return task, worker, label


def usual_columns(table: Table, role: str, taken: Collection[str | None] = ()) -> list[str]:
    """The free columns whose names are the most usual for this role."""
    ranks = {
        column: found[1]
        for column in table.columns
        if column not in taken and (found := names.usual(column)) and found[0] == role
    }
    best = min(ranks.values(), default=0)
    rivals = [column for column, rank in ranks.items() if rank // 3 == best // 3]
    # `item_id` beside `item` is one thing twice, but `question` beside `item` is another thing.
    stems = {names.plain(column)[:3] for column in rivals}
    return rivals if len(stems) > 1 else [column for column in rivals if ranks[column] == best]


def find_column(table: Table, role: str, taken: Collection[str | None]) -> str:
    found = usual_columns(table, role, taken)
    free = [c for c in table.columns if c not in taken and not names.is_unnamed(c)]
    if not found:  # a nested field, such as `result.verdict`
        ranks = {c: rank for c in free if "." in c and (rank := names.rank_of(c, role)) is not None}
        found = [column for column in ranks if ranks[column] == min(ranks.values())]
    if role == "label" and not found:
        others = [column for column in free if not names.role_of(column)]
        found = others if len(others) == 1 and table.has_header else []
    if len(found) > 1 and role != "label":
        found = _finest(table, found, role)
    if len(found) == 1:
        return found[0]
    if table.sample().is_empty():
        raise table.error("it holds no answers. Check that it is the right file.")
    if found:
        raise _ambiguous(table, role, found)
    remedy = f"Name the column with --{role}"
    if role == "task":
        remedy += ", or give --format respondents if a row is a worker and a column a task"
    if role == "label":
        remedy += ", once for each question"
    if role == "worker":
        remedy += ", or give --worker-from-file if each file is one worker's"
        remedy += f", or --format {'wide' if table.has_header else 'matrix'} if each column is"
        remedy += ". If the workers are unknown, give --format counts"
    raise table.error(f"no column is recognised as the {role}. {table.choices()} {remedy}.")


def time_column(table: Table, taken: Collection[str | None]) -> str | None:
    """The most exact column of times. Small numbers under `time` are the time spent."""
    found = [c for c in table.columns if c not in taken and names.role_of(c) == "time"]
    for column in sorted(found, key=lambda column: names.plain(column) == "date"):
        cells = trimmed(table.sample()[column]).drop_nulls()
        small = decimals(cells).fill_null(1e9) < 1e8
        if (
            names.plain(column) != "time"
            or not (small | cells.str.contains(r"^[\d:.]{1,8}$")).all()
        ):
            return column
    return None


def _finest(table: Table, found: list[str], role: str) -> list[str]:
    """Columns that say the same, such as `question_id` and `prompt`, leave nothing to guess."""
    sample = pl.DataFrame([trimmed(column) for column in table.sample()[found]])
    together = sample.n_unique()
    if len({names.original(column) for column in found}) < len(found) or not 1 < together < len(
        sample
    ):
        return found
    finest = [column for column in found if sample[column].n_unique() == together]
    if not finest or (role == "worker" and finest != found):
        return found
    return [min(finest, key=lambda column: names.usual(column) or ("", 0))]


def _ambiguous(table: Table, role: str, found: list[str]) -> InputError:
    if len({names.original(column) for column in found}) == 1:
        return table.error(f"{len(found)} columns are called {found[0]!r}. Rename all but one.")
    repeat = ", or repeat it if they name a task together" * (role == "task")
    repeat += ", once for each question" * (role == "label")
    return table.error(f"the {role} could be {listed(found)}. Choose with --{role}{repeat}.")


def _rivals(table: Table, task: str, worker: str, label: str) -> list[str]:
    """Columns that look more like the task than the one whose name says so."""
    others = [
        c for c in table.columns if c not in (task, worker, label) and not names.is_unnamed(c)
    ]
    if not others:
        return []
    sample = table.sample()
    sample = sample.filter(trimmed(sample[task]).is_not_null())
    height, distinct = len(sample), partial(_distinct, sample)
    if names.plain(task) in ("id", "index", "idx", "no", "number") and distinct(task) == height:
        # It may number the answers. Then the task is a column that repeats, but not for a worker.
        return [
            c for c in others if 1 < distinct(c) <= height / 2 and distinct(c, worker) == height
        ]
    if distinct(task, worker) <= height / 2:
        # It may name a data set or a kind of question, so that most answers would be repeats.
        named = [c for c in others if names.role_of(c) in ("task", "worker", "aspect")]
        return [c for c in named if distinct(c) < height == distinct(task, c, worker)]
    return []


def _label_rivals(table: Table, task: list[str], worker: str | None, label: str) -> list[str]:
    """A name such as `category` is a weak hint, so any column like answers rivals it."""
    found = names.usual(label)
    if not found or found[1] < 3:
        return []
    sample, owners = table.sample(), [task, [worker]] if worker else [task]

    def like_answers(column: str) -> bool:
        # What is the same in all rows of a task, or of a worker, describes it and is no answer.
        describes = any(
            _distinct(sample, *owner, column) == _distinct(sample, *owner) < len(sample) / 2
            for owner in owners
        )
        return 1 < _distinct(sample, column) <= min(FEW_VALUES, len(sample) / 2) and not describes

    others = [c for c in table.columns if c not in (*task, worker, label) and not names.role_of(c)]
    return [column for column in others if not names.is_unnamed(column) and like_answers(column)]


def _distinct(sample: pl.DataFrame, *columns: str) -> int:
    return pl.DataFrame([trimmed(sample[column]) for column in columns]).n_unique()
