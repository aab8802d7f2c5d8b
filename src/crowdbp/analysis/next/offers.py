"""Which answers to buy next."""

from dataclasses import dataclass, replace

import numpy as np

from crowdbp.analysis.next.allocation import Allocation, OpenTasks
from crowdbp.analysis.next.gain import contests, error_removed, information, variance_removed
from crowdbp.analysis.workers.record import Record
from crowdbp.analysis.workers.verdicts import FEWEST_CHECKED, skill_bounds
from crowdbp.data.beliefs import Beliefs
from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.engine.posterior import Posterior
from crowdbp.models.counts import answers_per_worker
from crowdbp.models.registry import by_default
from crowdbp.models.scale.fit import ScalePosterior
from crowdbp.options import BudgetOptions
from crowdbp.runtime.arrays import Flags, Floats, Ints

TRIALS = 20  # one answer in this many goes to a little-known worker
TRIAL_ANSWERS = 2  # for each of them, in one round
USUAL_ANSWERS = 14.0  # the crowd's accuracy counts as this many answers of each worker
RARE = 0.1  # of an even share; rarer classes count for no more than this
_NO_IDS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Request:
    """What can be asked. Numbers past those of the fitted tasks and workers are newcomers."""

    answered: Graph  # the tasks on offer, which are the first of those fitted
    budget: int
    available: tuple[Ints, Ints] | None = None  # tasks and workers; None for any pair
    max_per_worker: int | None = None
    least_gain: float = BudgetOptions.min_gain
    passed: tuple[Ints, Ints] = (_NO_IDS, _NO_IDS)  # pairs that were asked and gave no answer
    questions: int = 1  # with tick lists, this many of the graph's tasks make one task on offer


@dataclass(frozen=True)
class Offers:
    """Pairs to ask, best first."""

    task: Ints
    worker: Ints
    gain: Floats  # the expected rise in the chance that the task's label is right, or on a scale
    # the fall in its score's variance, as a share of that among all tasks
    trial: Flags  # offered to find out how good the worker is
    saturated: bool  # some of the budget is left because no further answer gains enough
    capped: bool  # some is left because the workers worth asking are full
    max_per_worker: int  # the cap that was applied
    rules: bool = False  # most answers so far come from labelling rules


def choose_offers(posterior: Posterior, request: Request) -> Offers:
    """Where the model's confidence is no probability, the default model's is used."""
    named = 0 if request.available is None else int(request.available[1].max(initial=0)) + 1
    n = max(posterior.shards.n_workers, named)
    if isinstance(posterior, ScalePosterior):
        return _offers_on_scale(posterior, request, n)
    judged = by_default(posterior)
    record, beliefs = Record.of(judged), (posterior if posterior.calibrated else judged).beliefs()
    crowd, skill = record.crowd, _expected_skills(record, n)
    if rules := bool(crowd.rules.any()):  # a rule has said all that it will; others must be listed
        skill[: len(crowd.rules)][crowd.rules | (request.available is None)] = 0
    group = np.r_[crowd.group, len(crowd.group) : n]
    tasks = _open_tasks(request, beliefs, record.counts.shares, min(crowd.error_correlation, 0.99))
    offers = _allot(tasks, request, information(skill), group, record.answers, record.checked)
    return replace(offers, rules=rules)


def _expected_skills(record: Record, n: int) -> Floats:
    """For `n` workers, of whom those past the fitted ones are new: 0 for a guesser, at most 1.

    It is accuracy with every class weighed alike, since a worker who leans to the common class
    settles no contest.
    """
    counts, k = record.counts, len(record.counts.shares)
    if k == 1:
        return np.zeros(n)
    weights = np.ones(counts.met.shape[1])
    sizes = counts.columns.sizes
    weights[: len(sizes)] /= np.maximum(k * counts.columns.fold(counts.shares) / sizes, RARE)
    seen = record.checked / np.maximum(record.answers, 1)
    right, met = (
        np.pad(table @ weights * seen, (0, n - len(seen))) for table in (counts.right, counts.met)
    )
    usual = (right.sum() + (1 + 1 / k) / 2) / (met.sum() + 1)
    skill: Floats = ((right + USUAL_ANSWERS * usual) / (met + USUAL_ANSWERS) - 1 / k) / (1 - 1 / k)
    known = skill[: len(seen)]
    np.minimum(known, skill_bounds(record)[1], out=known)
    # The answer of a worker who has only ever given one is known before it is asked for.
    known[((counts.said > 0.5).sum(1) == 1) & (record.answers >= FEWEST_CHECKED)] = 0
    return skill


