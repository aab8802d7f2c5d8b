"""What gold says of the beliefs as a whole, however it was chosen: equation (15) of docs/method.md.

Clamped gold rates the workers, but the other tasks swamp it when the workers share a mistake. A
logistic regression on the gold alone can mend that. Gold that was picked for its truth, such as
corrections only or one class only, would mislead it. So those accounts of the gold compete with the
regression, which counts by its posterior probability.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from crowdbp.data.beliefs import TIE, Beliefs
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.shards import Shapes, Shard, Shards, Totals
from crowdbp.models.counts import commonest
from crowdbp.models.majority import votes
from crowdbp.models.representative import DOUBTS, unlike
from crowdbp.runtime.arrays import Floats, Ints, take_runs

DEVIATION = 0.4  # of every term of the regression, beforehand
PICKY = 3.0  # the same for the log odds by which a picker prefers a class, or a mistake
MOST_TASKS = 2000  # more gold would hardly sharpen so few terms, so it is sampled
MOST_WORKERS, MOST_CLASSES = 200, 10  # those seen most in the gold get a term of their own
FLOOR = 1e-4  # one gold label may be wrong, so none can count for more than this
# The prior chances that gold is picked by the answers, and by the truth. A picked sample usually
# has other confidences or labels than the job, but with the chance UNSEEN it does not.
BY_ANSWERS, BY_TRUTH, UNSEEN = 0.1, 0.15, 0.5
FEW = 2.0  # gold tasks in a group, which earn it half of the trust


@dataclass(frozen=True)
class Correction:
    """Its terms are the beliefs' sharpness, the vote, some classes, and some workers."""

    terms: Floats
    classes: Ints
    workers: Ints
    # For each group of tasks by confidence, the chance that the regression holds there.
    trust: Floats = field(default_factory=lambda: np.ones(len(DOUBTS) + 1))
    random: float = 1.0  # the chance that the gold is a random sample of the tasks

    covariance: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # of the terms
    every: int = 1  # of a shard's gold tasks, one in so many was in the regression

    def design(self, shard: Shard) -> Floats:
        """Options by terms."""
        units = np.eye(len(self.terms))
        return np.column_stack([replace(self, terms=unit).shift(shard) for unit in units])

    def shift(self, shard: Shard) -> Floats:
        """What it adds to each option's logit."""
        g, b = shard.graph, shard.beliefs
        sharpness, vote, *rest = self.terms
        by_class, by_worker = np.zeros(g.n_classes), np.zeros(g.n_workers, np.float32)
        by_class[self.classes], by_worker[self.workers] = np.split(rest, [len(self.classes)])
        vote = vote * votes(shard) / b.by_task(np.sqrt(g.answers_per_task() + 1e-9))
        shift: Floats = sharpness * b.logits(FLOOR) + vote + b.by_class(by_class)
        return shift + votes(shard, by_worker)


def correct(shard: Shard, correction: Correction) -> None:
    b, middles = shard.beliefs, np.log(np.r_[DOUBTS[0] / 2, DOUBTS] * np.r_[DOUBTS, 1]) / 2
    trust = np.interp(np.log(1 + 1e-6 - b.best()[1]), middles, correction.trust)
    shift, fitted = correction.shift(shard), answered_gold(shard)[:: correction.every]
    if len(fitted):
        shift[take_runs(b.start, fitted)[1]] -= _own_pull(shard.take(fitted), correction)
    shard.beliefs = b.softmax(b.logits() + b.by_task(trust) * shift)


def _own_pull(gold: Shard, correction: Correction) -> Floats:
    """How far each task's gold drew its own logits, by one Newton step that leaves it out.

    Without that pull, a gold task is a fair test of the labels of the others.
    """
    b, design = gold.beliefs, correction.design(gold)
    p = b.softmax(b.logits(FLOOR) + design @ correction.terms).p.astype(np.float64)
    surprise, reach, pull = gold.clamped() - p, design @ correction.covariance, np.empty(len(p))
    for own in map(slice, b.start[:-1], b.start[1:]):
        leverage = reach[own] @ design[own].T
        curvature = np.diag(p[own]) - np.outer(p[own], p[own])
        rest = np.eye(len(leverage)) - leverage @ curvature
        pull[own] = np.linalg.solve(rest, leverage @ surprise[own])
    return pull


