"""Figures that describe a job, of which the pool's weights are smooth functions."""

import math
from typing import NamedTuple

import numpy as np

from crowdbp.engine.shards import Shard, Totals
from crowdbp.models.auto.dependence import error_correlation
from crowdbp.models.auto.members import Members, Opinions
from crowdbp.models.auto.screening import Screening
from crowdbp.models.counts import Counts
from crowdbp.models.majority import votes
from crowdbp.runtime.arrays import Floats

IMAGINED = 10  # answers with nothing odd about them, which steady a small job's figures
PLENTY = 4000  # checked answers, past which more show a misfit no better than these did
GUESSING = 1.0  # the prior odds of pure guessing, against any kappa from 0 to 1
NEARLY_EVEN = 0.03
# The ways in which a crowd can differ from the paper's model. Each is 0 where luck explains it, and
# is put on a logarithmic scale from the size given here, at which it begins to matter.
MISFITS = {
    "shared errors": 0.02,
    "biased workers": 0.001,
    "classes of unequal difficulty": 0.003,
    "confusable classes": 0.05,
    "groups of like workers": 0.001,
}


class Diagnosis(NamedTuple):
    figures: dict[str, float]  # by name
    noise: float  # the chance that the answers are even guesses
    error_correlation: float
    dissents: float  # about how many answers differ from another on their task


def diagnose(screening: Screening, members: Members) -> Diagnosis:
    """Answers count by their workers' weights, so a useless or duplicate worker changes little.

    Gold is left out, since a list of corrections would pass for errors that the workers share.
    """
    shards = members.propagated.derive(Shard.without_gold)
    weights, columns = screening.weights, screening.columns
    k, answers, discount = shards.n_classes, columns.answers, screening.duplicates.discount
    sums = shards.total(_add_up, {"sums": (7,)}, members.opinions, weights, weights**2 / discount)
    checked, agreeing, *by_task = sums["sums"]
    confidence, *distances, voices = np.array(by_task) / shards.n_tasks
    load, pairs = weights * answers, max(checked * max(voices - 1, 1) / 2, 1e-9)
    usual = (weights @ screening.said + columns.sizes) / (load.sum() + k)
    chance = float(usual**2 @ (1 / columns.sizes))
    kappa = (agreeing / max(checked, 1e-9) - chance) / (1 - chance)
    agreement = (checked * kappa + IMAGINED / 2) / (checked + IMAGINED)
    counts = Counts.take(shards, columns)
    accuracy = counts.hits / np.maximum(answers, 1)
    correlation = error_correlation(shards, counts, weights, discount)
    misfits = [
        max(correlation - 1 / math.sqrt(pairs), 0),
        _bias(counts, accuracy, weights),
        *_uneven_errors(counts, weights),
        screening.duplicates.misfit,
    ]
    apart = np.sqrt(np.array(distances) / 2)
    figures = {
        "classes": math.log(k),
        "answers a task": math.log(voices),
        "workers": math.log(load.sum() ** 2 / (load @ load)),
        "checked answers": -math.log(1 / (max(checked, 0) + IMAGINED) + 1 / PLENTY),
        "agreement": agreement,
        "disagreement": math.log(1.01 - np.clip(agreement, 0, 1)),
        "uneven shares": 1 - (1 - chance) / (1 - 1 / k),
        "local shares": math.sqrt(members.mix_correlation),
        "habits": _habits(screening, chance),
        "inattention": 1 - np.average(screening.attention, weights=answers),
        "duplicates": 1 - np.average(discount, weights=answers),
        "spread of accuracy": math.sqrt(np.cov(accuracy, aweights=load, bias=True)),
        "doubt": math.log(1.003 - confidence),
        "propagation from vote": apart[0],
        "propagation from tables": apart[1],
        "tables from vote": apart[2],
    }
    for (name, size), misfit in zip(MISFITS.items(), misfits, strict=True):
        figures[name] = math.asinh(misfit / size)
    noise = _noise(kappa, pairs * (k - 1), figures)
    return Diagnosis(figures, noise, correlation, max(checked - agreeing, 0))


