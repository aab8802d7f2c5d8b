"""Reads the answers and fits a model to them, on this machine or on a cluster."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from crowdbp.data.graph import Graph
from crowdbp.data.question import Question
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import LocalShards
from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.forms import answers_by_question, content_by_question, gold_by_question, options_for
from crowdbp.io.inputs import Source
from crowdbp.io.load import announce, load_question, read_gold
from crowdbp.io.saved.join import Joined, join, saved_for, with_saved_scale
from crowdbp.io.saved.state import State, read_states
from crowdbp.io.side_tables.content import ContentReader
from crowdbp.io.side_tables.task_table import TaskReader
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
    states = _saved(options.warm_start)
    sources: Mapping[Any, Source] = {None: source}
    if options.several_questions:
        sources = answers_by_question(source, options)
    saved = saved_for(states, list(sources), None if options.several_questions else options.label)
    names, asked = [name or options.label or "" for name in sources], {}
    for name, known_as in zip(sources, names, strict=True):
        own = options_for(options, known_as, names)
        with naming(name):
            asked[name] = with_saved_scale(own, saved.get(name))

    account, gold = Account(), {None: options.gold}
    if options.several_questions:
        gold = cast(Any, gold_by_question(options.gold, asked, options.question, account))
        predictions, features = (
            content_by_question(getattr(options, what), asked, options.question, account, what)
            for what in ("predictions", "features")
        )
        for name, own in asked.items():
            asked[name] = replace(
                own, predictions=predictions.get(name), features=features.get(name)
            )
    if states and (fresh := [name for name in sources if name not in saved]):
        account.note(f"The warm start has nothing on {listed(fresh)}.")
    # All are read before any is fitted, so that a fault in the last is not found after a long wait.
    read = [
        _read(name, sources[name], gold.get(name), saved.get(name), asked[name], account)
        for name in sources
    ]
    announce([question for question, _ in read])
    fits = []
    for question, joined in read:
        with naming(question.name):
            fits.append(_fit(question, joined, asked[question.name]))
    dormant = [state for state in states if all(state is not own for own in saved.values())]
    return Result(fits, inputs, dormant)


@contextmanager
def naming(question: str | None) -> Iterator[None]:
    """Say which of several questions an error is about."""
    try:
        yield
    except InputError as error:
        raise error if question is None else InputError(f"Question {question!r}: {error}") from None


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


def _saved(warm_start: object) -> list[State]:
    if isinstance(warm_start, Result):
        return warm_start.states()
    if isinstance(warm_start, str | os.PathLike):
        return read_states(Path(warm_start).expanduser())
    if warm_start is not None:
        raise InputError(
            f"warm_start must be a saved state's path or a result, not {warm_start!r}."
        )
    return []


def _read(
    name: str | None,
    source: Source,
    gold: Any,
    saved: State | None,
    options: FitOptions,
    job: Account,
) -> tuple[Question, Joined | None]:
    reading, joined = options.only(ReadOptions), None
    with naming(name):
        if options.content:
            from crowdbp.models.content import require_means  # late, since few runs need it

            require_means(options)
        content, columns = ContentReader.of(options), options.task_columns()
        tasks = TaskReader(options.task_table, columns, options.keep, options.text, content.ids)
        # Gold may name the saved tasks as well as the batch's, so it is matched on joining them.
        for_all = read_gold(gold, reading) if saved and not options.multi_select else None
        question = load_question(
            source, gold=None if for_all else gold, options=reading, tasks=tasks
        )
        question = replace(question, name=name, notices=question.notices + job.notices)
        if saved:
            question, joined = join(question, saved, reading, options.reused_ids, for_all)
            joined = replace(joined, state=replace(joined.state, content=tuple(options.content)))
            if lacking := [f"--{x}" for x in saved.content if x not in options.content]:
                question.notices.append(
                    f"The warm start was made with {' and '.join(lacking)}, but holds only answers"
                    " and gold. Give the same again, for this batch and any earlier ones."
                )
        return content.finish(question), joined


def _fit(question: Question, joined: Joined | None, options: FitOptions) -> Fitted:
    graph = joined.state.graph if joined else question.graph
    if question.content:
        from crowdbp.models.content import fit_with_content

        fit = partial(_fit_graph, question=question, options=options)
        posterior = fit_with_content(fit, graph, question, options.threads)
    else:
        posterior = _fit_graph(graph, question, options)
    return Fitted.of(question, posterior, options, joined)


def _fit_graph(graph: Graph, question: Question, options: FitOptions) -> Posterior:
    if options.scheduler is None:
        remedy = "Split the job, choose a lighter --model, or use more memory or a cluster."
        require_room(graph, "scale" if question.scale else options.model, remedy)
        return fit_question(LocalShards.of(graph, options.threads), question, options)
    from crowdbp.cluster.gathered import fit_graph

    return fit_graph(graph, question, options)
