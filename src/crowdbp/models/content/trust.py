"""How far a classifier is to be believed, judged by the answers alone."""

import math
from dataclasses import dataclass

import numpy as np

from crowdbp.runtime.arrays import Floats

SETTLED = 1e-5  # a rise in log likelihood a task that is not worth another step
EVIDENCE_NEEDED = 5.0  # in log likelihood, for content to count by half
# The excess at which predictions count by half. Where no task has two answers, the beliefs' doubt
# is a guess that may be several times too large, and the excess is as much too large.
EXCESS, UNCHECKED_EXCESS = 1.5, 4.0


@dataclass(frozen=True)
class Calibration:
    """Turns opinions, by sources, classes and tasks, into a prior on each task's class."""

    weights: Floats  # never negative, so that no opinion counts against itself
    shares: Floats  # logits
    likelihood: float = 0.0  # of the answers, as a logarithm and up to a constant

    def logits(self, opinions: Floats) -> Floats:
        return np.tensordot(self.weights, opinions, 1)

    def improved(self, opinions: Floats, evidence: Floats, steps: int) -> "Calibration":
        """Raise the likelihood of the answers, whose log for each class is `evidence`.

        The shares take steps of EM, and the weights of Newton's method, with the outer product of
        the scores as the curvature.
        """
        factor = softmax(evidence)

        def fit(weights: Floats, shares: Floats) -> tuple[float, Floats, Floats]:
            prior = softmax(np.tensordot(weights, opinions, 1) + shares[:, None])[0]
            total = (joint := prior * factor[0]).sum(0) + 1e-300
            return float(np.log(total).sum() - weights @ weights / 2), prior, joint / total

        weights, shares = self.weights, self.shares
        best, prior, posterior = fit(weights, shares)
        for _ in range(steps):
            before, shares = best, shares + np.log((posterior.sum(1) + 1) / (prior.sum(1) + 1))
            best, prior, posterior = fit(weights, shares)
            scores = np.einsum("mkn,kn->mn", opinions, posterior - prior)
            rise, move = scores.sum(1) - weights, np.zeros(len(weights))
            free = (weights > 0) | (rise > 0)
            curvature = scores[free] @ scores[free].T + np.eye(int(free.sum()))
            move[free] = np.linalg.solve(curvature, rise[free])
            for length in (1, 0.3, 0.1):
                if (found := fit(tried := (weights + length * move).clip(0), shares))[0] >= best:
                    weights, (best, prior, posterior) = tried, found
                    break
            if best - before < SETTLED * len(prior.T):
                break
        return Calibration(weights, shares, best + float(factor[1].sum()))


def softmax(logits: Floats) -> tuple[Floats, Floats]:
    """Down each column, with the log of its normalising sum."""
    top = logits.max(0)
    p = np.exp(logits - top)
    total = p.sum(0)
    return p / total, top + np.log(total)


def usefulness(gain: float) -> float:
    """The chance that content which makes the answers this much likelier is more than noise."""
    return (1 + math.tanh((gain - EVIDENCE_NEEDED) / 2)) / 2 if gain > 1 else 0.0


def slope(predictions: Floats, beliefs: Floats) -> float:
    """By how much the predictions rise with the truth. The last axis is of tasks."""
    y, x = (a - a.mean(-1, keepdims=True) for a in (predictions, beliefs))
    if x.ndim > 1:  # what all the classes of a task have alike says nothing
        x = x - x.mean(0)
    return float((x * y).sum() / ((x * x).sum() + 1e-12))


def independence(
    rise: float, said: Floats, doubt: Floats, answers: list[Floats], checked: float
) -> float:
    """Near 1 unless predictions follow the answers more closely than the truth itself could.

    Predictions that never saw the answers depend on them only through the truth. If they `rise`
    with it by some slope, and its variance given the answers is `doubt`, then what they `said` must
    vary about its regression on the `answers` by at least slope^2 * doubt. The excess is that
    bound over how much it does vary. `checked` is the share of the tasks that have two answers.
    """
    design = np.column_stack([np.ones(len(said)), *answers])
    left = said - design @ np.linalg.lstsq(design, said, rcond=None)[0]
    excess = rise**2 * doubt.sum() / (left @ left + 1e-12)
    allowed = EXCESS * (UNCHECKED_EXCESS / EXCESS) ** (1 - checked)
    return float(1 / (1 + (excess / allowed) ** 4))
