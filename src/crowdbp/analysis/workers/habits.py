"""How each worker uses a scale."""

from dataclasses import dataclass

import numpy as np

from crowdbp.models.counts import answers_per_worker
from crowdbp.models.scale.fit import ScalePosterior
from crowdbp.models.scale.sweep import PRECISION
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.quantiles import TAIL, t_quantile

MEANINGS = {
    "too few answers": "Too few of their answers can be compared with others' to tell.",
    "reliable": "They rank the tasks as the others do, and at about the same level.",
    "lenient": "They rate the same tasks clearly higher than others do. The scores allow for it.",
    "harsh": "They rate the same tasks clearly lower than others do. The scores allow for it.",
    "weak": "They follow the others, but much more loosely than most workers.",
    "uninformative": "Their answers tell little or no more than guesses would.",
    "adversarial": "They rate high what others rate low. They may have the scale the wrong way up.",
    "unclear": "Many answers, but the other workers cannot settle how good they are.",
}
VERDICTS = tuple(MEANINGS)

FEWEST_COMPARED = 8
PLENTY = 100  # answers, past which their number is not what stands in the way of a verdict
SURE = 2.0  # standard errors by which a verdict must hold, since pay may hang on it
LEAN = 0.2  # of the answers' deviation: less leniency than this is not worth a word
# Shares of the typical worker's correlation with the others:
USELESS, FAIR, LOOSE = 0.4, 0.5, 0.7
SOME_SIGNAL = 0.15  # a correlation that is poor in any crowd


@dataclass(frozen=True)
class Habits:
    """An entry a worker. Leniency and noise are in the scale's units, or NaN if it has none."""

    answers: Ints
    leniency: Floats  # how far above the typical worker they rate an average task
    low: Floats  # its 90% interval
    high: Floats
    range: Floats  # how far their answers move with the score, where the typical worker has 1
    noise: Floats  # the deviation of their answers about that line
    correlation: Floats  # with the scores that the other workers give
    weight: Floats  # of one answer, where the average answer has 1
    verdict: Ints

    def verdicts(self) -> list[str]:
        return [VERDICTS[code] for code in self.verdict.tolist()]


def habits_of(posterior: ScalePosterior) -> Habits:
    shared, s = posterior.shared, posterior.sums
    w, crowd, units = shared.workers, shared.workers.population, shared.units
    answers, n = answers_per_worker(posterior.shards), np.maximum(s.n, 1)
    mm, mz, zz = s.mm - s.m**2 / n, s.mz - s.m * s.z / n, np.maximum(s.zz - s.z**2 / n, 0)
    varied = (mm > 1e-9 * n) & (zz > 1e-9 * n)
    correlation = np.where(varied, mz / np.sqrt(np.where(varied, mm * zz, 1)), 0).clip(-1, 1)

    # The model's line is for those who attend, so a guesser is described by their answers alone.
    slope = mz / np.maximum(mm, 1)
    alone = (s.z - slope * s.m) / n, slope, zz * (1 - correlation**2) / np.maximum(n - 2, 1)
    trust = np.where(s.n >= FEWEST_COMPARED, w.attentive, 1)
    offset, gain, noise = (
        trust * fitted + (1 - trust) * plain
        for fitted, plain in zip((w.offset, w.gain, w.noise), alone, strict=True)
    )
    lean, error = (
        offset - crowd.offset,
        np.sqrt(trust * w.offset_variance + (1 - trust) * noise / n),
    )

    def in_units(step: Floats) -> Floats:
        ends = [units.axis.back(units.on_axis(crowd.offset + x)) for x in (step, 0 * step)]
        return ends[0] - ends[1] if units.common else step * np.nan

    reach, precision = t_quantile(1 - TAIL, np.inf) * error, shared.messages[:, PRECISION]
    leans = np.sign(lean) * (np.abs(lean) > np.maximum(LEAN, SURE * error + LEAN / 2))
    return Habits(
        answers.astype(np.int64),
        in_units(lean),
        in_units(lean - reach),
        in_units(lean + reach),
        gain / crowd.gain,
        in_units(np.sqrt(noise)),
        np.where(varied & (s.n > 2), correlation, np.nan),
        precision * answers.sum() / (precision @ answers),
        _verdicts(s.n * (mm > 1e-9 * n), correlation, leans * units.common),
    )


def _verdicts(compared: Floats, correlation: Floats, leans: Floats) -> Ints:
    verdict, enough = np.zeros(len(compared), np.int8), compared >= FEWEST_COMPARED
    if not enough.any():
        return verdict
    typical = np.average(np.maximum(correlation, 0)[enough], weights=compared[enough])
    fisher, error = np.arctanh(correlation * 0.9999), SURE / np.sqrt(np.maximum(compared - 3, 1))
    least, most = np.tanh(fisher - error), np.tanh(fisher + error)
    findings = {  # a later one overrides an earlier one
        "unclear": compared >= PLENTY,
        "reliable": least > max(FAIR * typical, SOME_SIGNAL),
        "weak": most < LOOSE * typical,
        "lenient": leans > 0,
        "harsh": leans < 0,
        "uninformative": (most < max(USELESS * typical, SOME_SIGNAL))
        | (most < LOOSE * typical) & (least < 0),
        "adversarial": most < -SOME_SIGNAL,
    }
    for name, holds in findings.items():
        verdict[holds & enough] = VERDICTS.index(name)
    return verdict
