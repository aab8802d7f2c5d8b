"""A question with several ticks as one yes/no question for each option."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.cleaning.classes import (
    NO_LABEL,
    NOT_A_CLASS,
    Classes,
    given_classes,
    merge_spellings,
)
from crowdbp.io.cleaning.encode import Encoded
from crowdbp.io.cleaning.numbering import Numbering
from crowdbp.io.cleaning.ticks import tick_lists
from crowdbp.io.limits import MAX_OPTIONS, MAX_TICKS
from crowdbp.options import ReadOptions
from crowdbp.runtime.arrays import Flags, Ints
from crowdbp.runtime.memory import require_memory

NO_YES = ["no", "yes"]
_BYTES_A_TICK = 16


def settle(
    spellings: Sequence[str | None], counts: Ints, options: ReadOptions, name: str, account: Account
) -> tuple[Classes, Ints, Flags]:
    """The options; each spelling's own number, unless it is no answer; and what each one ticks."""
    lists = tick_lists(spellings, options.classes)
    if options.classes is None:
        ticks = [tick for ticked in lists for tick in ticked or ()]
        classes = merge_spellings(ticks, np.repeat(counts, [len(ticked or ()) for ticked in lists]))
    else:
        classes = given_classes(options.classes)
    width = len(classes.names)
    if width > MAX_OPTIONS or width * int(counts.sum()) > MAX_TICKS:
        raise InputError(
            f"{name}: {width:,} options on {counts.sum():,} answers are over the limit of"
            f" {MAX_OPTIONS:,} options or {MAX_TICKS:,} ticks. Check --label, or name the options"
            " that matter with --classes."
        )
    require_memory(_BYTES_A_TICK * width * int(counts.sum()), f"Asking {width:,} options of {name}")
    if not width and counts.any():
        raise InputError(f"{name}: no answers tick any option. Check --label.")
    table, others = _tick_table(lists, classes)
    found = np.arange(len(lists), dtype=np.int32)
    found[[ticked is None for ticked in lists]] = NO_LABEL
    if others:
        account.note(f"Left out the options that --classes does not name: {listed(others)}.")
        found[np.array([bool(ticked) for ticked in lists]) & ~table.any(axis=1)] = NOT_A_CLASS
    return classes, found, table


def join_rows(answers: Encoded, ticks: Flags, account: Account) -> Flags:
    """Where no cell has two ticks, a worker's rows on a task are the ticks of one answer."""
    if ticks.sum(axis=1).max() > 1:
        return ticks
    pairs = Numbering()
    task, worker = answers.task.codes.astype(np.int64), answers.worker.codes
    codes = pairs.add(pl.Series(task * len(answers.worker.values) + worker))
    if pairs.count == len(codes):
        return ticks
    joined = np.zeros((pairs.count, ticks.shape[1]), np.bool_)
    rows, options = np.nonzero(ticks[answers.label.codes])
    joined[codes[rows], options] = True
    first = np.zeros(len(codes), np.bool_)
    first[pairs.first_rows()] = True
    answers.label.codes = codes
    answers.keep(first)
    account.skip("tick joined to its answer", len(codes) - pairs.count)
    return joined


def graph_of_options(answers: Encoded, ticks: Flags, options: Classes, gold: pl.DataFrame) -> Graph:
    """Each answer says yes to the options that it ticks, and no to the others."""
    width, n_tasks = len(options.names), len(answers.task.values)
    known = np.full((n_tasks, width), NO_GOLD, np.int16)
    table, others = _tick_table(tick_lists(gold["label"].to_list(), options.names), options)
    if others:
        raise InputError(
            f"The gold ticks {listed(others)}, but the options are {listed(options.names)}."
            " Spell them alike, or name them all with --classes."
        )
    known[gold["task"].to_numpy()] = table
    return Graph.from_answers(
        (answers.task.codes[:, None] * np.int32(width) + np.arange(width, dtype=np.int32)).ravel(),
        np.repeat(answers.worker.codes, width),
        ticks[answers.label.codes].ravel().view(np.int8),
        n_tasks=n_tasks * width,
        n_workers=len(answers.worker.values),
        n_classes=len(NO_YES),
        gold=known.ravel(),
    )


def _tick_table(lists: list[list[str] | None], options: Classes) -> tuple[Flags, list[str]]:
    """Lists by options, and the ticks that are none of the options."""
    ticks = [tick for ticked in lists for tick in ticked or ()]
    distinct = list(dict.fromkeys(ticks))
    code = dict(zip(distinct, options.find(distinct).tolist(), strict=True))
    found = np.array([code[tick] for tick in ticks], np.int64)
    owner = np.repeat(np.arange(len(lists)), [len(ticked or ()) for ticked in lists])
    table = np.zeros((len(lists), len(options.names)), np.bool_)
    table[owner[found >= 0], found[found >= 0]] = True
    return table, [tick for tick in distinct if code[tick] < 0]
