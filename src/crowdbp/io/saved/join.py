"""A warm start: the new batch and the saved answers as one graph, each answer in it once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import polars as pl

from crowdbp.data.graph import MAX_CLASSES, NO_GOLD, Graph
from crowdbp.data.question import Question
from crowdbp.errors import InputError
from crowdbp.io.account import Account, counted, listed
from crowdbp.io.cleaning.classes import Classes, class_key
from crowdbp.io.cleaning.gold import match_classes, match_tasks
from crowdbp.io.cleaning.ratings import Ratings, numbers_of
from crowdbp.io.cleaning.rules import Gold
from crowdbp.io.columns import as_text, extended, like
from crowdbp.io.saved.sameness import Overlap, counts_up, occurrences
from crowdbp.io.saved.state import OPTION_MARK, State
from crowdbp.io.side_tables.draws import draws_of
from crowdbp.options import ReadOptions
from crowdbp.runtime.arrays import Flags, Ints

NUMBERED = ("matrix", "snorkel")  # formats whose task ids are row numbers
BANDS = 5
Options = TypeVar("Options", bound=ReadOptions)


@dataclass(frozen=True)
class Joined:
    """The batch's tasks and workers come first in the state, and keep their codes."""

    state: State
    counts: dict[str, int]  # what the saved state added, for the summary


def state_of(question: Question) -> State:
    """One batch alone. With multi-select, each option of a task is kept as a task of its own."""
    question.require_workers("saved state or warm start")
    tasks, n = as_text(question.tasks), question.graph.n_tasks
    if question.options is not None:
        options = pl.Series([class_key(option) for option in as_text(question.options)])
        tasks = tasks + OPTION_MARK + options.gather(np.arange(n) % len(options))
    workers, classes = as_text(question.workers), as_text(question.classes)
    series = np.zeros(n, np.int32)
    ticks, scale = question.options is not None, str(question.scale) if question.scale else None
    content = tuple(question.content.sources) if question.content else ()
    graph = question.graph
    return State(graph, tasks, workers, classes, series, ticks, scale, question.name, content)


def saved_for(
    states: Sequence[State], names: Sequence[str | None], label: str | None
) -> dict[str | None, State]:
    """The state of each question that has one. A lone question may pick its own by `label`."""
    if not states or (states[0].name is None and names == [None]):
        return dict(zip(names, states, strict=False))
    known = {(state.name or "").casefold(): state for state in states if state.name}
    found = {name: known.get((name or label or "").casefold()) for name in names}
    if not any(found.values()):
        held = f"the questions {listed(s.name for s in states)}" if known else "one question alone"
        raise InputError(
            f"The warm start was saved for {held}. Give --question or --label as it was then."
        )
    return {name: state for name, state in found.items() if state}


def with_saved_scale(options: Options, saved: State | None) -> Options:
    """The answers of a question that was saved with a scale stay ordered."""
    if saved is None or saved.scale is None or options.scale is not None:
        return options
    if options.classes is not None or options.multi_select:
        raise InputError(f"The warm start was saved with --scale {saved.scale}. Do the same now.")
    return replace(options, scale=saved.scale)


