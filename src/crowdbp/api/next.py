"""The call that says which answers to buy next."""

import math
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.analysis.next.offers import Offers, Request, choose_offers
from crowdbp.api.fitting import naming, result_of
from crowdbp.data.graph import NO_GOLD
from crowdbp.data.question import Question
from crowdbp.errors import InputError
from crowdbp.io.account import counted, listed
from crowdbp.io.columns import Series, as_text, extended
from crowdbp.io.forms import pairs_by_question
from crowdbp.io.saved.state import OPTION_MARK
from crowdbp.io.side_tables.lookups import positions, read_pairs
from crowdbp.io.writing.tabulate import Frame, table
from crowdbp.options import NextOptions, ReadOptions, takes
from crowdbp.outputs.fitted import Fitted
from crowdbp.runtime.arrays import Ints
from crowdbp.runtime.memory import require_memory
from crowdbp.runtime.progress import log, step

OFFER_BYTES = 100  # in the allocation and in the table


@dataclass(frozen=True)
class NextAnswers:
    """`pairs` has the columns task, worker and gain, best first. `summary` holds JSON values."""

    pairs: Any
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return "\n  ".join(["crowdbp.NextAnswers", *self.summary["advice"]])


@takes(NextOptions)
def next_answers(answers: Any, options: NextOptions) -> NextAnswers:
    """Choose whom to ask about which tasks, so as to mend the most labels.

    `answers` are those so far, as `aggregate` takes them, or the result of that call.

    Raises `InputError` if the input cannot be used. The message says why, and what to do.
    """
    columns = ReadOptions(task=options.task, worker=options.worker)
    result = result_of(answers, options, "task", "worker")
    listings = dict.fromkeys(result.questions, options.available)
    if result.several and options.available is not None:
        names = [str(fitted.question.name) for fitted in result.questions]
        parts = pairs_by_question(
            options.available, names, replace(columns, question=options.question)
        )
        listings = dict(zip(result.questions, parts.values(), strict=True))
    step("Choosing answers")
    candidates = {}
    for fitted, listing in listings.items():
        with naming(fitted.question.name):
            pairs = None if listing is None else read_pairs(listing, columns)
            candidates[fitted] = _Candidates.of(fitted, pairs, result.questions, options)
    offers = {
        fitted: choose_offers(fitted.every_batch, own.request) for fitted, own in candidates.items()
    }
    if not result.several:
        (own,), (chosen,) = candidates.values(), offers.values()
        return NextAnswers(result.table(lambda _: own.table(chosen)), own.summary(chosen))

    # Each question gets as much of the budget as it has of the best answers, and then chooses anew.
    gains = np.concatenate([own.gain for own in offers.values()])
    owner = np.repeat(np.arange(len(offers)), [len(own.gain) for own in offers.values()])
    best = owner[np.argsort(-gains, kind="stable")[: options.budget]]
    budgets = np.bincount(best, minlength=len(offers))
    caps = _shared_out(options.max_per_worker, budgets)
    for fitted, budget, cap in zip(result.questions, budgets.tolist(), caps, strict=True):
        own = candidates[fitted]
        if budget and cap != 0:
            own.request = replace(own.request, budget=budget, max_per_worker=cap)
            offers[fitted] = choose_offers(fitted.every_batch, own.request)
        else:
            own.request, offers[fitted] = replace(own.request, budget=0), _none_of(offers[fitted])
    pairs = nw.from_native(result.table(lambda f: candidates[f].table(offers[f])), eager_only=True)
    pairs = nw.maybe_reset_index(pairs[np.argsort(-pairs["gain"].to_numpy(), kind="stable")])
    each = {
        fitted.question.name: candidates[fitted].summary(offers[fitted]) for fitted in candidates
    }
    advice = [f"{name}: {sentence}" for name, own in each.items() for sentence in own["advice"]]
    if len(pairs) < options.budget:
        advice.append(f"In all, {len(pairs):,} of the budget of {options.budget:,} is spent.")
    summary = {
        "budget": int(options.budget),
        "answers": len(pairs),
        **{f"{role}s": pairs[role].n_unique() for role in ("task", "worker")},
        "worth_buying_more": len(gains) >= options.budget,
        "advice": advice,
        "questions": each,
    }
    return NextAnswers(pairs.to_native(), summary)


