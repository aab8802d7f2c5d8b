"""Whom to trust."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdbp.analysis.workers.record import NOBODY, Record
from crowdbp.analysis.workers.verdicts import LIKELY, MEANINGS, VERDICTS, give_verdicts
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shard
from crowdbp.models.registry import by_default
from crowdbp.runtime.arrays import Floats, Ints

__all__ = ["MEANINGS", "VERDICTS", "Ratings", "rate_workers"]

FLAWLESS = 0.95  # workers this accurate share too few mistakes for anyone to be accused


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
    posterior = by_default(posterior)
    record = Record.of(posterior)
    echoes = _echoed(record)
    verdict, favours = give_verdicts(record, echoes != NOBODY)
    echoes[verdict != VERDICTS.index("echoing")] = NOBODY
    tasks, crowd = max(sum(posterior.shards.each(_count_answered)), 1), record.crowd
    # Each group of duplicates is one voice, and voices that err together count by Kish's rule.
    voices = max(float(record.answers @ crowd.discount) / tasks, 1)
    return Ratings(
        record.answers.astype(np.int64), record.accuracy, record.accuracy_at(-LIKELY),
        record.accuracy_at(LIKELY), verdict, favours, echoes, posterior.shards.n_answers / tasks,
        voices / (1 + (voices - 1) * min(crowd.error_correlation, 1)),
    )  # fmt: skip


def _echoed(record: Record) -> Ints:
    """The likely source of each group of duplicates is spared: the busiest, then the most accurate.

    Nothing tells a worker from an exact copy on the same tasks, so there both are named.
    """
    group, n, hits = record.crowd.group, record.answers, record.counts.hits
    erring = ~record.crowd.rules & (record.accuracy < FLAWLESS)
    members = np.flatnonzero((np.bincount(group)[group] > 1) & erring)
    ranked = members[np.lexsort((hits[members], n[members]))]
    source, echoed = np.zeros(len(group), np.int64), np.full(len(group), NOBODY)
    source[group[ranked]] = ranked  # the last of each group stands
    copies = members[source[group[members]] != members]
    echoed[copies] = source[group[copies]]
    said = record.counts.said
    exact = copies[np.isclose(hits[copies], hits[echoed[copies]], rtol=1e-6)]
    exact = exact[np.isclose(said[exact], said[echoed[exact]]).all(1)]
    echoed[echoed[exact]] = exact
    return echoed


def _count_answered(shard: Shard) -> int:
    return int(np.count_nonzero(shard.graph.answers_per_task()))
