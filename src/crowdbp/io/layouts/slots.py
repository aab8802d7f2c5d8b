"""A row a task, with numbered pairs of columns: worker_1, label_1, worker_2, label_2..."""

import re
from collections import defaultdict

import numpy as np
import polars as pl

from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers, about, answer_rows, task_key
from crowdbp.io.cleaning.keys import beside, other_columns
from crowdbp.io.layouts import sheets
from crowdbp.io.layouts.questions import is_free_text
from crowdbp.io.table import Table, matching, trimmed
from crowdbp.options import ReadOptions

Family = dict[str, str]  # the columns of one name, by their slot
_SLOT = re.compile(
    r"(?<=\(copy )\d+|\d+(?!.*\d)|(?<![^\W_])(first|second|third|fourth|fifth|[a-j])(?![^\W_])"
    r"|(?-i:(?<=[a-z])[A-J]$)",
    re.IGNORECASE,
)


def recognises(table: Table, options: ReadOptions) -> bool:
    families = _families(table)
    if not families or options.worker_from_file:
        return False
    worker = _workers(table, families, options)
    if not worker or not (labels := _labels(table, families, worker, options)):
        return False
    slotted = {column for family in families.values() for column in family.values()}
    # `r1_id` beside `r1_label` is as plain as `rater_1`.
    paired = any(label.startswith(worker[: worker.index("*") + 1]) for label in labels)
    if options.worker or names.is_surely_worker(worker) or (paired and _is_an_id(worker)):
        return options.worker not in table.columns
    if any(names.sounds_like_worker(c) for c in table.columns if c not in slotted):
        return False  # such as a judge of model_a against model_b
    ways = {"--format slots": "they name who gave each answer", "--worker": "other columns do"}
    raise table.undecided(f"{listed(families[worker].values(), 3)} may be workers", ways)


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    families = _families(table)
    worker = _workers(table, families, options)
    labels = _labels(table, families, worker, options) if worker else []
    if not worker or not labels:
        raise table.error(
            "slots are numbered pairs of columns, such as worker_1 and label_1. Name them with"
            f" patterns, as in --worker 'who_*' --label 'what_*'. {table.choices()}"
        )
    if len(labels) > 1:
        raise table.error(f"the label could be {listed(labels)}. Choose with --label.")
    rows = table.read()
    plain = rows.drop(column for family in families.values() for column in family.values())
    task = sheets.task_columns(table, plain, options)
    ids = task_key(rows, task) if task else pl.Series(np.arange(len(rows)))
    slots = [slot for slot in families[worker] if slot in families[labels[0]]]
    row, slot = np.divmod(np.arange(len(rows) * len(slots)), len(slots))

    def stacked(name: str) -> pl.Series:
        cells = pl.concat([trimmed(rows[families[name][one]]) for one in slots])
        return cells.gather(slot * len(rows) + row)

    others = beside(plain, other_columns(plain.drop(task, strict=False).head(200), options))
    answers = answer_rows(
        ids.gather(row).to_frame("task"),
        ["task"],
        worker=stacked(worker).str.replace(r"^(\d+)\.0$", "$1"),  # pandas, in a slot with blanks
        label=stacked(labels[0]),
        beside=None if others is None else others.gather(row),
    )
    used = answers.filter(pl.col("worker").is_not_null() | pl.col("label").is_not_null())
    where = about(task or ["the row, from 0"], worker, labels[0])
    return Answers([used], "slots", where, numbered=not task, task=task)


def _families(table: Table) -> dict[str, Family]:
    """By a pattern of their names. The first slot may have no number, as pandas leaves it."""
    found: defaultdict[str, Family] = defaultdict(dict)
    for column in table.columns if table.has_header else ():
        if slot := _SLOT.search(column):
            pattern = f"{column[: slot.start()]}*{column[slot.end() :]}"
            found[pattern.replace(" (copy *)", "*")][slot[0].casefold()] = column
    for pattern, family in found.items():
        if (bare := pattern.rstrip("*._ ")) in table.columns and pattern.endswith("*"):
            found[pattern] = {"": bare} | family
    return {pattern: family for pattern, family in found.items() if len(family) > 1}


def _named(table: Table, families: dict[str, Family], wanted: str) -> list[str]:
    columns = set(matching(table.columns, wanted))
    return [
        pattern
        for pattern, family in families.items()
        if columns.issuperset(family.values()) or names.plain(pattern) == names.plain(wanted)
    ]


def _is_an_id(pattern: str) -> bool:
    """Of someone, and not of a task or a class."""
    words = names.words(pattern)
    roles = {names.role_of(word) for word in words[:-1]}
    return names.IDS.issuperset(words[-1:] or ["?"]) and roles <= {None, "worker"}


def _workers(table: Table, families: dict[str, Family], options: ReadOptions) -> str | None:
    """Answers on a task often agree, but no worker fills two of its slots."""
    named = _named(table, families, options.worker) if options.worker else None
    if named and options.format:
        return named[0]

    def all_differ(family: Family) -> bool:
        cells = [trimmed(cells) for cells in table.sample()[list(family.values())]]
        lists = pl.select(pl.concat_list(cells).list.drop_nulls()).to_series()
        lists = lists.filter(lists.list.len() > 1)
        agreeing = (lists.list.n_unique() < lists.list.len()).sum()
        return agreeing <= 0.1 * len(lists) and not is_free_text(pl.concat(cells))

    ranks = {p: 3 if _is_an_id(p) else 4 for p in families if options.format or _is_an_id(p)}
    ranks |= {p: rank for p in families if (rank := names.rank_of(p, "worker")) is not None}
    found = sorted(ranks, key=lambda pattern: ranks[pattern]) if named is None else named
    return next((pattern for pattern in found if all_differ(families[pattern])), None)


def _labels(
    table: Table, families: dict[str, Family], worker: str, options: ReadOptions
) -> list[str]:
    found = [p for p in families if p != worker and len(families[p].keys() & families[worker]) > 1]
    if options.label:
        return [pattern for pattern in _named(table, families, options.label) if pattern in found]
    sample = table.sample()
    found = [
        pattern
        for pattern in found
        if not names.is_aside(names.words(pattern))
        and not is_free_text(pl.concat([trimmed(sample[c]) for c in families[pattern].values()]))
        and not _is_an_id(pattern)
    ]
    ranks = {pattern: names.rank_of(pattern, "label") for pattern in found}
    return [pattern for pattern in found if ranks[pattern] == 0] or found
