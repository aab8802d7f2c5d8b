"""Climbs from one coin to confusion tables to the pool, as far as the answers demand."""

import math

import numpy as np

from crowdbp.data.prior import Prior
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shard, Shards
from crowdbp.models.cells import Cells
from crowdbp.models.census import Census
from crowdbp.models.confusion import run_confusion
from crowdbp.models.dependence import measure_dependence
from crowdbp.models.logits import believe, logits_of
from crowdbp.models.one_coin import run_one_coin
from crowdbp.models.pool import LEAST_WEIGHT, add_to_pool, coin_share, pool, vote_alone
from crowdbp.models.seeding import draw_tastes
from crowdbp.models.symmetry import find_asymmetries

# What one coin can seem to gain by fitting guessers' luck, in nats and in nats an answer.
LUCK, LUCK_AN_ANSWER = 40.0, 0.001
SLIGHT_CORRELATION = 0.005  # too little to refute a model
USUAL_CORRELATION = 0.05  # about that of real crowds, so it must be ruled out
MOST_STARTS = 8  # kinds depend on their start, most of all in small crowds
STARTS_BUDGET = 1 << 20  # answers, over all starts
CELLS_BUDGET = 1 << 21


def climb(shards: Shards, census: Census, prior: Prior | None, seed: int) -> Posterior:
    """The beliefs of gold tasks are left unclamped."""
    k, answers = shards.n_classes, float(census.answers.sum())
    found = find_asymmetries(shards, census)
    fits = [coin := run_one_coin(shards, prior)]
    dependence = measure_dependence(shards)

    def finish(chosen: str, converged: bool) -> Posterior:
        correlation = round(dependence.correlation, 4)
        findings = {"chosen": chosen, "found": found, "error_correlation": correlation}
        return Posterior(
            shards, "auto", sum(fit.sweeps for fit in fits), converged, coin.prior, findings
        )

    blind = answers * float(census.shares @ np.log(census.shares.clip(1e-300)))
    if coin.score - blind < LUCK + LUCK_AN_ANSWER * answers and census.agree_by_chance():
        shards.each(vote_alone, np.full(shards.n_workers, LEAST_WEIGHT))
        return finish("noise", True)
    if not found and dependence.lowest < SLIGHT_CORRELATION:
        if dependence.highest < USUAL_CORRELATION:
            shards.each(_discount, dependence.correlation)
            return finish("one-coin", coin.converged)
        found.append("too little to test the workers' independence")
        shards.each(add_to_pool, 1.0)
        pool(shards, census.answers, dependence.correlation, 0.0)
        return finish("pool", coin.converged)
    shards.each(add_to_pool, coin_share(k))

    cells = Cells.number(shards)
    with_kinds = kinds_fit(len(cells.row), answers)
    # Tables can mimic shared errors, and with three answers a task always can. So they stand only
    # where they are shown to leave none.
    testable = bool(found) and answers > 3 * shards.n_tasks
    if testable or not with_kinds:
        fits.append(run_confusion(shards, cells, census.answers))
        left = measure_dependence(shards)
        if testable and left.lowest < SLIGHT_CORRELATION and left.highest < USUAL_CORRELATION / 2:
            shards.each(_discount, left.correlation)
            return finish("confusion", fits[-1].converged)
    if (left if testable else dependence).lowest >= SLIGHT_CORRELATION:
        found.append("shared errors")

    starts = int(np.clip(STARTS_BUDGET // answers, 1, MOST_STARTS)) if with_kinds else 1
    for start in range(starts):
        if with_kinds:
            tastes = draw_tastes(census, seed * MOST_STARTS + start)
            fits.append(run_confusion(shards, cells, census.answers, tastes, scored=start == 0))
        shards.each(add_to_pool, (1 - coin_share(k)) / starts)
    misfit = (fits[-starts].score - coin.score) / answers / math.log(k) if with_kinds else 0.0
    pool(shards, census.answers, dependence.correlation, misfit)
    # The starts are averaged, so a few that still wander change little.
    return finish("pool", 2 * sum(fit.converged for fit in fits[-starts:]) > starts)


def kinds_fit(cells: int, answers: float) -> bool:
    """Whether tables by kind are small, or else have enough answers to be worth their memory."""
    return cells <= max(CELLS_BUDGET, answers / 4)


def _discount(shard: Shard, correlation: float) -> None:
    """Allow for a correlation too slight to refute the model, by Kish's design effect."""
    b = shard.beliefs
    others = np.maximum(shard.graph.answers_per_task() - 1, 0).astype(np.float32)
    worth = 1 / (1 + max(correlation, 0) * others)
    believe(b, logits_of(b, 1e-30) * np.repeat(worth, np.diff(b.start)))
