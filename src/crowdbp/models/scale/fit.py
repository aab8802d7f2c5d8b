"""Fits the model, and reads each task's score off it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from crowdbp.data.graph import NO_GOLD
from crowdbp.data.scale import Scale, Scores
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import LocalShards, Pieces, Shard, Shards
from crowdbp.engine.sweeps import run
from crowdbp.errors import InputError
from crowdbp.models.counts import answers_per_worker
from crowdbp.models.scale.batches import batch_means
from crowdbp.models.scale.gold import Regression, regress
from crowdbp.models.scale.shared_errors import discounts
from crowdbp.models.scale.sweep import (
    PRECISION,
    TOLERANCE,
    ScaleModel,
    Shared,
    TaskState,
    worker_messages,
    worker_sums,
)
from crowdbp.models.scale.units import Estimates, Units
from crowdbp.models.scale.workers import LEAST_GAIN, Sums, Workers
from crowdbp.runtime.arrays import Floats
from crowdbp.runtime.jit import kernel
from crowdbp.runtime.quantiles import TAIL, t_quantile

NEAR_NOISE = 0.3  # the reliability below which scores are more noise than signal, by far
SURPRISES = 0.001  # spread over all levels, since normal tails are too thin to rule one out


@dataclass(frozen=True, kw_only=True)
class ScalePosterior(Posterior):
    """The shards hold each task's `Scores`, and no beliefs."""

    shared: Shared  # what is known of the workers
    sums: Sums  # and the evidence for it

    def scores(self) -> Scores:
        """Those of every task, copied to this process."""
        return Scores.join(self.shards.each(scores_of))

    def precisions(self, n: int) -> Floats:
        """What an answer adds to a score, for n workers. Any past the fitted ones are new."""
        stranger = Workers.like(self.shared.workers.population, 1)
        unknown = worker_messages(stranger, np.ones(1))[0, PRECISION]
        known = self.shared.messages[:, PRECISION].astype(np.float64)
        return np.pad(known, (0, n - len(known)), constant_values=unknown)

    def expected_accuracy(self) -> float | None:
        """The mean confidence of the labels that are not gold, if gold has vouched for them."""
        if not self.calibrated:
            return None
        tasks, right = np.sum(self.shards.each(_confidence), axis=0)
        return float(right / tasks) if tasks else None

    def beliefs(self) -> NoReturn:
        raise InputError("This needs answers that are classes. Leave out --scale.")


def scores_of(shard: Shard) -> Scores:
    assert shard.scores is not None
    return shard.scores


def _confidence(shard: Shard) -> tuple[int, float]:
    p = scores_of(shard).p[shard.graph.gold == NO_GOLD]
    return len(p), float(p.max(1).sum(dtype=np.float64))


def fit_scale(shards: Shards, scale: Scale, values: Floats) -> ScalePosterior:
    """`values` are the ascending numbers that the graph's classes stand for."""
    units, counts = Units.of(shards, values, scale), answers_per_worker(shards)
    answers = shards.make(_standard, units)
    start = Shared.at_start(discounts(shards, answers, counts), units, scale.bounded)
    batch = batch_means(shards, answers)
    done = run(ScaleModel(), shards, start, answers, batch, tolerance=TOLERANCE)
    shared, sums = done.shared, worker_sums(done.totals)
    reliability = _reliability(shared, sums, done.totals["scores"])
    shared = replace(shared, workers=shared.workers.without_outsiders())
    regression = regress(shards, done.messages, shared, counts, scale)
    gold_scale = "workers" if not regression else "gold"
    return ScalePosterior(
        shards.derive(_scored, done.messages, shared, regression, scale, sums.n.any()),
        "scale",
        done.sweeps,
        done.converged,
        findings={"reliability": reliability, "scale_of_scores": gold_scale},
        notes=tuple(_notes(units, regression, reliability, scale)),
        calibrated=scale.labelled and regression is not None and regression.same_scale,
        shared=shared,
        sums=sums,
    )


def rescored(
    posterior: ScalePosterior, shards: LocalShards, mean: Floats, variance: Floats, scale: Scale,
    *, checked: bool,
) -> ScalePosterior:  # fmt: skip
    """With other standard scores for these shards' tasks. `checked` evidence is behind them."""
    shared, cuts = posterior.shared, np.cumsum([s.graph.n_tasks for s in shards.pieces])[:-1]
    parts = zip(shards.pieces, np.split(mean, cuts), np.split(variance, cuts), strict=True)
    tasks = Pieces([TaskState(_standard(s, shared.units), 0 * m, m, v) for s, m, v in parts])
    regression = regress(shards, tasks, shared, answers_per_worker(shards), scale)
    compared = checked or posterior.sums.n.any()
    return replace(
        posterior,
        shards=shards.derive(_scored, tasks, shared, regression, scale, compared),
        findings=posterior.findings | {"scale_of_scores": "gold" if regression else "workers"},
        notes=tuple(_notes(shared.units, regression, posterior.findings["reliability"], scale)),
        calibrated=scale.labelled and regression is not None and regression.same_scale,
    )