def _noise(kappa: float, precision: float, figures: dict[str, float]) -> float:
    """The chance that the answers are even guesses, by how closely they show no agreement.

    A rare class or a set of rules shows none either, but there the classes are not used evenly.
    """
    uneven = (figures["uneven shares"] + figures["habits"] ** 2) / NEARLY_EVEN
    density = math.sqrt(precision / (2 * math.pi)) * math.exp(-(kappa**2) * precision / 2)
    odds = GUESSING * density * math.exp(-uneven)
    return odds / (1 + odds)


def _habits(screening: Screening, chance: float) -> float:
    """How much likelier two answers are to agree for coming from one worker."""
    n, habits, sizes = screening.columns.answers, screening.habits, screening.columns.sizes
    same = (n**2 * np.einsum("uc,uc->u", habits, habits) - screening.said @ (1 / sizes)) * (n > 1)
    repeated, tried = (
        screening.weights @ (same / np.maximum(n - 1, 1)),
        screening.weights @ (n * (n > 1)),
    )
    return math.sqrt(max((repeated - chance * tried) / (tried + IMAGINED) / (1 - chance), 0))


def _bias(counts: Counts, accuracy: Floats, weights: Floats) -> float:
    """How far workers' use of the classes strays from what their one coin would give."""
    n, sizes = counts.columns.answers[:, None], counts.columns.sizes
    met, right = counts.met[:, : len(sizes)], accuracy[:, None]
    each = (1 - right) / (len(counts.shares) - 1)
    inside, outside = right + each * (sizes - 1), each * sizes
    expected = met * inside + (n - met) * outside
    luck = met * inside * (1 - inside) + (n - met) * outside * (1 - outside)
    luck = weights * (luck / (n + 5)).sum(1)
    excess = weights @ ((counts.said - expected) ** 2 / (n + 5)).sum(1) - luck.sum()
    excess -= math.sqrt(2 * (luck @ luck) / (len(counts.shares) - 1))  # a standard error
    return max(float(excess / (weights @ n[:, 0] + IMAGINED)), 0.0)


def _uneven_errors(counts: Counts, weights: Floats) -> tuple[float, float]:
    """Chi-squares beyond luck: of the crowd's accuracy by class, and of where its errors go."""
    sizes, k = counts.columns.sizes, len(counts.shares)
    wrong = counts.errors(weights)[:, : len(sizes)].astype(np.float64)
    right = (weights @ counts.right)[: len(sizes)]
    met = right + wrong.sum(0)
    rate = right.sum() / met.sum()
    by_class = ((right - rate * met) ** 2 / (met * rate * (1 - rate) + 0.5)).sum()
    even = wrong.sum(0) * (sizes[:, None] - np.eye(len(sizes))) / (k - 1)
    by_pair = ((wrong - even) ** 2 / (even + 0.5)).sum()
    # Soft counts scatter less than whole ones, so only a part of the usual luck is allowed for.
    by_class -= 0.5 * (len(sizes) - 1)
    by_pair -= 0.7 * (even / (even + 0.5)).sum() * (k - 2) / (k - 1)
    return max(by_class, 0) / (met.sum() + IMAGINED), max(by_pair, 0) / (wrong.sum() + IMAGINED)


def _add_up(shard: Shard, totals: Totals, o: Opinions, weights: Floats, own: Floats) -> None:
    first, found = shard.beliefs.start[:-1], votes(shard, weights)
    alone = np.add.reduceat(votes(shard, own), first)
    voices = np.add.reduceat(found, first)
    part = 1 / np.maximum(voices - 1, 1)  # so that each answer counts once among its pairs
    beliefs = (o.propagated, o.vote), (o.propagated, o.last), (o.last, o.vote)
    each = [
        (voices**2 - alone) * part,
        (np.add.reduceat(found**2, first) - alone) * part,
        o.propagated.best()[1],
        *(np.abs(a.p - b.p) for a, b in beliefs),
        o.voices,
    ]
    totals["sums"] += [values.sum(dtype=np.float64) for values in each]
