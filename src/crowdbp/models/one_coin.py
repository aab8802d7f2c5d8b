"""The paper's belief propagation: each worker is right with one probability, drawn from a prior.

Ok, Oh, Shin and Yi, "Optimality of Belief Propagation for Crowdsourced Classification", ICML 2016.
The equations are those of docs/method.md.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crowdbp.data.beliefs import REST
from crowdbp.data.prior import Prior
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shapes, Shard, Sharded, Shards, Tasks, Totals
from crowdbp.engine.sweeps import TOLERANCE, Run, run
from crowdbp.models.skills import Skills, first_guess, infer_skills, padded_atoms
from crowdbp.models.task_steps import AHEAD, clamped, class_shares, exponentiate, settle
from crowdbp.models.weighted import is_mirrored, log_odds
from crowdbp.runtime.arrays import EMPTY, Floats, Ints
from crowdbp.runtime.jit import index, kernel
from crowdbp.runtime.simd import WIDTH, add_to, lane_sum, load, log, prefetch, zeros

LEARNING_TOLERANCE = 1e-3  # a learned prior is less sure than this, so further sweeps add nothing
MIRROR_ANSWERS = 20  # how firmly each worker is first held to the opposite of their accuracy
SPARE = np.float32(0.1)  # of an answer, left over when a worker's only miss is taken out
FOLD = 16  # a product of this many odds still fits a float64


class Powers(NamedTuple):
    """What each worker's messages are raised to. Both are empty in the paper's model."""

    attention: Floats = EMPTY  # below 1 for a worker who ignores the task
    discount: Floats = EMPTY  # below 1 for a duplicate, whose whole group is left out with them


class Shared(NamedTuple):
    skills: Skills
    shares: Floats  # of the classes


class Messages(NamedTuple):
    right: Floats  # x, each answer's chance of being right, judged by its task's other answers
    local: Floats  # for each option, a factor on its class's share; empty if shares are even


class Atoms(NamedTuple):
    """In rows of lanes: at each atom, the chance of the right answer and of any one wrong one."""

    right: Floats
    wrong: Floats


@dataclass(frozen=True)
class OneCoin:
    n_classes: int
    guess: Prior | None  # where the learning of a prior starts, if it is learned
    powers: Powers
    name = "one-coin"

    def begin(self, shard: Shard, local: Floats = EMPTY) -> Messages:
        return Messages(np.full(shard.graph.n_answers, 1 / self.n_classes, np.float32), local)

    def shapes(self, shared: Shared) -> Shapes:
        return {"evidence": shared.skills.posterior.shape, "classes": (self.n_classes + 1,)}

    def sweep(self, shard: Shard, messages: Messages, shared: Shared, totals: Totals) -> float:
        worker, b, skills, x = shard.graph.worker, shard.beliefs, shared.skills, messages.right
        atoms = Atoms(*(p.astype(np.float32).reshape(-1, WIDTH) for p in self.rates(skills.prior)))
        posterior, evidence = (t.reshape(-1, WIDTH) for t in (skills.posterior, totals["evidence"]))
        prior = messages.local * b.by_class(shared.shares) if len(messages.local) else EMPTY
        _to_tasks(worker, atoms, posterior, skills.curves, b.n_classes, x)
        classes = totals["classes"]
        change = _believe(shard.tasks, prior, self.powers, x, b.p, classes, np.empty_like(classes))
        _to_workers(worker, atoms, x, evidence)
        return change

    def update(self, shared: Shared, totals: Totals) -> Shared:
        skills = infer_skills(shared.skills.prior, totals["evidence"], self.guess)
        return Shared(skills, class_shares(totals["classes"]))

    def rates(self, prior: Prior) -> tuple[Floats, Floats]:
        atoms = padded_atoms(prior)
        return atoms, (1 - atoms) / max(self.n_classes - 1, 1)

    def start(self, prior: Prior, evidence: Floats) -> Shared:
        return Shared(infer_skills(prior, evidence), np.full(self.n_classes, 1 / self.n_classes))


def fit_one_coin(shards: Shards, prior: Prior | None = None) -> Posterior:
    """Gold is clamped in the messages, but its tasks' beliefs are what the answers alone say."""
    tolerance = TOLERANCE if prior else LEARNING_TOLERANCE
    done = propagate(shards, prior, Powers(), tolerance=tolerance)
    sweeps, k = done.sweeps, shards.n_classes
    model = OneCoin(k, None if prior else first_guess(k), Powers())
    right, wrong = model.rates(prior := prior or first_guess(k))
    accuracy = np.einsum("uq,q->u", done.shared.skills.posterior, right)
    if is_mirrored(shards, log_odds(accuracy, k)):
        opposite = MIRROR_ANSWERS * (np.outer(accuracy, np.log(wrong / right)) + np.log(right))
        done = run(model, shards, model.start(prior, opposite), tolerance=tolerance)
        sweeps += done.sweeps
    return Posterior(shards, model.name, sweeps, done.converged, done.shared.skills.prior)


