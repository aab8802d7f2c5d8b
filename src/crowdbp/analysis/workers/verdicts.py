"""Verdicts on workers. Pay may hang on them, so none is given while the evidence leaves room."""

import numpy as np

from crowdbp.analysis.workers.record import NOBODY, Record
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
LIKELY, SURE = 1.645, 1.96  # deviations, by which a good and a bad verdict must hold
# Skill runs from 0, for guessing, to 1. The bands overlap, so enough answers bring a verdict.
SOME_SKILL, FAIR_SKILL, GOOD_SKILL = 0.05, 0.2, 0.3
FAIR_ACCURACY, GOOD_ACCURACY = 0.5, 0.55  # with many classes, skill alone is too low a bar
LEAN, STRONG_LEAN = 0.2, 0.6
EXCESS = 0.1  # the share of all their answers by which a leaning worker overuses a class
CLEAR, LEAST_CLARITY = 0.7, 0.25  # beliefs that resolve less than CLEAR understate skill in step
LEAN_ERRORS = 2.5  # standard errors


def give_verdicts(record: Record, echoing: Flags) -> tuple[Ints, Ints]:
    """Each worker's place in VERDICTS, and the class that a biased one favours."""
    k, rules = len(record.counts.shares), record.crowd.rules
    verdict = np.zeros(len(rules), np.int8)
    if k == 1:
        return verdict, np.full(len(rules), NOBODY)
    # Rules overlap wherever their patterns do, whatever the class, so only gold can judge them.
    checked = np.where(rules, record.on_gold, record.checked)
    least, most = skill_bounds(record)
    low, at_best = record.accuracy_at(-LIKELY), record.accuracy_at(SURE)
    # One answer throughout is a bias only if it is no better than chance on the tasks it picks.
    one_class = (record.counts.said > 0.5).sum(1) == 1
    favours = np.where(rules | one_class & (least > SOME_SKILL), NOBODY, _favoured(record))
    # A rule may well beat a rare class's share while it is mostly wrong, and is useful if it does.
    poor = (most < GOOD_SKILL) | (at_best < GOOD_ACCURACY) & ~rules
    findings = {  # a later one overrides an earlier one
        "unclear": (checked >= PLENTY) & ~rules,
        "reliable": (least > FAIR_SKILL) & (low > FAIR_ACCURACY),
        "uninformative": most < GOOD_SKILL,
        "weak": poor & (least > SOME_SKILL),
        "biased": favours != NOBODY,
        "adversarial": (at_best < 0.9 / k) & (most < 0),
        "echoing": echoing & (favours == NOBODY),
    }
    enough = checked >= FEWEST_CHECKED
    verdict[rules] = VERDICTS.index("one-class rule")
    for name, holds in findings.items():
        verdict[holds & enough] = VERDICTS.index(name)
    return verdict, np.where(verdict == VERDICTS.index("biased"), favours, NOBODY)


def skill_bounds(record: Record) -> tuple[Floats, Floats]:
    """Bounds on the share of tasks on which each worker knows the class and does not guess.

    Skill is the accuracy beyond what the worker's own habits would score, so that always naming a
    common class earns none. It is taken against the classes of their own tasks, which is Youden's
    index, and against those of the whole job, which credits a specialist. The higher one counts.
    """
    counts, n = record.counts, np.maximum(record.answers, 1)
    sizes, k = counts.columns.sizes, len(counts.shares)
    met, right = counts.met[:, : len(sizes)], counts.right[:, : len(sizes)]
    own, job = met / n[:, None], counts.columns.fold(counts.shares)[None]
    # The noise of an answer is mostly that on the rare classes, of which little may be known.
    rate, say = (right + 1) / (met + 2), own * (1 - own / sizes) ** 2 + 1e-12
    noise = (say * rate * (1 - rate)).sum(1) / say.sum(1)
    bounds = []
    for shares in (own, job):
        chance = (counts.said * shares / sizes).sum(1) / n
        variety = np.maximum(1 - (shares**2 / sizes).sum(1), 1e-9)
        skill = (counts.hits / n - chance) / variety
        if shares is own:
            variance = noise / (1 - 1 / k) / variety / (record.worth + 1e-9)
        else:  # which tasks they happened to meet now adds to the luck
            mix = np.maximum(chance * (1 - chance), record.accuracy * (1 - record.accuracy))
            variance = mix / variety**2 / (record.worth + 1e-9)
        deviation = np.sqrt(variance + record.model_error**2 / (1 - 1 / k) / variety)
        bounds.append((skill - LIKELY * deviation, skill + SURE * deviation))
    least, most = np.max(bounds, axis=0)
    # Where the classes are hardly told apart, as with a very rare one, everyone looks less skilled.
    return least, np.maximum(most, most / _clarity(record))


def _clarity(record: Record) -> float:
    return float(np.clip(record.resolved / CLEAR, LEAST_CLARITY, 1))


def _favoured(record: Record) -> Ints:
    """The class that each worker surely leans to, or NOBODY.

    The lean is how much likelier they are to name the class wrongly than to miss it for any one
    other class. It is zero for a worker who errs evenly, however poor they are.
    """
    counts, n, k = record.counts, record.answers[:, None], len(record.counts.shares)
    sizes, said = counts.columns.sizes, counts.said
    met, right = counts.met[:, : len(sizes)], counts.right[:, : len(sizes)]
    # Only so much of what they did on each side is known, and not assumed.
    known = (record.worth / np.maximum(record.answers, 1))[:, None]
    pull = np.clip((said - right + 1) / (n - met + 2), 1e-9, 1 - 1e-9)
    miss = np.clip((met - right + 1) / (met + 2), 1e-9, 1 - 1e-9)
    variance = pull * (1 - pull) / (known * np.maximum(n - met, 0) + 2)
    variance += miss * (1 - miss) / (known * met + 2) / (k - 1) ** 2
    lean = pull - miss / (k - 1)
    # What the whole crowd shares may be the beliefs' own fault, as far as those are unclear.
    lean -= (1 - _clarity(record)) * np.maximum(np.average(lean, 0, n[:, 0] + 1e-9), 0)
    lean -= LEAN_ERRORS * np.sqrt(variance)
    leans = ((lean > STRONG_LEAN) | (lean > LEAN) & (said - met > EXCESS * n)) & (sizes == 1)
    first_class = np.unique(counts.columns.of[:-1], return_index=True)[1]
    return np.where(leans.any(1), first_class[(lean * leans).argmax(1)], NOBODY)
