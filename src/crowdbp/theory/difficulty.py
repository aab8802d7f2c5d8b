"""The paper's model with hard tasks added, which is what a plan needs to level off.

Besides its true class a task has a decoy class and a lure. Each worker perceives the decoy with the
lure's probability, and then reports what they perceive with their own accuracy. More answers settle
a task only if its lure is below one half. With every lure at 0 this is the paper's model.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import helper, kernel


@dataclass(frozen=True)
class Difficulty:
    """The shares of tasks that split workers, and that mislead them."""

    ambiguous: float = 0.0  # even flawless workers would divide between two classes
    misleading: float = 0.0  # the decoy and the true class have changed places
    treacherous: float = 0.0  # the same once more, among the ambiguous tasks alone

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
        lure, share = self.lures()
        return float(share[lure < 0.5].sum())


@dataclass(frozen=True)
class Resolved:
    """What tasks make of their workers' messages."""

    message: Floats  # by answer: the chance, by the other answers, that its class was perceived
    confidence: Floats  # by task: the largest probability of a class
    asked: Floats  # by task: the probability of the class that was asked about
    log_evidence: float  # the sum over tasks of the log of the normaliser


def resolve(
    start: Ints, label: Ints, odds: Floats, ask: Ints, classes: int, difficulty: Difficulty
) -> Resolved:
    """The task's half of belief propagation.

    `odds` says for each answer how much likelier it is when its class was perceived than when not.
    """
    message, confidence, asked = np.empty(len(label)), np.empty(len(ask)), np.empty(len(ask))
    lure, share = difficulty.lures()
    most = min(classes, int(np.diff(start).max()) + 2)
    log_evidence = _resolve(
        start, label, odds, ask, classes, most, lure, share, message, confidence, asked
    )
    return Resolved(message, confidence, asked, log_evidence)


@kernel
def _resolve(
    start: Ints, label: Ints, odds: Floats, ask: Ints, k: int, most: int, lure: Floats,
    share: Floats, message: Floats, confidence: Floats, asked: Floats,
) -> float:  # fmt: skip
    """A class perceived with probability w has the factor F(w) = prod (1 + (odds - 1) w) over its
    answers, so truth s with decoy t and lure w has the weight share(w) F_s(1 - w) F_t(w).
    """
    levels, last = len(lure), len(lure) - 1
    place = np.full(k, -1)
    copies, truth = np.empty(most), np.empty(most)
    own, others, mass = np.empty((most, levels)), np.empty((most, levels)), np.empty((most, levels))
    log_evidence = 0.0
    for i in range(len(ask)):
        named = 0
        for e in range(start[i], start[i + 1]):
            if place[label[e]] < 0:
                place[label[e]] = named
                named += 1
        # One unnamed class gets a place of its own, so that the likeliest place has no copies.
        width = min(named + 2, k)
        for c in range(width):
            copies[c] = 1 if c <= named else k - named - 1
            for j in range(levels):
                own[c, j], mass[c, j] = 0.0, 1.0
        for e in range(start[i], start[i + 1]):
            c = place[label[e]]
            for j in range(1, levels):
                mass[c, j] *= 1 + (odds[e] - 1) * lure[j]
                if not 1e-200 < mass[c, j] < 1e200:
                    own[c, j] += math.log(mass[c, j])
                    mass[c, j] = 1.0
        for j in range(levels):
            for c in range(named):
                own[c, j] += math.log(mass[c, j])
            _log_sum_of_others(own, copies, width, j, others)

        top = -1e300
        for c in range(width):
            for j in range(levels):
                used = share[j] + share[last - j] > 0
                mass[c, j] = own[c, j] + others[c, last - j] if used else -1e300
                top = max(top, mass[c, j])
        total = best = 0.0
        for c in range(width):
            truth[c] = 0.0
            for j in range(levels):
                mass[c, j] = math.exp(mass[c, j] - top)
                truth[c] += share[last - j] * mass[c, j]
            total += copies[c] * truth[c]
            best = max(best, truth[c])
        confidence[i] = best / total
        asked[i] = truth[place[ask[i]] if place[ask[i]] >= 0 else named] / total
        log_evidence += top + math.log(total / (k * (k - 1)))

        for e in range(start[i], start[i + 1]):
            seen = 0.0
            for j in range(1, levels):
                either = (share[j] + share[last - j]) * mass[place[label[e]], j]
                seen += either * lure[j] * odds[e] / (1 + (odds[e] - 1) * lure[j])
            message[e] = seen / (seen + max(total - seen, 0.0) * odds[e])
        for e in range(start[i], start[i + 1]):
            place[label[e]] = -1
    return log_evidence


@helper
def _log_sum_of_others(own: Floats, copies: Floats, width: int, j: int, others: Floats) -> None:
    """Leaves the largest term out of the sum, since subtracting it would lose the rest."""
    best, second = 0, -1e300
    for c in range(1, width):
        second = max(second, min(own[c, j], own[best, j]))
        if own[c, j] > own[best, j]:
            best = c
    rest = 0.0
    for c in range(width):
        if c != best:
            others[c, j] = math.exp(own[c, j] - second)
            rest += copies[c] * others[c, j]
    for c in range(width):
        if c != best:
            beside = (rest - others[c, j]) * math.exp(second - own[best, j])
            others[c, j] = own[best, j] + math.log(1 + beside)
    others[best, j] = second + math.log(rest)
