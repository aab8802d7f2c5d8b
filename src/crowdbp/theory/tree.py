"""BP and the oracle on an endless tree of tasks and workers, by population dynamics.

Both obey one recursion and differ only at the leaves: BP's magnetization X starts from nothing, and
the oracle's Y from the truth. A population of sampled messages stands for their joint distribution,
and each level of the tree is drawn from the population of the level below.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count, islice

import numpy as np

from crowdbp.data.graph import MAX_CLASSES
from crowdbp.data.prior import Prior
from crowdbp.errors import require_within
from crowdbp.models.weighted import DOUBT
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.progress import step
from crowdbp.theory.difficulty import Difficulty, resolve
from crowdbp.theory.limits import MAX_PER_WORKER

TASKS = 40_000  # in a population, which makes an error's standard error about 0.001
TASKS_A_WORKER = 2  # in a population; each answer is by one of them
MOST_PER_TASK = 25  # past this redundancy fewer tasks are drawn, for as many answers
POOL = 5_000  # messages that workers draw from, of right answers and of wrong ones
DRAWN = 64  # a worker's answers past this many are stood for by their mean and variance
MET = 0.02  # X and Y have met when they differ, on average, by this share of the error
DEEPEST = 25  # they never do if workers are, on average, no better than chance
MORE_LEVELS = 3
SMALL_ERROR = 0.03  # below this, one level's noise is already too small to matter


@dataclass(frozen=True)
class CrowdModel:
    """A crowd, as the worker behind a random answer sees it."""

    prior: Prior
    loads: Ints  # equally likely numbers of answers that this worker gives
    classes: int = 2
    difficulty: Difficulty = field(default_factory=Difficulty)

    @classmethod
    def regular(cls, prior: str | Prior, per_worker: int, classes: int = 2) -> "CrowdModel":
        """The paper's crowd."""
        require_within("The number of answers a worker", per_worker, 1, MAX_PER_WORKER)
        require_within("The number of classes", classes, 2, MAX_CLASSES)
        return cls(Prior.parse(prior), np.array([per_worker]), classes)


@dataclass(frozen=True)
class Level:
    """The root of a tree in which the classes `depth` workers away are hidden (X) or told (Y).

    A magnetization is the true class's probability, scaled to be 0 at chance and 1 at certainty.
    """

    depth: int
    x: Floats
    y: Floats
    bp_error: float
    lower_bound: float

    @property
    def gap(self) -> float:
        """E sqrt|X - Y|, whose decay is the paper's Lemma 3."""
        return float(np.sqrt(np.abs(self.x - self.y)).mean())


