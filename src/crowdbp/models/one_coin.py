"""The paper's belief propagation: each worker is right with one probability, drawn from a prior.

Ok, Oh, Shin and Yi, "Optimality of Belief Propagation for Crowdsourced Classification", ICML 2016.
The equations are those of docs/method.md.
"""

import math
from dataclasses import dataclass

import numpy as np

from crowdbp.data.beliefs import REST
from crowdbp.data.graph import NO_GOLD
from crowdbp.data.prior import Prior
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shapes, Shard, Shards, Totals
from crowdbp.engine.sweeps import TOLERANCE, run
from crowdbp.models.majority import clamp_gold
from crowdbp.models.skills import Skills, first_guess, infer_skills, padded_atoms
from crowdbp.models.weighted import is_mirrored, log_odds
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel
from crowdbp.runtime.simd import WIDTH, add_to, filled, lane_sum, load, log, prefetch

LEARNING_TOLERANCE = 1e-3  # a learned prior is less sure than this, so further sweeps add nothing
MIRROR_ANSWERS = 20  # how firmly each worker is first held to the opposite of their accuracy
SPARE = np.float32(0.1)  # of an answer, left over when a worker's only miss is taken out
FOLD = 16  # a product of this many odds still fits a float64
AHEAD = 16  # answers between asking for a worker's row and using it


@dataclass(frozen=True)
class OneCoin:
    """An answer's message is x, the probability that it is right, judged by the task's others."""

    n_classes: int
    guess: Prior | None  # where the learning of a prior starts, if it is learned
    name = "one-coin"

    def begin(self, shard: Shard) -> Floats:
        return np.full(shard.graph.n_answers, 1 / self.n_classes, np.float32)

    def shapes(self, shared: Skills) -> Shapes:
        return {"evidence": shared.posterior.shape, "score": (1,)}

    def sweep(self, shard: Shard, messages: Floats, shared: Skills, totals: Totals) -> float:
        g, b = shard.graph, shard.beliefs
        right, wrong = (p.astype(np.float32).reshape(-1, WIDTH) for p in self.rates(shared.prior))
        posterior, evidence = (t.reshape(-1, WIDTH) for t in (shared.posterior, totals["evidence"]))
        odds = np.empty_like(messages)
        _to_tasks(g.worker, messages, right, wrong, posterior, shared.curves, g.n_classes, odds)
        change = _believe(
            g.start, shard.slots, g.gold, g.n_classes, b.start, b.option, b.p, odds, messages,
            totals["score"], np.ones(g.n_classes + 1), np.zeros(g.n_classes + 1),
        )  # fmt: skip
        _to_workers(g.worker, messages, right, wrong, evidence)
        return change

    def update(self, shared: Skills, totals: Totals) -> Skills:
        return infer_skills(shared.prior, totals["evidence"], self.guess)

    def rates(self, prior: Prior) -> tuple[Floats, Floats]:
        """At each atom, the probability of the right answer and of any one wrong answer."""
        atoms = padded_atoms(prior)
        return atoms, (1 - atoms) / max(self.n_classes - 1, 1)


def fit_one_coin(shards: Shards, prior: Prior | None = None) -> Posterior:
    fit = run_one_coin(shards, prior)
    shards.each(clamp_gold)
    return fit


def run_one_coin(shards: Shards, prior: Prior | None) -> Posterior:
    """Gold is clamped in the messages, but its tasks' beliefs are what the answers alone say."""
    model = OneCoin(shards.n_classes, None if prior else first_guess(shards.n_classes))
    tolerance = TOLERANCE if prior else LEARNING_TOLERANCE
    prior = prior or first_guess(shards.n_classes)
    right, wrong = model.rates(prior)
    start = infer_skills(prior, np.zeros((shards.n_workers, len(right))))
    done = run(model, shards, start, tolerance=tolerance)
    sweeps = done.sweeps
    accuracy = np.einsum("uq,q->u", done.shared.posterior, right)
    if is_mirrored(shards, log_odds(accuracy, model.n_classes)):
        opposite = MIRROR_ANSWERS * (np.outer(accuracy, np.log(wrong / right)) + np.log(right))
        done = run(model, shards, infer_skills(prior, opposite), tolerance=tolerance)
        sweeps += done.sweeps
    score = float(done.totals["score"][0])
    return Posterior(shards, model.name, sweeps, done.converged, done.shared.prior, score=score)


