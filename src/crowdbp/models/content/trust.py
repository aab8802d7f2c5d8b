"""How far a classifier is to be believed, judged by the answers alone."""

import math

import numpy as np

from crowdbp.runtime.arrays import Floats

EVIDENCE_NEEDED = 5.0  # in log likelihood, for content to count by half
# The excess at which predictions count by half. Where no task has two answers, the beliefs' doubt
# is a guess that may be several times too large, and the excess is as much too large.
EXCESS, UNCHECKED_EXCESS = 1.5, 4.0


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