def _offers_on_scale(posterior: ScalePosterior, request: Request, n: int) -> Offers:
    """An answer gains the variance that it takes from its task's score, where all tasks have 1."""
    graph = request.answered
    variance = posterior.scores().variance[: graph.n_tasks] * (graph.gold == NO_GOLD)
    variance = np.pad(variance, (0, _new_tasks(request)), constant_values=1)
    column = variance[:, None].copy()
    tasks = _on_offer(request, column, 0 * column, variance, variance_removed())
    answers = answers_per_worker(posterior.shards)
    return _allot(tasks, request, posterior.precisions(n), np.arange(n), answers, posterior.sums.n)


def _allot(
    tasks: OpenTasks,
    request: Request,
    worth: Floats,
    group: Ints,
    answers: Ints | Floats,
    checked: Floats,
) -> Offers:
    """`worth` is the information in an answer of each worker, newcomers included."""
    n = len(worth)
    pairs = len(tasks.error) * n if request.available is None else len(request.available[0])
    budget = min(request.budget, pairs)
    cap = min(request.max_per_worker or _usual_cap(request, answers, budget), budget)
    allocation = Allocation(tasks, request.available, worth, group, budget)
    ranked = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth > 0)]
    checked = np.pad(checked, (0, n - len(checked))) // request.questions
    little_known, least = ranked[checked[ranked] < FEWEST_CHECKED], request.least_gain
    reserve = min((budget + TRIALS // 2) // TRIALS, TRIAL_ANSWERS * len(little_known))
    # A short record may be luck, so at first nobody gets more than would double theirs.
    earned = np.minimum(cap, np.maximum(checked, TRIAL_ANSWERS))
    # Trials come after the rest, so that the tasks with most to gain get the best workers.
    allocation.offer(ranked, earned, budget - reserve, least)
    first_trial = allocation.count
    if reserve:
        allocation.offer(little_known, min(cap, TRIAL_ANSWERS) - allocation.load(), reserve, least)
    last_trial = allocation.count
    askable = allocation.offer(ranked, earned - allocation.load(), budget, least)
    while allocation.count < budget and (earned < cap)[ranked].any():
        earned = np.minimum(cap, 2 * earned)
        askable = allocation.offer(ranked, earned - allocation.load(), budget, least)
    count = allocation.count
    if count < budget:  # would one more be worth it, were it not for the cap?
        askable = allocation.offer(ranked, np.ones(n, np.int64), 1, least)
    capped = allocation.count > count
    saturated = count < budget and not capped and askable

    order = np.argsort(-allocation.made.gain[:count], kind="stable")
    task, worker, _ = allocation.made.offers[order].T
    trial = (first_trial <= order) & (order < last_trial)
    return Offers(task, worker, allocation.made.gain[order], trial, saturated, capped, cap)


def _open_tasks(
    request: Request, beliefs: Beliefs, shares: Floats, correlation: float
) -> OpenTasks:
    graph, questions = request.answered, request.questions
    error, margin = contests(beliefs.part(0, graph.n_tasks))
    error[graph.gold != NO_GOLD] = 0
    error, margin = error.reshape(-1, questions), margin.reshape(-1, questions)
    size = graph.answers_per_task()[::questions]
    if new := _new_tasks(request):
        blank_error, blank_margin = contests(Beliefs.from_dense(shares[None]))
        error = np.r_[error, np.tile(blank_error, (new, questions))]
        margin = np.r_[margin, np.tile(blank_margin, (new, questions))]
        size = np.pad(size, (0, new))
    # Correlated answers are worth n / (1 + (n - 1) c) independent ones; this is what one more adds.
    discount = (1 - correlation) / (1 + (size - 1) * correlation) / (1 + size * correlation)
    return _on_offer(request, error, margin, discount, error_removed())


def _new_tasks(request: Request) -> int:
    named = 0 if request.available is None else int(request.available[0].max(initial=0)) + 1
    return max(named - request.answered.n_tasks // request.questions, 0)


def _on_offer(
    request: Request, error: Floats, margin: Floats, discount: Floats, removed: Floats
) -> OpenTasks:
    graph, (task, worker) = request.answered, request.passed
    start = np.ascontiguousarray(graph.start[:: request.questions])
    order = np.argsort(task, kind="stable")
    first_passed = np.searchsorted(task[order], np.arange(len(error) + 1))
    past = start, graph.worker, first_passed, worker[order]
    return OpenTasks(error, margin, discount, removed, *past)


def _usual_cap(request: Request, answers: Ints | Floats, budget: int) -> int:
    """Without a list of who is available, nobody is asked for more than anyone has yet given."""
    if request.available is not None:
        return budget
    return max(int(answers.max()) // request.questions, -(-2 * budget // len(answers)))