def _standard(shard: Shard, units: Units) -> Floats:
    return units.standard(shard.graph)


def _reliability(shared: Shared, sums: Sums, scores: Floats) -> float | None:
    """The share of the scores' variance that another crowd like this one would reproduce.

    The model's own figure is cut where answers follow the cavity scores less than it supposes.
    """
    w, (tasks, _, _, doubt) = shared.workers, scores
    if tasks < 2 or not shared.units.varied:
        return None
    found = np.sign(w.gain) @ (sums.mz - w.offset * sums.m)
    supposed = (w.attentive * np.maximum(np.abs(w.gain), LEAST_GAIN)) @ sums.mm
    return float((1 - doubt / tasks) * np.clip(found / (supposed + 1e-9), 0, 1) ** 2)


def _notes(
    units: Units, regression: Regression | None, reliability: float | None, scale: Scale
) -> Iterator[str]:
    if not units.varied:
        yield "Every answer is the same, so there is nothing to weigh."
    elif reliability is None:
        yield "Too few tasks have two answers to measure the workers, so the intervals are a guess."
    elif reliability < NEAR_NOISE:
        yield (
            "These answers are close to noise: workers hardly agree on which tasks rate higher"
            f" (reliability {reliability:.2f} of 1). Do not rely on the scores."
        )
    if not units.common:
        yield "The workers have scales of their own, so each one's answers were standardised."
    elif units.axis.knee:
        yield "The answers span orders of magnitude, so they were compared by their logarithms."
    if regression is None:
        where = "on the workers' own scale" if units.common else "in standard deviations"
        yield (
            f"Without gold the scores are {where}, and the intervals leave out any bias that the"
            " workers share. Some 50 gold ratings (--gold) would move them onto yours."
        )
    elif regression.same_scale or not scale.labelled:
        yield "The scores and their intervals are on the gold's scale."
    else:
        yield "The scores are on the gold's scale. It is not the workers', which the labels keep."


def _scored(
    shard: Shard,
    tasks: TaskState,
    shared: Shared,
    regression: Regression | None,
    scale: Scale,
    compared: bool,
) -> Shard:
    graph, units, crowd = shard.graph, shared.units, shared.workers.population
    # Where no two answers were compared, nothing shows that they should be shrunk to the mean.
    shrunk = compared | (graph.answers_per_task() == 0)
    kept = np.where(shrunk, 1, np.maximum(1 - tasks.variance, 1e-9))
    own = Estimates(
        units.on_axis(crowd.offset + crowd.gain * tasks.mean / kept),
        units.size * crowd.gain * np.sqrt(tasks.variance),
        units.axis,
        (scale.low, scale.high),
        math.inf,
    )
    best = regression.predict(graph, tasks) if regression else own
    reach = t_quantile(1 - TAIL, best.freedom)
    predicted, low, high = best.at(0), best.at(-reach), best.at(reach)

    known = np.flatnonzero(graph.gold != NO_GOLD)
    gold, score, surprise = units.values[graph.gold[known]], predicted.copy(), np.zeros(len(low))
    score[known] = low[known] = high[known] = gold
    surprise[known] = (best.axis.forward(gold) - best.mean[known]) / best.error[known]

    p = blind = np.empty((graph.n_tasks, len(scale.levels) * scale.labelled), np.float32)
    if scale.labelled:
        cuts = scale.cuts
        on_levels = best if regression and regression.same_scale else own
        _levels(on_levels.mean, np.maximum(on_levels.error, 1e-9), cuts, p)
        p += SURPRISES * (1 / p.shape[1] - p)
        if on_levels is best:  # gold that lies midway between two levels is split between them
            sides = [np.searchsorted(cuts, gold, side) for side in ("left", "right")]
            p = p.copy()
            p[known] = np.eye(p.shape[1])[sides].mean(0)
    on_axis = tasks.mean, tasks.variance
    return replace(
        shard, scores=Scores(score, low, high, p, blind, own.at(0), predicted, surprise, *on_axis)
    )


@kernel
def _levels(mean: Floats, error: Floats, cuts: Floats, p: Floats) -> None:
    """The mass of a normal law between each two cuts."""
    for i in range(len(mean)):
        below = 0.0
        for k in range(len(cuts)):
            upto = 0.5 * math.erfc((mean[i] - cuts[k]) / (error[i] * math.sqrt(2.0)))
            p[i, k], below = upto - below, upto
        p[i, len(cuts)] = 1 - below