def levels(crowd: CrowdModel, per_task: int, seed: int = 0, size: int = TASKS) -> Iterator[Level]:
    """Ever deeper trees, from depth 1, in a population of this size."""
    rng, k = np.random.default_rng(seed), crowd.classes
    tasks, workers = min(size, size * MOST_PER_TASK // per_task), size // TASKS_A_WORKER
    start, truth = np.arange(tasks + 1) * per_task, np.zeros(tasks, np.int16)
    # The columns are X and Y. Where tasks are hard, Y is told what each leaf's worker perceived.
    if_right, if_wrong = np.array([[1 / k, 1.0]]), np.array([[1 / k, 0.0]])
    for depth in count(1):
        step("tree")
        accuracy, odds = _workers(crowd, workers, if_right, if_wrong, rng)
        who = rng.integers(workers, size=tasks * per_task)
        right = rng.random(len(who)) < accuracy[who]
        label = _answers(crowd, right.reshape(tasks, per_task), rng)
        x, y = (resolve(start, label, side[who], truth, k, crowd.difficulty) for side in odds)
        # An exact posterior knows its own error, which is steadier than counting mistakes.
        yield Level(
            depth,
            (k * x.asked - 1) / (k - 1),
            (k * y.asked - 1) / (k - 1),
            float(1 - x.confidence.mean()),
            float(1 - y.confidence.mean()),
        )
        if_right, if_wrong = (
            np.c_[x.message[kept], y.message[kept]] if len(kept := _pool(flag, rng)) else before
            for flag, before in ((right, if_right), (~right, if_wrong))
        )


def limit(crowd: CrowdModel, per_task: int, seed: int = 0, size: int = TASKS) -> Level:
    """The first depth at which X and Y have met, and so the errors on a very large job.

    Its errors are the means over a few more levels, which are as good as fresh samples.
    """
    tree = levels(crowd, per_task, seed, size)
    met = next(
        level
        for level in tree
        if level.depth == DEEPEST or np.abs(level.x - level.y).mean() < MET * level.bp_error + DOUBT
    )
    roots = [met, *islice(tree, MORE_LEVELS if met.bp_error > SMALL_ERROR else 0)]
    bp_error, lower_bound = np.mean([(at.bp_error, at.lower_bound) for at in roots], axis=0)
    return replace(met, bp_error=float(bp_error), lower_bound=float(lower_bound))


def log_likelihood(message: Floats, prior: Prior, classes: int) -> Floats:
    """For each message and atom, the log of an answer's probability over that of a guess."""
    p = prior.atoms.clip(DOUBT, 1 - DOUBT)
    gain: Floats = np.multiply.outer(classes * message - 1, (classes * p - 1) / (classes - 1))
    return np.log1p(gain)


def answer_odds(evidence: Floats, prior: Prior, classes: int) -> Floats:
    """The worker's half of belief propagation, from summed log likelihoods by atom."""
    p = prior.atoms.clip(DOUBT, 1 - DOUBT)
    posterior = evidence + np.log(np.maximum(prior.weights, 1e-300))
    posterior = np.exp(posterior - posterior.max(-1, keepdims=True))
    odds: Floats = (classes - 1) * (posterior @ p) / (posterior @ (1 - p))
    return odds


def _workers(
    crowd: CrowdModel, workers: int, if_right: Floats, if_wrong: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draw workers' accuracies, and the odds that their other answers earn them under X and Y."""
    prior, k = crowd.prior, crowd.classes
    evenly = (np.arange(workers) + 0.5) / workers
    atom = np.searchsorted(np.cumsum(prior.weights)[:-1], rng.permutation(evenly))
    p = prior.atoms[atom]
    others = np.sort(crowd.loads)[(evenly * len(crowd.loads)).astype(np.intp)] - 1
    right, wrong = (log_likelihood(pool, prior, k) for pool in (if_right, if_wrong))
    # Sampling the deviations from each pool's mean leaves the mean itself free of noise.
    table = np.concatenate([right - right.mean(0), wrong - wrong.mean(0)]).astype(np.float32)
    hits = rng.binomial(others, p)
    drawn = np.minimum(others, DRAWN)
    drawn_hits = hits * drawn / np.maximum(others, 1)
    deviation = np.zeros((workers, *table.shape[1:]), np.float32)
    for n in range(drawn[-1] if len(table) > 2 else 0):
        busy = slice(np.searchsorted(drawn, n, "right"), None)
        hit = n + 0.5 < drawn_hits[busy]
        row = rng.random(len(hit)) * np.where(hit, len(right), len(wrong)) + ~hit * len(right)
        deviation[busy] += table.take(row.astype(np.intp), axis=0)
    evidence = deviation * np.sqrt(others / np.maximum(drawn, 1))[:, None, None]
    evidence += hits[:, None, None] * right.mean(0) + (others - hits)[:, None, None] * wrong.mean(0)
    odds = answer_odds(evidence, prior, k).T
    # In a crowd that is no better than chance, rounding alone must not pick a side.
    return p, np.where(np.abs(odds - 1) < 1e-9, 1.0, odds)


def _answers(crowd: CrowdModel, right: Flags, rng: np.random.Generator) -> Ints:
    """By symmetry every task's true class is 0 and its decoy is 1."""
    lures, share = crowd.difficulty.lures
    evenly = (np.arange(len(right)) + rng.random()) / len(right)
    lure = lures[np.searchsorted(np.cumsum(share)[:-1], evenly, "right")]
    perceived = rng.random(right.shape) < lure[:, None]
    slip = rng.integers(1, crowd.classes, right.shape, dtype=np.int16)
    return ((perceived + ~right * slip) % crowd.classes).astype(np.int16).ravel()


def _pool(flag: Flags, rng: np.random.Generator) -> Ints:
    found = np.flatnonzero(flag)
    return rng.choice(found, min(POOL, len(found)), replace=False)