@dataclass
class _Candidates:
    """What can be asked on one question, and the ids of its tasks and workers, newcomers last."""

    fitted: Fitted
    tasks: Series
    workers: Series
    request: Request

    @classmethod
    def of(
        cls, fitted: Fitted, listing: pl.DataFrame | None, job: list[Fitted], options: NextOptions
    ) -> "_Candidates":
        question, budget = fitted.question, int(options.budget)
        question.require_workers("choice of whom to ask")
        tasks, workers, pairs = question.tasks.gather_every(question.width), question.workers, None
        if listing is not None:
            if listing.is_empty() and len(job) == 1:
                log.warning("The available pairs have no row with both a task and a worker.")
            if len(job) > 1:  # a task that only other questions were asked of is no newcomer
                asked = pl.concat([as_text(other.question.tasks) for other in job]).unique()
                own, known = (positions(listing["task"], ids) >= 0 for ids in (tasks, asked))
                listing = listing.filter(own | ~known)
            listing = _of_this_job(listing, tasks, fitted)
            tasks, task_codes = _coded(listing["task"], tasks, "task")
            workers, worker_codes = _coded(listing["worker"], workers, "worker")
            pairs = task_codes, worker_codes
        most = min(budget, len(tasks) * len(workers) if listing is None else len(listing))
        require_memory(OFFER_BYTES * most, f"Choosing {most:,} answers", "Lower the budget.")
        passed, least = _passed(question, tasks, workers), float(options.min_gain)
        cap = options.max_per_worker
        request = Request(question.graph, budget, pairs, cap, least, passed, question.width)
        return cls(fitted, tasks, workers, request)

    def table(self, offers: Offers) -> Frame:
        task, worker = self.tasks[offers.task], self.workers[offers.worker]
        return table(task, task=task, worker=worker, gain=offers.gain)

    def summary(self, offers: Offers) -> dict[str, Any]:
        return _summary(
            offers, self.request, len(self.tasks), self.fitted.question.scale is not None
        )


def _shared_out(cap: int | None, budgets: Ints) -> list[int | None]:
    """A worker's limit holds for the whole job, so each question has a part, by its budget."""
    if cap is None:
        return [None] * len(budgets)
    ends = np.rint(np.cumsum(budgets) * (cap / max(budgets.sum(), 1))).astype(np.int64)
    caps: list[int | None] = np.diff(ends, prepend=0).tolist()
    return caps


def _none_of(offers: Offers) -> Offers:
    empty: dict[str, Any] = {k: getattr(offers, k)[:0] for k in ("task", "worker", "gain", "trial")}
    return replace(offers, **empty)


def _of_this_job(listing: pl.DataFrame, tasks: Series, fitted: Fitted) -> pl.DataFrame:
    """The pairs, less those on a warm start's other tasks, which would pass for unanswered."""
    strange = positions(listing["task"], tasks) < 0
    if joined := fitted.joined:
        saved = joined.state.tasks.str.split(OPTION_MARK).list.first()
        if (earlier := strange & listing["task"].is_in(saved.implode()).to_numpy()).any():
            log.warning(
                "Left out %s on tasks of earlier batches. To have those tasks offered, give "
                "their answers again.",
                counted(int(earlier.sum()), "available pair"),
            )
            return listing.filter(~earlier)
    workers = fitted.question.workers
    if len(listing) and strange.all() and positions(listing["worker"], workers).max() < 0:
        raise InputError(
            "The available pairs share no task and no worker with the answers. Their tasks are "
            f"{listed(listing['task'].unique(maintain_order=True), 3)}, and those of the answers "
            f"{listed(as_text(tasks[:4]), 3)}. Use the same ids in both."
        )
    return listing