def weigh_gold(shards: Shards, exact: float) -> Correction | None:
    """The gold tasks' beliefs must not hold their gold. `exact` is the trust that they begin with.

    Returns None where no task has both gold and answers.
    """
    n_gold = sum(shards.each(_count_gold))
    if not n_gold or shards.n_classes < 2:
        return None
    every = -(-n_gold // MOST_TASKS)
    gold = Shard.join(shards.each(_gold_tasks, every))
    g, b = gold.graph, gold.beliefs
    classes = commonest(np.bincount(np.r_[g.label, g.gold]), MOST_CLASSES)
    workers = commonest(np.bincount(g.worker), MOST_WORKERS)
    design = Correction(np.zeros(2 + len(classes) + len(workers)), classes, workers).design(gold)
    known = gold.clamped()
    leaders = np.column_stack([_leads(b, b.p / np.maximum(b.sizes, 1)), _leads(b, votes(gold))])
    terms, needed, covariance = _regress(b, known, design, design[:, :0])
    # A picker's preference explains the gold, with or without any need for the regression.
    pickers = [
        [
            _regress(b, known, own, preference)[1]
            for preference in (leaders, design[:, 2:][:, : len(classes)])
        ]
        for own in (design[:, :0], design)
    ]

    shapes: Shapes = {"doubts": (len(DOUBTS) + 1,), "labels": (shards.n_classes,)}
    job = shards.total(_describe, shapes)
    sample: Totals = {name: np.zeros(shape) for name, shape in shapes.items()}
    _describe(gold, sample)
    apart = np.array([unlike(sample[name], job[name]) for name in shapes])
    # Log weights. Rows: the beliefs hold, or need the regression. Columns: the gold was drawn at
    # random, by confidence, by label, for being mistakes, or for its class.
    seen = np.logaddexp(math.log(UNSEEN), math.log(1 - UNSEEN) + apart)
    drawn = np.log([1 - 2 * (BY_ANSWERS + BY_TRUTH), BY_ANSWERS, BY_ANSWERS, BY_TRUTH, BY_TRUTH])
    holds = 0.1 + 0.85 * exact
    weights = np.c_[np.outer([0, needed], np.ones(3)), pickers] + np.log([[holds], [1 - holds]])
    weights += drawn + np.r_[0, apart, seen]
    chances = np.exp(weights - np.logaddexp.reduce(weights.ravel()))
    # Gold on doubtful tasks is sound evidence about tasks like those, and none about the others.
    trust = chances[1, 0] + chances[1, 1] * sample["doubts"] / (sample["doubts"] + FEW)
    return Correction(terms, classes, workers, trust, float(chances[:, 0].sum()), covariance, every)


def _regress(
    b: Beliefs, known: Floats, own: Floats, preference: Floats
) -> tuple[Floats, float, Floats]:
    """By Laplace: the terms, the log of how much likelier they make the gold, their covariance."""
    deviations = np.repeat([DEVIATION, PICKY], [own.shape[1], preference.shape[1]])
    design, start = np.c_[own, preference] * deviations, b.logits(FLOOR)
    terms = np.zeros(len(deviations))

    def fit(terms: Floats) -> tuple[float, Floats]:
        p = b.softmax(start + design @ terms).p.astype(np.float64)
        return float(known @ np.log(p + 1e-30) - terms @ terms / 2), p

    best, p = fit(terms)
    without = best
    for _ in range(50):
        means = np.add.reduceat(design * p[:, None], b.start[:-1])
        curvature = design.T @ (design * p[:, None]) - means.T @ means
        curvature += np.eye(len(terms))
        step = np.linalg.solve(curvature, design.T @ (known - p) - terms)
        # Newton's method overshoots where beliefs are sure and wrong.
        while (tried := fit(terms + step))[0] < best and np.abs(step).max(initial=0) > 1e-4:
            step /= 2
        terms, (best, p) = terms + step, tried
        if np.abs(step).max(initial=0) < 1e-3:
            break
    gain = best - without - float(np.linalg.slogdet(curvature)[1]) / 2
    return terms * deviations, gain, np.linalg.inv(curvature) * np.outer(deviations, deviations)


def _leads(b: Beliefs, values: Floats) -> Floats:
    """1 for an option that leads its task alone, else 0."""
    top = values >= b.by_task(np.maximum.reduceat(values, b.start[:-1])) - TIE
    leads: Floats = top * b.by_task(np.add.reduceat(top * b.sizes, b.start[:-1]) == 1)
    return leads


def answered_gold(shard: Shard) -> Ints:
    return np.flatnonzero((shard.graph.gold != NO_GOLD) & (shard.graph.answers_per_task() > 0))


def _count_gold(shard: Shard) -> int:
    return len(answered_gold(shard))


def _gold_tasks(shard: Shard, every: int) -> Shard:
    return _as_answered(shard).take(answered_gold(shard)[::every])


def _as_answered(shard: Shard) -> Shard:
    return replace(shard, beliefs=shard.blind or shard.beliefs, blind=None)


def _describe(shard: Shard, totals: Totals) -> None:
    label, confidence, _ = _as_answered(shard).beliefs.best()
    answered = shard.graph.answers_per_task() > 0
    for name, groups in (("doubts", np.searchsorted(DOUBTS, 1 - confidence)), ("labels", label)):
        totals[name] += np.bincount(groups, answered, len(totals[name]))
