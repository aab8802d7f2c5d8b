"""Whom to trust."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from crowdbp.analysis.accuracy import learn_prior, summarise
from crowdbp.analysis.caution import Marks, with_caution
from crowdbp.analysis.echoes import hear_with_echoes
from crowdbp.analysis.jury import sitting
from crowdbp.analysis.panel import weigh_panel
from crowdbp.analysis.record import NO_TABLE, NOBODY, Record
from crowdbp.analysis.verdicts import MEANINGS, SURE, VERDICTS, Accuracy, give_verdicts
from crowdbp.engine.posterior import Posterior
from crowdbp.runtime.arrays import Flags, Floats, Ints

__all__ = ["MEANINGS", "VERDICTS", "Ratings", "rate_workers"]


@dataclass(frozen=True)
class Ratings:
    """Arrays hold one entry for each worker."""

    answers: Ints
    accuracy: Floats  # the posterior mean
    low: Floats  # with `high`, the middle 90% of the posterior
    high: Floats
    verdict: Ints  # a place in VERDICTS
    favours: Ints  # the class that a biased worker leans to, else -1
    echoes: Ints  # the worker that an echoing one repeats, else -1
    panel_size: float  # answers on the average task
    effective_workers: float  # the independent answers that those are worth

    def verdicts(self) -> NDArray[np.str_]:
        return np.array(VERDICTS)[self.verdict]


def rate_workers(posterior: Posterior) -> Ratings:
    """Rate every worker by gold and by the other workers' answers, after any model's fit."""
    shards = posterior.shards
    with sitting(shards) as jury:
        hearing, echoes = hear_with_echoes(jury)
        record = hearing.bench.record
        panel = weigh_panel(shards, record.accuracy, hearing.bench.group)
    rules, marks, checked = _rules(record), Marks.count(shards), record.checked
    evidence = with_caution(hearing, marks, panel.correlation, rules)
    if rules.any():  # only gold earns a rule a verdict
        record = replace(record, shares=marks.shares)
        checked = np.where(rules, marks.right + marks.wrong, checked)
    accuracy = Accuracy(*summarise(evidence, learn_prior(evidence), (0.05, 0.95, SURE)))
    verdict, favours = give_verdicts(record, accuracy, checked, echoes != NOBODY, rules)
    echoes[verdict != VERDICTS.index("echoing")] = NOBODY
    return Ratings(
        jury.answers, accuracy.mean, accuracy.low, accuracy.high, verdict, favours, echoes,
        panel.size, panel.worth,
    )  # fmt: skip


def _rules(record: Record) -> Flags:
    """The one-class workers, where they give most of the answers and so mostly judge each other."""
    if record.checked[record.one_class].sum() <= record.checked.sum() / 2:
        return np.zeros(len(record.row), np.bool_)
    rules: Flags = record.one_class | (record.row == NO_TABLE)
    return rules