def _passed(question: Question, tasks: Series, workers: Series) -> tuple[Ints, Ints]:
    """The pairs whose row was skipped, so that nobody is given the same task again."""
    empty = pl.DataFrame(schema={"task": pl.String, "worker": pl.String})
    parts = (pl.DataFrame(list(map(as_text, part.collect()))) for part in question.passed)
    rows = pl.concat([empty, *parts]).select(pl.all().str.strip_chars())
    task, worker = positions(rows["task"], tasks), positions(rows["worker"], workers)
    known = (task >= 0) & (worker >= 0)
    # A table with a row for every pair is an unrolled sheet, whose blanks were never asked.
    blanks = question.skipped.get("blank label", 0)
    if blanks >= len(rows) and question.n_answers + blanks >= question.n_tasks * len(
        question.workers
    ):
        known[:] = False
    return task[known], worker[known]


def _coded(ids: pl.Series, known: Series, what: str) -> tuple[Series, Ints]:
    """The known ids followed by any new ones, and the place of each of `ids` among them."""
    codes = positions(ids, known)
    strangers = ids.filter(codes < 0)
    if len(new := strangers.unique(maintain_order=True)):
        log.warning(
            "The available pairs name %s with no answers yet: %s.",
            counted(len(new), what),
            listed(new),
        )
        codes[codes < 0] = len(known) + positions(strangers, new)
    return extended(known, new), codes


def _summary(offers: Offers, request: Request, n_tasks: int, scaled: bool) -> dict[str, Any]:
    n, total, trials = len(offers.gain), float(offers.gain.sum()), int(offers.trial.sum())
    tasks, workers = len(np.unique(offers.task)), len(np.unique(offers.worker))
    advice = []
    ask = f"Ask for {counted(n, 'answer')}, on {counted(tasks, 'task')},"
    ask += f" from {counted(workers, 'worker')}."
    points = f"{100 * total / n_tasks:.{1 if total / n_tasks >= 0.001 else 3}f} points"
    if n and scaled:
        advice.append(f"{ask} They should add about {points} to the scores' reliability, of 100.")
    elif n:
        advice.append(
            f"{ask} They should mend about {total:,.1f} labels, and so add {points} of accuracy."
        )
        price = counted(math.ceil(1 / offers.gain[-1]), "answer")
        advice.append(f"At the rate of the last one, it takes {price} to mend a label.")
    if trials:
        advice.append(f"Little-known workers are tried out on {counted(trials, 'answer')}.")
    unspent = f"{request.budget - n:,} of the budget of {request.budget:,} is left."
    all_gold = not n and bool((request.answered.gold != NO_GOLD).all())
    if not request.budget:
        advice.append("It gets none of the budget, since its answers would gain too little.")
    elif all_gold:
        advice.append(f"Every task has a gold label, so there is nothing to ask. {unspent}")
    elif request.answered.n_classes == 1:
        advice.append(
            "Every answer is the same, so there is no doubt to settle. If workers have other "
            f"choices, name them all with --classes. {unspent}"
        )
    elif offers.rules and request.available is None:
        advice.append(
            "These workers are rules, which have given all their answers. List people to ask with "
            f"--available. {unspent}"
        )
    elif offers.saturated:
        aim = "the reliability of a score" if scaled else "the chance of a right label"
        advice.append(
            "More answers are not worth buying: none would add "
            f"{request.least_gain:g} to {aim}. {unspent}"
        )
    elif offers.capped:
        cap = counted(offers.max_per_worker, "answer")
        advice.append(f"The workers worth asking have reached the cap of {cap} each. {unspent}")
    elif n < request.budget:
        advice.append(f"No useful worker is left to ask on any task. {unspent}")
    return {
        "budget": request.budget,
        "answers": n,
        "tasks": tasks,
        "workers": workers,
        "trials": trials,
        "max_per_worker": offers.max_per_worker,
        "expected_labels_mended": None if scaled else total,
        "worth_buying_more": not (offers.saturated or all_gold),
        "advice": advice,
    }