@kernel
def _to_tasks(
    worker: Ints, x: Floats, right: Floats, wrong: Floats, posterior: Floats, curves: Floats,
    k: int, odds: Floats,
) -> None:  # fmt: skip
    """Equation (3): divide an answer's own factor out of its worker's posterior."""
    rows, others = len(right), np.float32(k - 1 if k > 1 else 1)
    for e in range(len(x)):
        if e + AHEAD < len(x):
            prefetch(posterior, worker[e + AHEAD] * rows)
        agree, differ = x[e], np.float32(1) - x[e]
        yes = no = filled(right, 0)
        for row in range(rows):
            a, b = load(right, row), load(wrong, row)
            weight = load(posterior, worker[e] * rows + row) / (a * agree + b * differ)
            yes, no = yes + weight * a, no + weight * b
        ratio = lane_sum(yes) / lane_sum(no)
        if len(curves) and curves[index(worker[e]), 0]:
            u = index(worker[e])
            trust, hits, misses = curves[u, 0], curves[u, 1], curves[u, 2]
            own = agree * hits * others / (agree * hits * others + differ * misses)
            by_curve = others * (hits - own + SPARE) / (misses - (np.float32(1) - own) + SPARE)
            ratio += trust * (by_curve - ratio)
        odds[e] = ratio


@kernel
def _believe(
    start: Ints, slot: Ints, gold: Ints, k: int, first: Ints, option: Ints, p: Floats,
    odds: Floats, x: Floats, score: Floats, belief: Floats, logs: Floats,
) -> float:  # fmt: skip
    """Equations (4) and (5): multiply a task's odds, then divide out each answer's own."""
    change, predicted = 0.0, 1.0
    for i in range(len(gold)):
        answers = range(index(start[i]), index(start[i + 1]))
        base, width = index(first[i]), index(first[i + 1] - first[i])
        if start[i + 1] - start[i] <= FOLD:
            for e in answers:
                belief[index(slot[e])] *= odds[e]
        else:
            for e in answers:
                logs[slot[e]] += math.log(odds[e])
            top = logs[0]
            for j in range(width):
                top = logs[j] if logs[j] > top else top
            for j in range(width):
                belief[j], logs[j] = math.exp(logs[j] - top), 0.0
        if option[first[i + 1] - 1] == REST:
            belief[first[i + 1] - first[i] - 1] *= k + 1 - width

        total = 0.0
        for j in range(width):
            total += belief[j]
        scale = 1 / total
        for j in range(width):
            mine = belief[j] * scale
            change += (mine - p[base + j]) ** 2
            p[base + j] = mine
            belief[j] = mine if gold[i] == NO_GOLD else 1.0 * (option[base + j] == gold[i])

        for e in answers:
            own = belief[index(slot[e])]
            # The odds over this are the answer's probability, given all other answers.
            surprise = (own + (1 - own) * odds[e]) * (odds[e] + k - 1)
            share = 1 / surprise
            x[e] = own * share * (odds[e] + k - 1)
            predicted *= odds[e] * share
            if predicted < 1e-200:
                score[0] += math.log(predicted)
                predicted = 1.0
        for j in range(width):
            belief[j] = 1.0
    score[0] += math.log(predicted)
    return change


@kernel
def _to_workers(worker: Ints, x: Floats, right: Floats, wrong: Floats, evidence: Floats) -> None:
    """Equation (2): add each answer's factor to its worker's log-likelihood."""
    rows = len(right)
    for e in range(len(x)):
        agree, differ = x[e], np.float32(1) - x[e]
        for row in range(rows):
            if e + AHEAD < len(x):
                prefetch(evidence, worker[e + AHEAD] * rows + row)
            factor = load(right, row) * agree + load(wrong, row) * differ
            add_to(evidence, worker[e] * rows + row, log(factor))
