"""Correct gold does little harm, however it was picked."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.jobs import simulated
from crowdbp.analysis.workers import rate_workers
from crowdbp.data.graph import NO_GOLD
from crowdbp.theory.simulate import simulate
from tests.reference.graphs import error, fitted, panel, with_gold

# Each ranks the tasks for picking, lowest first, from the beliefs and the truth. None is never.
PICKS = {
    "random": lambda p, truth: np.zeros(len(p)),
    "disputed": lambda p, truth: p.max(axis=1),
    "corrections": lambda p, truth: np.where(p.argmax(axis=1) != truth, 0, np.inf),
    "confirmations": lambda p, truth: np.where(p.argmax(axis=1) == truth, -p.max(axis=1), np.inf),
    "one class": lambda p, truth: np.where(truth == truth.max(), 0, np.inf),
}


def picked(pick, p, truth, count):
    rank = PICKS[pick](p, truth)
    order = np.lexsort((np.random.default_rng(0).random(len(p)), rank))[:count]
    gold = np.full(len(p), NO_GOLD)
    gold[order] = np.where(np.isfinite(rank[order]), truth[order], NO_GOLD)
    return gold


def brier(p, truth):
    return np.mean((p**2).sum(axis=1) - 2 * p[np.arange(len(p)), truth] + 1)


@pytest.mark.parametrize("pick", PICKS)
def test_on_broadly_drawn_jobs(pick):
    harms = []
    for job in (job for job in map(simulated, range(5000, 5060)) if len(job.truth) >= 300):
        p, _ = fitted(job.graph(), "auto")
        for count in (5, 50):
            gold = picked(pick, p, job.truth, count)
            rest = gold == NO_GOLD
            after, _ = fitted(job.graph(gold), "auto")
            # Where two workers disagree and neither is known to be better, any nudge decides many
            # labels at once. So each job is held to a score that sees how unsure those are.
            assert brier(after, job.truth) < brier(p, job.truth) + 0.1
            harms.append(error(after[rest], job.truth[rest]) - error(p[rest], job.truth[rest]))
    assert np.mean(harms) < 0.005
    assert np.quantile(harms, 0.95) < 0.035


@pytest.mark.parametrize("model", ["auto", "one-coin", "em"])
@pytest.mark.parametrize("count", [5, 40])
def test_corrections_do_not_flip_a_good_job(model, count):
    job = simulate(3000, 3, 200, "beta:17,3")
    p, _ = fitted(job.graph, model)
    gold = picked("corrections", p, job.truth, count).astype(np.int16)
    after, _ = fitted(replace(job.graph, gold=gold), model)
    assert error(after, job.truth) <= error(p, job.truth)
    assert after.max(axis=1).mean() == pytest.approx(1 - error(after, job.truth), abs=0.03)


def test_corrections_leave_the_other_labels_alone():
    for job in (job for job in map(simulated, range(5000, 5060)) if len(job.truth) >= 300):
        p, _ = fitted(job.graph(), "auto")
        gold = picked("corrections", p, job.truth, 50)
        after, _ = fitted(job.graph(gold), "auto")
        rest = gold == NO_GOLD
        assert error(after[rest], job.truth[rest]) < error(p[rest], job.truth[rest]) + 0.02


def test_random_gold_turns_over_a_crowd_that_is_upside_down():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=600)
    sheet = truth[:, None] ^ (rng.random((600, 5)) < 0.93)
    assert error(fitted(with_gold(panel(sheet), truth, 30), "auto")[0], truth) < 0.05


def test_deciding_the_disputes_leaves_the_verdicts():
    job = simulate(1000, 5, 50, "beta:17,3")
    p, before = fitted(job.graph, "auto")
    gold = picked("disputed", p, job.truth, 50).astype(np.int16)
    _, after = fitted(replace(job.graph, gold=gold), "auto")
    was, now = (np.sum(rate_workers(done).verdicts() == "reliable") for done in (before, after))
    assert now >= 0.95 * was > 80
    assert after.crowd.gold_is_random < 0.01


def test_gold_finds_the_one_judge_who_is_not_fooled():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=600)
    good, fooled = (truth ^ (rng.random(600) < slip) for slip in (0.1, 0.45))
    sheet = np.c_[good, fooled[:, None] ^ (rng.random((600, 7)) < 0.2)]
    assert error(fitted(panel(sheet), "auto")[0], truth) > 0.35
    p, done = fitted(with_gold(panel(sheet), truth, 100), "auto")
    assert done.findings["corrected_by_gold"]
    assert error(p[100:], truth[100:]) < 0.2
    assert np.all(p[np.arange(100), truth[:100]] == 1)