def join(
    question: Question, saved: State, options: ReadOptions, reused_ids: str, gold: Gold | None
) -> tuple[Question, Joined]:
    """The batch with all that is known of its tasks, workers and classes, and the new state.

    The `gold` is matched here, rather than on reading, since it may name saved tasks too.
    """
    fresh, account = state_of(question), Account(notices=list(question.notices))
    if saved.multi_select != fresh.multi_select:
        used = "with" if saved.multi_select else "without"
        raise InputError(f"The warm start was saved {used} --multi-select. Do the same now.")
    classes = (
        _all_ratings(question, saved) if question.scale else _all_classes(fresh, saved, options)
    )
    if gold and len(gold.labels):
        fixed = options.classes is not None
        coded, classes = match_classes(gold.labels, classes, fixed, gold.name, account)
        gold = replace(gold, labels=coded)
    if len(classes.names) > MAX_CLASSES:
        raise InputError(f"With the warm start there are over {MAX_CLASSES:,} classes, the limit.")
    more_workers = saved.workers.filter(_places(saved.workers, fresh.workers) < 0)
    workers = pl.concat([fresh.workers, more_workers])
    new, old = _recoded(fresh, workers, classes), _recoded(saved, workers, classes)

    namesake = _places(saved.tasks, fresh.tasks)
    numbered = question.format in NUMBERED or counts_up(as_text(question.tasks))
    overlap = Overlap(
        *(_banded(old, new) if question.scale else (old, new)),
        saved.series,
        numbered,
        question.width,
    )
    match = overlap.matches(namesake, reused_ids)
    graph, repeated = _pooled(old, new, match, keep_old=options.repeats == "first")

    tasks = pl.concat([fresh.tasks, saved.tasks.filter(match < 0)])
    series = _series(saved.series, namesake, match, new.n_tasks)
    state = State(
        graph,
        tasks,
        workers,
        pl.Series(classes.names),
        series,
        fresh.multi_select,
        fresh.scale,
        saved.name,
    )
    counts = {
        "tasks": (graph.n_tasks - new.n_tasks) // question.width,
        "workers": len(more_workers),
        "answers": (graph.n_answers - new.n_answers) // question.width,
        "shared_tasks": len(np.unique(match[match >= 0] // question.width)),
        "repeated_answers": repeated // question.width,
        "unseen_workers": len(workers) - len(saved.workers),
    }
    reused = len(np.unique(namesake[namesake >= 0] // question.width))
    apart = reused - counts["shared_tasks"]
    if gold:
        # Where ids are reused, the gold's can only be trusted to mean this batch's series.
        places = pl.Series(series == series[0] if apart else _latest(tasks, series)).arg_true()
        known = match_tasks(gold.labels, tasks.gather(places), gold.name, account)
        graph.gold[places.gather(known["task"]).to_numpy()] = known["label"].to_numpy()
    if isinstance(classes, Ratings):
        own_classes, values = like(question.classes, "label", state.classes), classes.values
    else:
        more = state.classes.filter(_places(state.classes, fresh.classes) < 0)
        own_classes, values = extended(question.classes, more), None
        own_classes = own_classes[np.argsort(classes.find(as_text(own_classes)))]
    batch = replace(
        question,
        graph=graph.part(0, new.n_tasks),
        workers=extended(question.workers, more_workers),
        classes=own_classes,
        values=values,
        draws=draws_of(gold.labels) if gold else question.draws,
        notices=account.notices + _notices(counts, apart, len(fresh.workers), reused_ids),
    )
    return batch, Joined(state, counts)


def _series(saved: Ints, namesake: Ints, match: Ints, n_new: int) -> Ints:
    """The batch carries on the series that it has tasks of, or else the latest, if its ids allow.

    That series then comes last, since it is the one that follow-up answers will mean.
    """
    own = saved[match >= 0].max() if match.max() >= 0 else saved.max()
    clashes = ((saved == own) & (namesake >= 0) & (match < 0)).any()
    last = saved.max() + 1
    earlier = np.where((saved == own) & ~clashes, last, saved)[match < 0]
    series = np.r_[np.full(n_new, last), earlier]
    closed_up: Ints = (np.cumsum(np.bincount(series) > 0) - 1)[series]
    return closed_up


def _latest(tasks: pl.Series, series: Ints) -> Flags:
    order = np.argsort(-series, kind="stable")
    latest = np.empty(len(tasks), np.bool_)
    latest[order] = tasks.gather(order).is_first_distinct().to_numpy()
    return latest


def _all_classes(fresh: State, saved: State, options: ReadOptions) -> Classes:
    """The classes of both, as the batch spells them."""
    classes = Classes(fresh.classes.to_list())
    more = saved.classes.filter(classes.find(saved.classes) < 0)
    if more.is_empty():
        return classes
    if options.classes is not None:
        raise InputError(
            f"The warm start has answers of {listed(more)}, which --classes does not name. "
            "Name every class."
        )
    if len(more) == len(saved.classes) > 1 and len(fresh.classes) > 1:
        raise InputError(
            f"The warm start has the classes {listed(more)}, but these answers have "
            f"{listed(fresh.classes)}. Spell them alike, or leave out --warm-start."
        )
    return classes.including(more)


def _all_ratings(question: Question, saved: State) -> Ratings:
    """The numbers of both. The saved classes are read as the batch's answers were."""
    assert question.scale is not None and question.values is not None
    numbers = numbers_of(saved.classes, question.scale)
    answered = np.bincount(saved.graph.label, minlength=len(numbers)) > 0
    if (off := np.isnan(numbers) | answered & ~question.scale.holds(numbers)).any():
        raise InputError(
            f"The warm start has {listed(saved.classes.filter(off))}, which the scale"
            f" {question.scale} does not hold. Give the --scale that it was saved with."
        )
    return Ratings.of(question.scale, np.r_[question.values, numbers])


def _banded(old: Graph, new: Graph) -> tuple[Graph, Graph]:
    """On a fine scale two answers are seldom the same, so compare the bands that they fall in."""
    counts = sum(np.bincount(graph.label, minlength=old.n_classes) for graph in (old, new))
    band = ((np.cumsum(counts) - counts / 2) / (np.sum(counts) + 1) * BANDS).astype(np.int16)
    first, second = (replace(g, label=band[g.label], n_classes=BANDS) for g in (old, new))
    return (first, second) if np.count_nonzero(counts) > BANDS else (old, new)


def _places(ids: pl.Series, among: pl.Series) -> Ints:
    places = pl.int_range(len(among), eager=True)
    return ids.replace_strict(among, places, default=-1, return_dtype=pl.Int64).to_numpy()


def _recoded(state: State, workers: pl.Series, classes: Classes) -> Graph:
    graph = state.graph
    code = np.r_[classes.find(state.classes), NO_GOLD].astype(np.int16)  # NO_GOLD is index -1
    return replace(
        graph,
        worker=_places(state.workers, workers).astype(np.int32)[graph.worker],
        label=code[graph.label],
        gold=code[graph.gold],
        n_workers=len(workers),
        n_classes=len(classes.names),
    )


def _pooled(old: Graph, new: Graph, match: Ints, *, keep_old: bool) -> tuple[Graph, int]:
    """One graph of both, and the number of answers dropped because the other has their pair."""
    apart = match < 0
    place = np.where(apart, new.n_tasks + np.cumsum(apart) - 1, match)
    old_task, new_task = place[old.task()], new.task().astype(np.int64)
    task = np.r_[old_task, new_task]
    worker, label = np.r_[old.worker, new.worker], np.r_[old.label, new.label]

    overlap = np.flatnonzero(old_task < new.n_tasks)
    stand, give_way = old.n_answers + np.arange(new.n_answers), overlap
    if keep_old:
        stand, give_way = give_way, stand
    pairs = [task[side] * old.n_workers + worker[side] for side in (give_way, stand)]
    kept = np.ones(len(task), np.bool_)
    kept[give_way] = occurrences(*pairs) == 0

    gold = np.full(new.n_tasks + np.count_nonzero(apart), NO_GOLD, np.int16)
    gold[place] = old.gold
    gold[: new.n_tasks] = np.where(new.gold == NO_GOLD, gold[: new.n_tasks], new.gold)
    graph = Graph.from_answers(
        task[kept],
        worker[kept],
        label[kept],
        n_tasks=len(gold),
        n_workers=new.n_workers,
        n_classes=new.n_classes,
        gold=gold,
    )
    return graph, len(task) - graph.n_answers


def _notices(counts: dict[str, int], apart: int, workers: int, reused_ids: str) -> list[str]:
    notices, shared = [], counted(counts["shared_tasks"], "task")
    if counts["shared_tasks"] and reused_ids == "auto":
        notices.append(
            f"The warm start also has {shared} of this batch. Their answers are pooled, each "
            "worker's once. If the ids now name other tasks, give --reused-ids different."
        )
    if counts["shared_tasks"] and reused_ids == "different":
        notices.append(f"The warm start has these very answers on {shared}. They count once.")
    if apart and reused_ids == "auto":
        notices.append(
            f"The warm start also has {counted(apart, 'task id')} of this batch, but the answers "
            "show them to be other tasks, so they are kept apart. If they are the same, give "
            "--reused-ids same."
        )
    if counts["unseen_workers"] == workers:
        notices.append("The warm start has none of this batch's workers. Check their ids.")
    return notices