def propagate(
    shards: Shards, prior: Prior | None, powers: Powers, *local: Sharded[Floats], **limits: Any
) -> Run[Shared, Messages]:
    """Sweep from even messages. The classes' shares are learned only if `local` is given."""
    guess = first_guess(shards.n_classes)
    model = OneCoin(shards.n_classes, None if prior else guess, powers)
    nothing = np.zeros((shards.n_workers, len(padded_atoms(prior or guess))))
    return run(model, shards, model.start(prior or guess, nothing), *local, **limits)


@kernel
def _to_tasks(
    worker: Ints, atoms: Atoms, posterior: Floats, curves: Floats, k: int, x: Floats
) -> None:
    """Equation (3): divide an answer's own factor out of its worker's posterior. x becomes odds."""
    right, wrong = atoms
    rows, others = len(right), np.float32(k - 1 if k > 1 else 1)
    for e in range(len(x)):
        if e + AHEAD < len(x):
            prefetch(posterior, worker[e + AHEAD] * rows)
        agree, differ = x[e], np.float32(1) - x[e]
        yes = no = zeros()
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
        x[e] = ratio


@kernel
def _believe(
    tasks: Tasks, prior: Floats, powers: Powers, x: Floats, p: Floats, classes: Floats,
    belief: Floats,
) -> float:  # fmt: skip
    """Equations (4) and (5): multiply a task's odds, then divide out each answer's own."""
    start, worker, _, slot, gold, first, option = tasks
    attention, discount = powers
    change = 0.0
    for i in range(len(gold)):
        answers = range(index(start[i]), index(start[i + 1]))
        base, width = index(first[i]), index(first[i + 1] - first[i])
        for j in range(width):
            belief[j] = prior[base + j] if len(prior) else 1.0
        if option[first[i + 1] - 1] == REST:
            belief[first[i + 1] - first[i] - 1] *= len(classes) - width
        long = len(answers) > FOLD
        for j in range(width if long else index(0)):
            belief[j] = math.log(belief[j])
        for e in answers:
            if len(attention) and attention[index(worker[e])] < 1:
                x[e] **= attention[index(worker[e])]
            odds = x[e]
            if len(discount) and discount[index(worker[e])] < 1:
                odds **= discount[index(worker[e])]
            if long:
                belief[index(slot[e])] += math.log(odds)
            else:
                belief[index(slot[e])] *= odds
        if long:
            exponentiate(belief, width)
        change += settle(belief, width, p, base)
        for j in range(width):
            belief[j] = clamped(belief[j], option[base + j], gold[i])
            classes[option[base + j]] += belief[j]
        for e in answers:
            own = belief[index(slot[e])]
            x[e] = own / (own + (1 - own) * x[e])
    return change


@kernel
def _to_workers(worker: Ints, atoms: Atoms, x: Floats, evidence: Floats) -> None:
    """Equation (2): add each answer's factor to its worker's log-likelihood."""
    right, wrong = atoms
    rows = len(right)
    for e in range(len(x)):
        agree, differ = x[e], np.float32(1) - x[e]
        for row in range(rows):
            if e + AHEAD < len(x):
                prefetch(evidence, worker[e + AHEAD] * rows + row)
            factor = load(right, row) * agree + load(wrong, row) * differ
            add_to(evidence, worker[e] * rows + row, log(factor))
