"""Learn from a pilot's answers what kind of crowd gave them, and how hard its tasks are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.data.prior import Prior
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.progress import step
from crowdbp.theory.difficulty import Difficulty, resolve
from crowdbp.theory.tree import CrowdModel, answer_odds, log_likelihood

MOST_ANSWERS = 20_000  # more would hardly sharpen a plan, so a larger pilot is sampled
SWEEPS = 30
ATOMS = np.r_[np.arange(0.05, 0.9, 0.1), 0.9, 0.95, 0.99]
IMAGINED_WORKERS = 2  # smooth the learned prior toward a Beta(2, 1)
TRIED = np.linspace(0, 1, 11)  # shares of ambiguous tasks that are fitted
# The grid on which the posterior is worked out.
AMBIGUOUS = np.linspace(0, 1, 51)
TREACHEROUS = np.linspace(0, 0.48, 9)
MISLEADING = np.linspace(0, 0.48, 121)

# What is expected before the pilot: each share is exponential with one of these means.
USUALLY_AMBIGUOUS = 0.3
USUALLY_MISLED = 0.01
# But some crowds read the question differently from whoever asked it. Then any share is as likely,
# of misleading tasks, of treacherous ones, or of both. The first number is the usual crowds' share.
KINDS_OF_CROWD = (0.7, 0.1, 0.1, 0.1)


@dataclass(frozen=True)
class Pilot:
    crowd: CrowdModel
    ceiling_range: tuple[float, float]  # holds 80% of the posterior of the crowd's ceiling
    gold_tasks: int


@dataclass(frozen=True)
class _Trial:
    """The pilot, fitted with one share of ambiguous tasks."""

    prior: Prior  # of the worker behind a random answer
    log_likelihood: float
    # Each gold label's chance if no ambiguous task or every one is treacherous (the first axis),
    # and if no task or every one is misleading (the second). Between those it is linear.
    gold: Floats


def learn(graph: Graph, prior: Prior | None = None, seed: int = 0) -> Pilot:
    """Weigh every difficulty by the answers and the gold, and keep the posterior median.

    Answers alone show how many tasks are ambiguous. Only gold shows how many mislead everyone.
    """
    sample = _sample(graph, np.random.default_rng(seed))
    trials = [_fit(sample, Difficulty(share), prior) for share in TRIED]
    posterior = _posterior(trials)
    lost = [[1 - Difficulty(1, 0, t).ceiling] for t in TREACHEROUS]  # of the ambiguous tasks
    highest = 1 - np.multiply.outer(AMBIGUOUS, lost)
    ceilings = highest * (1 - MISLEADING) + (1 - highest) * MISLEADING
    low, ceiling, high = _quantiles(ceilings, posterior, [0.1, 0.5, 0.9]).tolist()
    difficulty = Difficulty(
        ambiguous=float(_quantiles(AMBIGUOUS, posterior.sum((1, 2)), 0.5)),
        treacherous=float(_quantiles(TREACHEROUS, posterior.sum((0, 2)), 0.5)),
    ).with_ceiling(ceiling)
    loads = np.bincount(graph.worker)
    busy = _quantiles(loads, loads, np.linspace(0.005, 0.995, 100)).astype(np.int64)
    crowd = CrowdModel(_fit(sample, difficulty, prior).prior, busy, graph.n_classes, difficulty)
    return Pilot(crowd, (low, high), trials[0].gold.shape[-1])


def _posterior(trials: list[_Trial]) -> Floats:
    """Weights by the shares of ambiguous, treacherous and misleading tasks."""
    fit = np.array([trial.log_likelihood + _gold_likelihood(trial) for trial in trials])
    between = np.apply_along_axis(lambda tried: np.interp(AMBIGUOUS, TRIED, tried), 0, fit)
    usual_t, usual_m = (np.exp(-share / USUALLY_MISLED) for share in (TREACHEROUS, MISLEADING))
    any_t, any_m = np.ones_like(usual_t), np.ones_like(usual_m)
    kinds = [
        np.outer(t, m) / (t.sum() * m.sum()) for t in (usual_t, any_t) for m in (usual_m, any_m)
    ]
    prior = np.multiply.outer(
        np.exp(-AMBIGUOUS / USUALLY_AMBIGUOUS), np.average(kinds, axis=0, weights=KINDS_OF_CROWD)
    )
    weights: Floats = prior * np.exp(between - between.max())
    return weights


def _quantiles(values: Floats | Ints, weights: Floats | Ints, at: ArrayLike) -> Floats:
    levels = np.asarray(at, float)
    found: Floats = np.quantile(
        values.ravel(), levels, weights=weights.ravel(), method="inverted_cdf"
    )
    return found


def _gold_likelihood(trial: _Trial) -> Floats:
    """Its log, by the shares of treacherous and of misleading tasks."""
    none, every = trial.gold
    blend = np.c_[1 - MISLEADING, MISLEADING]
    return np.array(
        [np.log(blend @ (none + t * (every - none)) + 1e-12).sum(1) for t in TREACHEROUS]
    )


def _fit(graph: Graph, difficulty: Difficulty, given: Prior | None) -> _Trial:
    """Belief propagation with hard tasks, blind to the gold so that the gold can test it."""
    k, ask = graph.n_classes, np.maximum(graph.gold, 0)
    smooth = ATOMS * np.gradient(ATOMS) / (ATOMS @ np.gradient(ATOMS))
    prior = given or Prior(ATOMS, smooth)
    by_worker = np.argsort(graph.worker, kind="stable")
    loads = np.bincount(graph.worker)
    first = np.cumsum(loads) - loads
    # Starting from a plain vote picks the side on which most answers are right.
    odds: Floats = np.full(graph.n_answers, 2.0 * (k - 1))
    for _ in range(SWEEPS):
        step("pilot")
        tasks = resolve(graph.start, graph.label, odds, ask, k, difficulty)
        each = log_likelihood(tasks.message, prior, k)
        evidence = np.add.reduceat(each[by_worker], first)
        joint = evidence + np.log(np.maximum(prior.weights, 1e-300))
        normaliser = np.logaddexp.reduce(joint, axis=1)
        posterior = np.exp(joint - normaliser[:, None])
        bethe = tasks.log_evidence + normaliser.sum() - np.log1p((odds - 1) * tasks.message).sum()
        if given is None:
            weights = posterior.sum(0) + IMAGINED_WORKERS * smooth
            prior = Prior(ATOMS, weights / weights.sum())
        odds = answer_odds(evidence[graph.worker] - each, prior, k)

    corners = [Difficulty(difficulty.ambiguous, m, t) for t in (0, 1) for m in (0, 1)]
    asked = [resolve(graph.start, graph.label, odds, ask, k, corner).asked for corner in corners]
    gold = np.reshape(asked, (2, 2, -1))[..., graph.gold != NO_GOLD]
    return _Trial(given or Prior(ATOMS, loads @ posterior / graph.n_answers), float(bethe), gold)


def _sample(graph: Graph, rng: np.random.Generator) -> Graph:
    """Gold tasks, then all the tasks of random workers, whose records thus stay whole."""
    task, counts = graph.task(), graph.answers_per_task()
    answered = np.flatnonzero(counts)
    turn = np.minimum.reduceat(rng.random(graph.n_workers)[graph.worker], graph.start[answered])
    turn[np.flatnonzero(graph.gold[answered] != NO_GOLD)] = -1
    queue = answered[np.lexsort((rng.random(len(turn)), turn))]
    chosen = queue[: np.searchsorted(np.cumsum(counts[queue]), MOST_ANSWERS) + 1]
    number: Ints = np.full(graph.n_tasks, -1)
    number[chosen] = np.arange(len(chosen))
    kept = number[task] >= 0
    workers, worker = np.unique(graph.worker[kept], return_inverse=True)
    return Graph.from_answers(
        number[task[kept]],
        worker,
        graph.label[kept],
        n_tasks=len(chosen),
        n_workers=len(workers),
        n_classes=graph.n_classes,
        gold=graph.gold[chosen],
    )
