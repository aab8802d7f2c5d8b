"""Which columns of a wide sheet are workers."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from crowdbp.data.graph import MAX_CLASSES
from crowdbp.io import names
from crowdbp.io.account import listed
from crowdbp.io.classes import class_key
from crowdbp.io.columns import as_text
from crowdbp.io.layouts.questions import is_free_text
from crowdbp.io.options import ReadOptions
from crowdbp.io.table import Table
from crowdbp.io.ticks import tick_lists

# Columns with these words may hold the same labels as the workers do, and still are not workers.
_NOT_WORKERS = """
    final consensus majority adjudicated adjudication adjudicator resolved resolution reconciled
    agreed agree agreement disagreement aggregate aggregated merged overall gold golden truth true
    correct actual expected reference mean average avg median mode total sum count votes
    confidence conf certainty difficulty note notes comment comments remark remarks reason
    rationale explanation time seconds duration batch split fold condition group length
"""
Uses = dict[str, Counter[str]]  # how often each column has each label


def sounds_like_worker(name: str) -> bool:
    return any(names.role_of(word) == "worker" for word in names.words(name))


def label_uses(rows: pl.DataFrame, task: Sequence[str], options: ReadOptions) -> Uses:
    """The labels of each column that could be a worker's."""
    barred = set(_NOT_WORKERS.split())
    uses: Uses = {}
    for column in rows:
        name, words = column.name, names.words(column.name)
        is_rule = words[:1] in (["lf"], ["rule"])  # a rule is named after what it looks for
        if name in task or names.role_of(name) not in (None, "worker"):
            continue
        if not is_rule and (barred.intersection(words) or words[-1:] == ["id"]):
            continue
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
            uses[name] = used
    return uses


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


def find_workers(
    table: Table, rows: pl.DataFrame, task: Sequence[str], options: ReadOptions
) -> list[str]:
    uses = label_uses(rows, task, options)
    workers = sharing_labels(uses)
    if len(workers) < 2:
        raise table.error(
            "no two columns share their labels, as workers would. List the workers' columns in"
            f" --worker. {table.choices()}"
        )
    workers = _without_odd_ones(workers, uses)
    groups = _by_labels(workers, uses)
    groups = groups if len(groups) > 1 else _by_names(workers)
    if len(groups) > 1:
        raise table.error(
            f"the columns seem to answer different questions: {listed(groups[0], 4)} and"
            f" {listed(groups[1], 4)}. List one question's columns in --worker, or give a pattern"
            " such as '*_topic'."
        )
    return workers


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
