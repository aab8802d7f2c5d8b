"""The paper's model with hard tasks added, which is what a plan needs to level off.

Besides its true class a task has a decoy class and a lure. Each worker perceives the decoy with the
lure's probability, and then reports what they perceive with their own accuracy. More answers settle
a task only if its lure is below one half. With every lure at 0 this is the paper's model.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import helper, kernel

NEVER = -1e300  # the log of a weight of zero


@dataclass(frozen=True)
class Difficulty:
    """The shares of tasks that split workers, and that mislead them."""

    ambiguous: float = 0.0  # even flawless workers would divide between two classes
    misleading: float = 0.0  # the decoy and the true class have changed places
    treacherous: float = 0.0  # the same once more, among the ambiguous tasks alone

    @cached_property
    def lures(self) -> tuple[Floats, Floats]:
        """Evenly spaced lures from 0 to 1, and the share of tasks with each."""
        lure = np.linspace(0, 1, 6 if self.ambiguous else 2)
        share = np.zeros(len(lure))
        share[0] = 1 - self.ambiguous
        falling = 0.5 ** np.arange(len(lure) - 2)  # each stronger lure is half as common
        share[1:-1] = self.ambiguous * falling / falling.sum()
        share[1:-1] += self.treacherous * (share[-2:0:-1] - share[1:-1])
        return lure, (1 - self.misleading) * share + self.misleading * share[::-1]

    def with_ceiling(self, ceiling: float) -> "Difficulty":
        """With the share of misleading tasks that comes closest to this ceiling."""
        highest = replace(self, misleading=0.0).ceiling
        return replace(self, misleading=max((highest - ceiling) / (2 * highest - 1), 0.0))

    @property
    def ceiling(self) -> float:
        """The accuracy that endless answers would reach."""
        lure, share = self.lures
        return float(share[lure < 0.5].sum())


@dataclass(frozen=True)
class Resolved:
    """What tasks make of their workers' messages."""

    message: Floats  # by answer: the chance, by the other answers, that its class was perceived
    confidence: Floats  # by task: the largest probability of a class
    asked: Floats  # by task: the probability of the class that was asked about
    log_evidence: float  # the sum over tasks of the log of the normaliser


class _Answers(NamedTuple):
    start: Ints
    label: Ints
    odds: Floats


class _Task(NamedTuple):
    """Room for one task. The tables have a row for each place, and a column for each lure."""

    place: Ints  # by class: its row, or -1 if no answer names it
    copies: Floats  # by place: the classes that it stands for
    own: Floats  # log F_c(w)
    others: Floats  # the log of the sum of F_t(w) over the other classes
    mass: Floats  # F_c(w) times the others' sum at 1 - w, over the largest such product


def resolve(
    start: Ints, label: Ints, odds: Floats, ask: Ints, classes: int, difficulty: Difficulty
) -> Resolved:
    """The task's half of belief propagation.

    `odds` says for each answer how much likelier it is when its class was perceived than when not.
    """
    message, confidence, asked = np.empty(len(label)), np.empty(len(ask)), np.empty(len(ask))
    lure, share = difficulty.lures
    most = min(classes, int(np.diff(start).max()) + 2)
    room = _Task(np.full(classes, -1), np.empty(most), *np.empty((3, most, len(lure))))
    answers = _Answers(start, label, odds)
    log_evidence = _resolve(answers, ask, lure, share, room, message, confidence, asked)
    return Resolved(message, confidence, asked, log_evidence)


@kernel
def _resolve(
    answers: _Answers, ask: Ints, lure: Floats, share: Floats, task: _Task, message: Floats,
    confidence: Floats, asked: Floats,
) -> float:  # fmt: skip
    """P(truth s, decoy t, lure w) is in proportion to share(w) F_s(1 - w) F_t(w)."""
    start, label, odds = answers
    place, copies, mass = task.place, task.copies, task.mass
    k, last, log_evidence = len(place), len(lure) - 1, 0.0
    for i in range(len(ask)):
        named, width = _factors(answers, i, lure, task)
        top = _masses(width, share, task)
        total = best = 0.0
        for c in range(width):
            truth = 0.0
            for j in range(last + 1):
                truth += share[last - j] * mass[c, j]
            total += copies[c] * truth
            best = truth if truth > best else best
            if c == (place[ask[i]] if place[ask[i]] >= 0 else named):
                asked[i] = truth
        confidence[i], asked[i] = best / total, asked[i] / total
        log_evidence += top + math.log(total / (k * (k - 1)))
        for e in range(start[i], start[i + 1]):
            seen = 0.0
            for j in range(1, last + 1):
                either = (share[j] + share[last - j]) * mass[place[label[e]], j]
                seen += either * lure[j] * odds[e] / (1 + (odds[e] - 1) * lure[j])
            message[e] = seen / (seen + max(total - seen, 0.0) * odds[e])
        for e in range(start[i], start[i + 1]):
            place[label[e]] = -1
    return log_evidence


@helper
def _factors(answers: _Answers, i: int, lure: Floats, task: _Task) -> tuple[int, int]:
    """F_c(w) = prod (1 + (odds - 1) w), over the answers that name c.

    Returns how many classes are named, and how many places are used.
    """
    start, label, odds = answers
    place, copies, own, _, product = task
    named = 0
    for e in range(start[i], start[i + 1]):
        if place[label[e]] < 0:
            place[label[e]] = named
            named += 1
    # One unnamed class gets a place of its own, so that the likeliest place has no copies.
    width = min(named + 2, len(place))
    for c in range(width):
        copies[c] = 1 if c <= named else len(place) - named - 1
        for j in range(len(lure)):
            own[c, j], product[c, j] = 0.0, 1.0
    for e in range(start[i], start[i + 1]):
        c = place[label[e]]
        for j in range(1, len(lure)):
            product[c, j] *= 1 + (odds[e] - 1) * lure[j]
            if not 1e-200 < product[c, j] < 1e200:
                own[c, j] += math.log(product[c, j])
                product[c, j] = 1.0
    for c in range(named):
        for j in range(1, len(lure)):
            own[c, j] += math.log(product[c, j])
    return named, width


@helper
def _masses(width: int, share: Floats, task: _Task) -> float:
    """mass_c(w) = F_c(w) sum_{t != c} F_t(1 - w) / exp(top). Returns top."""
    _, copies, own, others, mass = task
    last, top = len(share) - 1, NEVER
    for j in range(last + 1):
        _log_sum_of_others(own, copies, width, last - j, others)
        for c in range(width):
            used = share[j] + share[last - j] > 0
            mass[c, j] = own[c, j] + others[c, last - j] if used else NEVER
            top = max(top, mass[c, j])
    for c in range(width):
        for j in range(last + 1):
            mass[c, j] = math.exp(mass[c, j] - top)
    return top


@helper
def _log_sum_of_others(own: Floats, copies: Floats, width: int, j: int, others: Floats) -> None:
    """Leaves the largest term out of the sum, since subtracting it would lose the rest."""
    best, second = 0, NEVER
    for c in range(1, width):
        second = max(second, min(own[c, j], own[best, j]))
        if own[c, j] > own[best, j]:
            best = c
    rest, ratio = 0.0, math.exp(second - own[best, j])
    for c in range(width):
        if c != best:
            others[c, j] = math.exp(own[c, j] - second)
            rest += copies[c] * others[c, j]
    for c in range(width):
        if c != best:
            others[c, j] = own[best, j] + math.log(1 + (rest - others[c, j]) * ratio)
    others[best, j] = second + math.log(rest)
