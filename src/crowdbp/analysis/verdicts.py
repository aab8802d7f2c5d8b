"""Verdicts on workers. Pay may hang on them, so none is given while the evidence leaves room."""

from dataclasses import dataclass

import numpy as np

from crowdbp.analysis.record import MET, NOBODY, RIGHT, SAID, Record
from crowdbp.runtime.arrays import Flags, Floats, Ints

MEANINGS = {
    "too few answers": "Too few of their answers can be checked to tell.",
    "reliable": "Mostly right, and clearly better than guessing.",
    "weak": "Better than guessing, but often wrong.",
    "uninformative": "Their answers tell little or no more than guesses would.",
    "adversarial": "Wrong more often than guessing would be. They may have the classes mixed up.",
    "biased": "They give one answer far too often.",
    "echoing": "They share another worker's answers, mistakes included. Either may be the source.",
    "one-class rule": "It gives one answer or none. Only gold can show how good it is.",
    "unclear": "Many answers, but the other workers cannot settle how good they are. Gold would.",
}
VERDICTS = tuple(MEANINGS)

FEWEST_CHECKED = 8
PLENTY = 100  # checked answers, past which their number is not what stands in the way of a verdict
SURE = 0.975  # a bad verdict must hold even at this quantile of the worker's accuracy
# Skill runs from 0, for guessing, to 1. The bands overlap, so enough answers bring a verdict.
SOME_SKILL, FAIR_SKILL, GOOD_SKILL = 0.05, 0.2, 0.3
FAIR_ACCURACY, GOOD_ACCURACY = 0.5, 0.55  # with many classes, skill alone is too low a bar
LEAN, STRONG_LEAN = 0.2, 0.6
EXCESS = 0.1  # the share of all their answers by which a leaning worker overuses a class
LEAN_ERRORS = 2.5  # standard errors


@dataclass(frozen=True)
class Accuracy:
    """Each worker's posterior mean, and its quantiles at 5%, 95% and SURE."""

    mean: Floats
    low: Floats
    high: Floats
    at_best: Floats


def give_verdicts(
    record: Record, accuracy: Accuracy, checked: Floats, echoing: Flags, rules: Flags
) -> tuple[Ints, Ints]:
    """Each worker's place in VERDICTS, and the class that a biased one favours."""
    k = len(record.shares)
    verdict, favours = np.zeros(len(rules), np.int8), np.full(len(rules), NOBODY, np.int16)
    if k == 1:
        return verdict, favours
    least, most = _skill(record, accuracy)
    favours[record.tabled] = _favoured(record)
    # One answer throughout is a bias only if it is no better than chance on the tasks it picks.
    favours[rules | record.one_class & (least > SOME_SKILL)] = NOBODY
    # A rule may well beat a rare class's share while it is mostly wrong, and is useful if it does.
    poor = (most < GOOD_SKILL) | (accuracy.at_best < GOOD_ACCURACY) & ~rules
    findings = {  # a later one overrides an earlier one
        "unclear": (checked >= PLENTY) & ~rules,
        "reliable": (least > FAIR_SKILL) & (accuracy.low > FAIR_ACCURACY),
        "uninformative": most < GOOD_SKILL,
        "weak": poor & (least > SOME_SKILL),
        "adversarial": (accuracy.at_best < 0.9 / k) & (most < 0),
        "biased": favours != NOBODY,
        "echoing": echoing & (favours == NOBODY),
    }
    enough = checked >= FEWEST_CHECKED
    verdict[rules & record.one_class] = VERDICTS.index("one-class rule")
    for name, holds in findings.items():
        verdict[holds & enough] = VERDICTS.index(name)
    return verdict, np.where(enough, favours, np.int16(NOBODY))


def _skill(record: Record, accuracy: Accuracy) -> tuple[Floats, Floats]:
    """Bounds on the share of tasks on which each worker knows the class and does not guess.

    A guess may be an even one, or follow the worker's own habits, which scores well where one class
    is common. The bounds take in both readings.
    """
    even, shares = 1 / len(record.shares), record.shares
    least, most = (accuracy.low - even) / (1 - even), (accuracy.at_best - even) / (1 - even)
    u, variety = record.tabled, 1 - shares @ shares
    by_habit = record.tables[:, :, SAID] @ shares / np.maximum(record.checked[u], 1)
    skill = (accuracy.mean[u] - by_habit) / variety
    stretch = 1 / np.sqrt(variety * (1 - even))
    least[record.one_class] = 1  # an even guess is not what they do
    least[u] = np.minimum(least[u], skill - stretch * (accuracy.mean - accuracy.low)[u])
    most[u] = np.maximum(most[u], skill + stretch * (accuracy.at_best - accuracy.mean)[u])
    return least, most


def _favoured(record: Record) -> Ints:
    """The class that each worker with a table surely leans to, or NOBODY.

    The lean is how much likelier they are to name the class wrongly than to miss it for any one
    other class. It is zero for a worker who errs evenly, however poor they are.
    """
    k, checked = len(record.shares), np.maximum(record.checked[record.tabled, None], 1)
    said, right, met = (record.tables[:, :, column] for column in (SAID, RIGHT, MET))
    pull = np.clip((said - right + 1) / (checked - met + 2), 1e-9, 1 - 1e-9)
    miss = np.clip((met - right + 1) / (met + 2), 1e-9, 1 - 1e-9)
    miss_variance = miss * (1 - miss) / (met + 2) / (k - 1) ** 2
    error = np.sqrt(pull * (1 - pull) / (checked - met + 2) + miss_variance)
    lean = pull - miss / (k - 1) - LEAN_ERRORS * error
    leans = (lean > STRONG_LEAN) | (lean > LEAN) & (said - met > EXCESS * checked)
    return np.where(leans.any(1), (lean * leans).argmax(1), NOBODY)
