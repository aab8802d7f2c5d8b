"""From the user's files or table to a question."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.data.question import UNKNOWN_WORKER, Question
from crowdbp.errors import InputError
from crowdbp.io.account import Account, by_question
from crowdbp.io.answers import Answers
from crowdbp.io.cleaning.encode import Encoded, encode
from crowdbp.io.cleaning.multi_select import NO_YES
from crowdbp.io.cleaning.ratings import Ratings
from crowdbp.io.cleaning.rules import Gold, Rules
from crowdbp.io.inputs import EVERY_FILE, Source, no_cycle_search, read_answers
from crowdbp.io.own_types import OwnTypes
from crowdbp.io.side_tables.draws import draws_of
from crowdbp.io.side_tables.lookups import read_labels
from crowdbp.io.side_tables.task_table import TaskReader
from crowdbp.options import ReadOptions
from crowdbp.runtime.progress import log

_DEFAULTS = ReadOptions()


@dataclass
class Read:
    """Answers as numbers, before any rule is applied."""

    answers: Encoded
    first: Answers  # what the first file is like, without its rows
    layouts: dict[str, str]  # where each format's columns were found
    tasks: TaskReader


def load_question(
    source: Any,
    *,
    gold: Any = None,
    options: ReadOptions = _DEFAULTS,
    tasks: TaskReader | None = None,
) -> Question:
    """Read answers and any gold.

    `source` is a path, several paths, "-" for standard input, a pandas, Polars or Arrow table, or a
    NumPy label matrix. `gold` is a path, a table, a mapping from task to label, or a pandas Series.
    """
    if options.differ_by_question:
        raise InputError("This takes one question at a time. Give one --label, and no --question.")
    source, known, account = Source.of(source), read_gold(gold, options), Account()
    read = read_source(source, options, account, tasks or TaskReader())
    return question_of(source, read, known, options, account)


def announce(questions: list[Question]) -> None:
    """Tell the user what was read, before the wait for a fit."""
    for description in by_question({q.name: [q.description] for q in questions}):
        log.info("%s", description)
    for notice in by_question({q.name: q.notices for q in questions}):
        log.warning("%s", notice)


def read_gold(gold: Any, options: ReadOptions) -> Gold | None:
    """A tuple is of several files or tables."""
    if gold is None or isinstance(gold, Gold):
        return gold
    name = Source.of(gold).name("The gold")
    if "chance" in (labels := read_labels(gold, options)) and labels.is_empty():
        raise InputError(f"{name} has no decisions yet. Write each row's answer under decision.")
    return Gold(name, labels)


def read_source(
    source: Source,
    options: ReadOptions,
    account: Account,
    tasks: TaskReader,
    only: slice = EVERY_FILE,
) -> Read:
    layouts: dict[str, str] = {}

    def batches() -> Iterator[pl.DataFrame]:
        for part in chain([first] if first else [], parts):
            layouts.setdefault(part.format, part.about)
            yield from part.batches
            tasks.add(part, account)

    with no_cycle_search(), closing(read_answers(source, options, account, only)) as parts:
        first = next(parts, None)
        answers = encode(batches(), source.name(), options, first.all_tasks if first else None)
    bare = replace(first, batches=(), table=None) if first else Answers((), "", "")
    return Read(answers, bare, layouts, tasks)


def question_of(
    source: Source, read: Read, gold: Gold | None, options: ReadOptions, account: Account
) -> Question:
    """Apply the rules. Tasks left without an answer go from `read` too."""
    name, paths, answers = source.name(), source.paths, read.answers
    keep_tasks = read.first.all_tasks is not None
    rules = Rules(options, name, account, keep_tasks, read.tasks.and_described)
    graph, classes = rules.apply(answers, gold)
    one_person = graph.n_workers == 1 and answers.worker.values[0] != UNKNOWN_WORKER
    if one_person and len(paths) > 1 and not options.worker_from_file:
        raise InputError(
            f"{name}: every file has the same worker, {answers.worker.values[0]!r}. If each file is"
            " one person's, give --worker-from-file."
        )
    overlap = account.peers.either(graph.n_answers != np.count_nonzero(np.diff(graph.start)))
    if graph.n_workers > 1 and not overlap and not keep_tasks:
        account.note(
            "No task has two answers. If that is a surprise, check the ids or give --task."
        )
    own = OwnTypes.of(source.table, read.first, as_text=bool(paths))
    tasks, values = own.ids("task", answers.task), None
    if isinstance(classes, Ratings):
        names, values = own.new("label", pl.Series(classes.names)), classes.values
    else:
        names = own.classes(classes.names, answers.label)
    task_table = read.tasks.finish(tasks, name, account)
    if options.multi_select:
        tasks = nw.maybe_reset_index(tasks[np.repeat(np.arange(len(tasks)), len(names))])
    return Question(
        graph,
        tasks,
        own.ids("worker", answers.worker),
        classes=own.new("label", pl.Series(NO_YES)) if options.multi_select else names,
        options=names if options.multi_select else None,
        skipped=dict(account.skipped),
        notices=account.notices,
        passed=tuple(account.passed),
        scale=options.scale,
        values=values,
        task_table=task_table,
        draws=draws_of(gold.labels) if gold else None,
        format=", ".join(read.layouts),
        description=f"Read {name} as "
        + " and ".join(f"{k} ({v})" for k, v in read.layouts.items())
        + ".",
    )
