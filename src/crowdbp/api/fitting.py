"""Reads the answers and fits a model to them, on this machine or on a cluster."""

import os
from pathlib import Path
from typing import Any

from crowdbp.data.question import Question
from crowdbp.engine.shards import LocalShards
from crowdbp.errors import InputError
from crowdbp.io.account import listed
from crowdbp.io.inputs import Source
from crowdbp.io.load import announce, load_crowd, read_gold
from crowdbp.io.saved.join import Joined, join
from crowdbp.io.saved.state import State, read_state
from crowdbp.io.task_table import TaskReader
from crowdbp.models.fitting import fit_question, require_room
from crowdbp.options import FitOptions, ReadOptions
from crowdbp.outputs.fitted import Fitted
from crowdbp.result import Result
from crowdbp.runtime.progress import log


def fit_answers(source: Source, options: FitOptions) -> Result:
    """Read, fit, and log what users should know."""
    inputs = inputs_of(source, options)
    if options.scheduler is not None:
        from crowdbp.cluster.gathered import fit_files
        from crowdbp.cluster.loading import Files, driver_only

        if not (obstacle := driver_only(source, options)):
            question, posterior = fit_files(Files.find(source, options), options)
            return Result([Fitted.of(question, posterior, options)], inputs)
        log.info("With %s, this machine reads the answers and sends them to the nodes.", obstacle)
    question, joined = _read(source, _saved(options.warm_start), options)
    return Result([_fit(question, joined, options)], inputs)


def result_of(answers: Any, options: FitOptions, *still_used: str) -> Result:
    """The fit of some answers, unless they are a result already."""
    if not isinstance(answers, Result):
        return fit_answers(Source.of(answers), options)
    if given := [name for name in options.only(FitOptions).given() if name not in still_used]:
        raise InputError(f"A result is fitted already. Leave out {listed(given)}.")
    return answers


def inputs_of(source: Source, options: FitOptions) -> dict[Path, str]:
    """The files that are read, each with the name of its option."""
    return dict.fromkeys(source.paths, "answers") | options.inputs()


def _saved(warm_start: object) -> State | None:
    if isinstance(warm_start, Result):
        return warm_start.fitted.state()
    if isinstance(warm_start, str | os.PathLike):
        return read_state(Path(warm_start).expanduser())
    if warm_start is not None:
        raise InputError(
            f"warm_start must be a saved state's path or a result, not {warm_start!r}."
        )
    return None


def _read(
    source: Source, saved: State | None, options: FitOptions
) -> tuple[Question, Joined | None]:
    reading, gold, joined = options.only(ReadOptions), options.gold, None
    # Gold may name the saved tasks as well as the batch's, so it is matched on joining them.
    for_all = read_gold(gold, reading) if saved and not options.multi_select else None
    tasks = TaskReader(options.task_table, options.task_columns(), options.keep)
    question = load_crowd(source, gold=None if for_all else gold, options=reading, tasks=tasks)
    if saved:
        question, joined = join(question, saved, reading, options.reused_ids, for_all)
    announce(question)
    return question, joined


def _fit(question: Question, joined: Joined | None, options: FitOptions) -> Fitted:
    graph = joined.state.graph if joined else question.graph
    if options.scheduler is None:
        remedy = "Split the job, choose a lighter --model, or use more memory or a cluster."
        require_room(graph, "scale" if question.scale else options.model, remedy)
        posterior = fit_question(LocalShards.of(graph, options.threads), question, options)
    else:
        from crowdbp.cluster.gathered import fit_graph

        posterior = fit_graph(graph, question, options)
    return Fitted.of(question, posterior, options, joined)
