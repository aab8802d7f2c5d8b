"""Correcting beliefs by how they did on the gold tasks: equation (15) of docs/method.md.

Clamping lets gold rate the workers, but under a wrong model the other tasks swamp it. So a Bayesian
logistic regression, fitted to the gold alone, has the last word. It starts from each gold task's
belief as it would be without its gold.
"""

import math
from dataclasses import dataclass

import numpy as np

from crowdbp.data.beliefs import ALL_LISTED, REST
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.models.census import busiest
from crowdbp.models.logits import believe, logits_of
from crowdbp.models.majority import places
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import kernel

DEVIATION = 0.4  # of every correction, beforehand
MOST_WORKERS = 200  # those with most gold answers get a correction of their own
MOST_STEPS = 50
LONGEST_STEP = 0.5  # Newton's method overshoots where beliefs are sure and wrong


@dataclass(frozen=True)
class Correction:
    """Its terms: sharpness, the model against the vote, each class if few, and some workers."""

    terms: Floats
    term_of_worker: Ints  # -1 for a worker with none
    evidence: float  # log of how much likelier the gold is with a correction than without

    @classmethod
    def fit(cls, shards: Shards) -> "Correction | None":
        """None if there is no gold."""
        tested = shards.total(_count_gold, {"answers": (shards.n_workers,)})["answers"]
        if not tested.any():
            return None
        chosen = busiest(tested, MOST_WORKERS)
        first = 2 + _class_terms(shards.n_classes)
        term_of_worker = np.where(chosen, first + np.cumsum(chosen) - 1, -1)
        terms = np.zeros(first + chosen.sum())
        shapes = {"slope": terms.shape, "curvature": terms.shape * 2, "fit": (1,)}
        fits = []
        for _ in range(MOST_STEPS):
            sums = shards.total(_differentiate, shapes, terms, term_of_worker)
            fits.append(sums["fit"][0] - terms @ terms / DEVIATION**2 / 2)
            curvature = sums["curvature"] + np.eye(len(terms)) / DEVIATION**2
            step = np.linalg.solve(curvature, sums["slope"] - terms / DEVIATION**2)
            terms = terms + step / max(1, np.abs(step).max() / LONGEST_STEP)
            if np.abs(step).max() < 1e-4:
                break
        evidence = fits[-1] - fits[0] - np.linalg.slogdet(curvature * DEVIATION**2)[1] / 2
        return cls(terms, term_of_worker, float(evidence))


def correct(shard: Shard, correction: Correction) -> None:
    b, terms = shard.beliefs, correction.terms
    base, contrast = _features(shard)
    term = correction.term_of_worker[shard.graph.worker]
    logits = (1 + terms[0]) * base + terms[1] * contrast
    logits += np.bincount(places(shard), np.where(term < 0, 0, terms[term]), len(b.p))
    if _class_terms(b.n_classes):
        logits += terms[2 + b.option]
    believe(b, logits)


def _class_terms(n_classes: int) -> int:
    return n_classes if n_classes <= ALL_LISTED else 0


def _features(shard: Shard) -> tuple[Floats, Floats]:
    """The beliefs' logits, and how the pool's model differs from its vote."""
    if "vote" in shard.kept:
        model, vote = shard.kept["model"], shard.kept["vote"]
        return model + vote, model - vote
    return logits_of(shard.beliefs, 1e-6), np.zeros_like(shard.beliefs.p)


def _count_gold(shard: Shard, totals: Totals) -> None:
    g = shard.graph
    if g.gold.max() != NO_GOLD:
        tested = g.worker[np.repeat(g.gold != NO_GOLD, g.answers_per_task())]
        totals["answers"] += np.bincount(tested, minlength=g.n_workers)


def _differentiate(shard: Shard, totals: Totals, terms: Floats, term_of_worker: Ints) -> None:
    g, b = shard.graph, shard.beliefs
    _add_derivatives(
        g.start, g.worker, shard.slots, g.gold, g.n_classes, b.start, b.option, *_features(shard),
        terms, term_of_worker, _class_terms(g.n_classes), totals["slope"], totals["curvature"],
        totals["fit"], np.zeros((g.n_classes + 1, len(terms))), np.empty(g.n_classes + 1),
        np.empty(len(terms), np.int64),
    )  # fmt: skip


@kernel
def _add_derivatives(
    start: Ints, worker: Ints, slot: Ints, gold: Ints, k: int, first: Ints, option: Ints,
    base: Floats, contrast: Floats, terms: Floats, term_of_worker: Ints, class_terms: int,
    slope: Floats, curvature: Floats, fit: Floats, x: Floats, p: Floats, active: Ints,
) -> None:  # fmt: skip
    """Of the gold's log-likelihood. `x[j, t]` is what term t adds to option j, for one task."""
    for i in range(len(gold)):
        if gold[i] == NO_GOLD:
            continue
        width, used, known = first[i + 1] - first[i], 2 + class_terms, 0
        for t in range(used):
            active[t] = t
        for j in range(width):
            x[j, 0], x[j, 1] = base[first[i] + j], contrast[first[i] + j]
            known = j if option[first[i] + j] == gold[i] else known
            if class_terms:
                x[j, 2 + j] = 1
        for e in range(start[i], start[i + 1]):
            t = term_of_worker[worker[e]]
            if t >= 0:
                is_new = True
                for j in range(width):
                    is_new = is_new and x[j, t] == 0
                if is_new:
                    active[used] = t
                    used += 1
                x[slot[e], t] += 1

        top, total = -math.inf, 0.0
        for j in range(width):
            p[j] = x[j, 0]
            for a in range(used):
                p[j] += x[j, active[a]] * terms[active[a]]
            top = p[j] if p[j] > top else top
        fit[0] += p[known] - top
        for j in range(width):
            p[j] = math.exp(p[j] - top) * (k + 1 - width if option[first[i] + j] == REST else 1)
            total += p[j]
        fit[0] -= math.log(total)

        for a in range(used):
            mean = 0.0
            for j in range(width):
                mean += p[j] / total * x[j, active[a]]
            for j in range(width):
                x[j, active[a]] -= mean
            slope[active[a]] += x[known, active[a]]
        for j in range(width):
            for a in range(used):
                for other in range(used):
                    both = x[j, active[a]] * x[j, active[other]]
                    curvature[active[a], active[other]] += p[j] / total * both
            for a in range(used):
                x[j, active[a]] = 0
