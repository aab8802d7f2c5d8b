"""What the layouts with several answers in a row share: which columns hold them, and for whom."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdbp.data.graph import MAX_CLASSES
from crowdbp.data.scale import MOST_LEVELS, Scale
from crowdbp.errors import InputError
from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.cleaning.classes import class_key, is_missing
from crowdbp.io.cleaning.grades import read_grades
from crowdbp.io.cleaning.ticks import tick_lists
from crowdbp.io.columns import as_text
from crowdbp.io.layouts.long import usual_columns
from crowdbp.io.layouts.questions import is_free_text
from crowdbp.io.names import sounds_like_worker
from crowdbp.io.table import BATCH_ROWS, Table, trimmed
from crowdbp.options import ReadOptions
from crowdbp.runtime.arrays import Ints, slices

# What a task is rated for. Columns of these are different questions, and not workers.
_CRITERIA = """
    accuracy adequacy clarity coherence completeness complexity conciseness consistency correctness
    creativity factuality faithfulness fluency grammar harmlessness helpfulness honesty
    informativeness naturalness quality readability relevance safety toxicity verbosity
"""
_CELLS_LOOKED_AT = 20_000
Uses = dict[str, Counter[str]]  # how often each column has each label


@dataclass(frozen=True)
class Agreement:
    """Fleiss' kappa within a sheet's rows and within its columns. A task's answers agree more."""

    rows: float = 0.0
    columns: float = 0.0
    noise: float = 1.0  # three standard errors, for cells that have nothing to do with each other

    @classmethod
    def of(cls, cells: pl.DataFrame) -> "Agreement":
        cells = cells[:, :1000]
        cells = cells.gather_every(1 + cells.height * cells.width // _CELLS_LOOKED_AT)
        text = pl.concat([trimmed(column) for column in cells])
        keys = {t: None if is_missing(t) else class_key(t) for t in text.drop_nulls().unique()}
        label = text.replace(keys).rank("dense").fill_null(0).to_numpy().astype(np.int64)
        column, row = np.divmod(np.flatnonzero(label), cells.height or 1)
        label = label[label > 0]

        def pairs(groups: Ints) -> int:
            sizes = np.unique(groups, return_counts=True)[1]
            return int(np.sum(sizes * (sizes - 1) // 2))

        fewest = min(pairs(row), pairs(column))
        if not fewest or (chance := pairs(label) / pairs(label * 0)) == 1:
            return cls()
        agreed = (pairs(by * (label.max() + 1) + label) / pairs(by) for by in (row, column))
        rows, columns = ((share - chance) / (1 - chance) for share in agreed)
        return cls(rows, columns, 3 * np.sqrt(chance / (1 - chance) / fewest))

    @property
    def favours_rows(self) -> bool:
        return self.rows > max(0.1, self.noise, 2 * self.columns)

    @property
    def favours_columns(self) -> bool:
        return self.columns > max(0.1, self.noise, 2 * self.rows)


def which_way(table: Table, cause: str) -> InputError:
    ways = {
        "--format respondents": "a row is a worker and a column a task",
        "--format wide": "a row is a task and a column a worker",
    }
    return table.undecided(cause, ways)


def require_worker_names(table: Table, columns: Sequence[str], otherwise: str) -> None:
    if mostly(
        lambda name: set(_CRITERIA.split()).issuperset(names.words(name)[:1] or "?"), columns
    ):
        ways = {"--label and --worker": "they are", otherwise: "they are workers"}
        raise table.undecided(f"{listed(sorted(columns), 4)} sound like different questions", ways)


def sounds_like_task(name: str) -> bool:
    words = names.words(name)
    numbered = bool(re.search(r"\d", name)) and any(
        word in ("q", "qid", "pic", "picture", "photo", "trial") or names.role_of(word) == "task"
        for word in words
    )
    return numbered or names.is_wording(name)


def series_of(name: str) -> str:
    """The same for names that differ only in their numbers."""
    return re.sub(r"\d+", "*", names.original(name)).casefold()


def names_tasks(table: Table, taken: Collection[str | None] = ()) -> bool:
    """Whether a column's name says that it holds tasks. An `id` or a `subject` may be anyone."""
    found = [c for c in usual_columns(table, "task", taken) if (names.usual(c) or ("", 0))[1] < 6]
    return any(names.words(column)[0] not in ("subject", "record", "case") for column in found)


def mostly(test: Callable[[str], bool], texts: Collection[str] | pl.Series) -> bool:
    return 2 * sum(map(test, texts)) > len(texts)


def mostly_distinct(ids: pl.Series, share: float = 0.7) -> bool:
    filled = trimmed(ids).drop_nulls()
    return filled.n_unique() > share * len(filled)


def task_columns(table: Table, rows: pl.DataFrame, options: ReadOptions) -> list[str]:
    """Those of these columns that name a row's task, or none if it has only its number."""
    if options.task:
        return [table.need(column, "--task") for column in options.task]
    named = usual_columns(table, "task", set(table.columns) - set(rows.columns))
    named += [c for c in rows.columns if names.role_of(c) == "task" and c not in named]
    if found := next((c for c in named if mostly_distinct(rows[c])), None):
        return [found]
    if named or not rows.width:
        return named[:1]
    first = rows.to_series(0)
    if names.words(first.name)[-1:] == ["id"] and not sounds_like_worker(first.name):
        return [first.name]
    if not mostly_distinct(first) or (
        sounds_like_worker(first.name) and not names.usual(first.name)
    ):
        return []
    # In a very short sheet, a worker's labels can all differ too.
    numbers = trimmed(first).cast(pl.Int64, strict=False)
    counts_up = not numbers.null_count() and (numbers.diff() == 1).all()
    is_worker = not counts_up and first.name in sharing_labels(label_uses(worker_like(rows)))
    return [] if is_worker and not names.is_unnamed(first.name) else [first.name]


def melt(
    cells: pl.DataFrame,
    tasks: pl.Series,
    workers: pl.Series,
    silence: int | None = None,
    **more: pl.Series | None,
) -> Iterator[pl.DataFrame]:
    """An answer for each filled cell, row by row. `more` has other values of each row."""
    kinds = {column.dtype for column in cells if column.null_count() < len(column)}
    if kinds and all(kind.is_numeric() for kind in kinds):
        kind = pl.Int64 if all(kind.is_integer() for kind in kinds) else pl.Float64
        cells = cells.cast(kinds.pop() if len(kinds) == 1 else kind)
    elif kinds == {pl.Boolean}:
        cells = cells.cast(pl.Boolean)
    else:
        cells = pl.DataFrame([as_text(column) for column in cells])
    for part in slices(cells.height, max(1, BATCH_ROWS // max(1, cells.width))):
        labels = pl.concat([column[part].alias("") for column in cells], rechunk=True)
        filled = labels.is_not_null()
        if labels.dtype == pl.String:
            stripped = labels.str.strip_chars()
            filled &= (stripped != "") & (stripped.str.strip_suffix(".0") != str(silence or ""))
        elif silence and labels.dtype.is_numeric():
            filled &= labels.cast(pl.Float64) != silence
        height = part.stop - part.start
        row, worker = np.nonzero(filled.to_numpy().reshape(cells.width, height).T)
        yield pl.DataFrame(
            {
                "task": tasks[part].gather(row),
                "worker": workers.gather(worker),
                "label": labels.gather(worker * height + row),
            }
            | {
                name: values[part].gather(row)
                for name, values in more.items()
                if values is not None
            }
        )


def worker_like(rows: pl.DataFrame) -> pl.DataFrame:
    """The columns whose names allow them to be workers'."""

    def allowed(name: str) -> bool:
        words = names.words(name)
        is_rule = words[:1] in (["lf"], ["rule"])  # a rule is named after what it looks for
        barred = names.is_aside(words) or names.is_verdict(words) or words[-1:] == ["id"]
        barred |= names.counts_something(name) and "m" not in map(str.lower, rows.columns)
        return names.role_of(name) in (None, "worker") and (is_rule or not barred)

    return rows[list(filter(allowed, rows.columns))]


def label_uses(rows: pl.DataFrame, scale: Scale | None = None) -> Uses:
    """The labels of each column that could hold answers."""
    uses: Uses = _fine_grades(rows, scale) if scale and not scale.names else {}
    for column in () if uses else rows:
        counts = column.alias("label").drop_nulls().value_counts()
        if len(counts) > MAX_CLASSES or (column.dtype == pl.String and is_free_text(column)):
            continue
        used: Counter[str] = Counter()
        for ticks, count in zip(
            tick_lists(as_text(counts["label"]).to_list(), None), counts["count"], strict=True
        ):
            for tick in ticks or ():
                used[class_key(tick)] += count
        if used:
            uses[column.name] = used
    return uses


def _fine_grades(rows: pl.DataFrame, scale: Scale) -> Uses:
    """Fine grades seldom match, so all count as one label. Nothing, if the grades are coarse."""
    uses, most = {}, 0
    for column in rows:
        grades = read_grades(trimmed(column).drop_nulls().head(_CELLS_LOOKED_AT), scale)
        held = grades[np.isfinite(grades) & scale.holds(grades)]
        if len(held) > 0.8 * len(grades):
            uses[column.name] = Counter({"a grade": len(held)})
            most = max(most, len(np.unique(held[held % 1 != 0] if scale.labelled else held)))
    return uses if most > MOST_LEVELS else {}


def sharing_labels(uses: Uses) -> list[str]:
    """The columns whose cells are mostly labels that another column has too."""
    spread = Counter(label for used in uses.values() for label in used)
    found = [
        name
        for name, used in uses.items()
        if 2 * sum(n for label, n in used.items() if spread[label] > 1) >= used.total()
    ]
    # `rater_c` is a worker beside `rater_a`, even with labels that no one else gave.
    stems = {_stem(name) for name in found} - {""}
    named = [name for name in uses if sounds_like_worker(name) and not names.role_of(name)]
    return [
        name
        for name in uses
        if name in found or _stem(name) in stems or (len(found) < 2 and name in named)
    ]


def _stem(name: str) -> str:
    words = names.words(name)
    is_rule = words[:1] in (["lf"], ["rule"])
    plain = is_rule or (len(words) <= 2 and sounds_like_worker(name) and len(words[-1]) < 3)
    return words[0] if words and (plain or re.fullmatch(r"\D+\d+", name)) else ""


def find_columns(table: Table, rows: pl.DataFrame, role: str, scale: Scale | None) -> list[str]:
    """Those of these columns that hold the answers to one question, a worker or a task each."""
    uses = label_uses(rows, scale)
    found = sharing_labels(uses)
    if role == "task":  # all may agree on a class that no other task has
        series = set(map(series_of, found))
        found = [name for name in uses if series_of(name) in series]
    if len(found) < 2 or (role == "task" and 2 * len(found) < len(uses)):
        raise table.error(
            f"{'no two' if len(found) < 2 else 'few'} columns share their labels, as {role}s would."
            f" List the {role}s' columns in --{role}. {table.choices()}"
        )
    found = _without_odd_ones(found, uses) if role == "worker" else found
    sparse = [name for name, used in uses.items() if len(used) == 1 and used.total() < len(rows)]
    if role == "worker" and mostly(sparse.__contains__, found):  # rules, each for its own class
        found = [name for name in uses if name in found or name in sparse]
    groups = _by_labels(found, uses)
    if role == "task" and (scale or all(mostly(str.isdigit, uses[name]) for name in found)):
        groups = []  # some tasks are rated high and some low
    groups = groups if len(groups) > 1 or role == "task" else _by_names(found)
    if len(groups) > 1:
        raise table.error(
            f"the columns seem to answer different questions: {listed(groups[0], 4)} and"
            f" {listed(groups[1], 4)}. List one question's columns in --{role}, or give a pattern"
            " such as '*_topic'."
        )
    return found


def note_unread(table: Table, columns: Sequence[str], role: str, account: Account) -> None:
    if columns:
        account.note(
            f"{table.name}: not read as {role}s: {listed(columns, 30)}. To choose the {role}s'"
            f" columns, list them in --{role}."
        )


def _without_odd_ones(workers: list[str], uses: Uses) -> list[str]:
    """Beside `rater1` and `rater2`, a column of numbers is a worker only if it has their range."""
    family = [name for name in workers if _stem(name)]
    labels = {label for name in family for label in uses[name]}
    if len(family) < 2 or not all(map(str.isdigit, labels)):
        return workers
    return [
        name
        for name in workers
        if name in family or sounds_like_worker(name) or 2 * len(uses[name]) > len(labels)
    ]


def _by_labels(workers: list[str], uses: Uses) -> list[list[str]]:
    """Groups of columns with no label in common, but for rules that name one class each."""
    groups: list[tuple[set[str], list[str]]] = []
    for name in workers:
        labels, members = set(uses[name]), [name]
        for group in [group for group in groups if group[0] & labels]:
            groups.remove(group)
            labels, members = labels | group[0], group[1] + members
        groups.append((labels, members))
    return [members for labels, members in groups if len(labels) > 1 and len(members) > 1]


def _by_names(workers: list[str]) -> list[list[str]]:
    """Names such as `ann_q1, ann_q2, bo_q1, bo_q2` cross workers with questions."""
    halves = [re.fullmatch(r"(.+)[ _.:-]([^ _.:-]+)", name) for name in workers]
    pairs = [half.groups() for half in halves if half]
    starts, ends = (list(dict.fromkeys(pair[side] for pair in pairs)) for side in (0, 1))
    if len(pairs) < len(workers) or len(starts) < 2 or len(pairs) != len(starts) * len(ends):
        return []
    return [[w for w, pair in zip(workers, pairs, strict=True) if pair[1] == end] for end in ends]
