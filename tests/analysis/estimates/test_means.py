"""Groups' means and differences, against simulated truth."""

import numpy as np
import pytest

from crowdbp.analysis.estimates.differences import differences
from crowdbp.analysis.estimates.means import Known, measured, opinion
from crowdbp.analysis.review.draw import chances, draw

NOTHING = Known(np.zeros(0, int), np.zeros(0), np.zeros(0))


def graded(rng, bias):
    """The estimates of 8 groups, whose guesses are lenient and stretched, and their true means."""
    group = np.arange(1200) % 8
    truth = rng.normal(0, 0.5, 8)[group] + rng.normal(0, 1, 1200)
    guess = 1 + 1.3 * (truth + bias[group] + rng.normal(0, 0.5, 1200))
    gold = rng.choice(1200, 120, replace=False)
    means = measured(guess, Known(gold, truth[gold], np.ones(120)), group, share=False)
    reach = 1.66 * np.sqrt(means.variance())
    return np.abs(means.mean - np.bincount(group, truth) / 150) <= reach, reach


@pytest.mark.parametrize("bias", [0, 0.3, 2])
def test_intervals_hold_and_beat_the_gold_alone(bias):
    rng = np.random.default_rng(0)
    holds, reach = zip(*(graded(rng, rng.normal(0, bias, 8)) for _ in range(80)), strict=True)
    assert 0.86 < np.mean(holds) < 0.98
    assert np.mean(reach) < (0.9 if bias > 1 else 0.55) * 1.66 / np.sqrt(15)


def test_a_group_that_is_plainly_misjudged_is_not_drawn_to_the_others():
    rng = np.random.default_rng(0)
    assert np.mean([graded(rng, np.eye(8)[0])[0][0] for _ in range(100)]) > 0.75


def test_a_share_is_unbiased_by_gold_that_favours_doubtful_tasks():
    rng, misses, reaches = np.random.default_rng(0), [], []
    for _ in range(200):
        guess = rng.beta(0.2, 0.8, 2000)
        truth = 1.0 * (rng.random(2000) < np.where(np.abs(guess - 0.5) < 0.3, 0.9, guess))
        doubt = np.minimum(guess, 1 - guess)
        gold = draw(chance := chances(doubt, 150, 0.3), doubt, rng)
        known = Known(gold, truth[gold], 1 / chance[gold] - 1)
        means = measured(guess, known, np.zeros(2000, int), share=True)
        misses.append(means.mean[0] - truth.mean())
        reaches.append(1.645 * np.sqrt(means.variance()[0]))
    assert abs(np.mean(misses)) < 0.008  # the guesses are off by 0.1
    assert np.mean(np.abs(misses) < reaches) > 0.87


def test_a_paired_difference_is_that_of_the_paired_t_test_on_the_shared_items():
    rng = np.random.default_rng(0)
    table = rng.normal(0, 3, (50, 1)) + rng.normal(0, 1, (50, 3))
    there = np.ones((50, 3), bool)
    there[30:, 1] = there[:27, 2] = False
    item, group = np.nonzero(there)
    means = opinion(table[there], np.zeros(len(item)), NOTHING, group)
    paired, whole = (differences(means, group, by, measured=False) for by in (item, None))
    gaps = table[:30, 0] - table[:30, 1]
    assert paired.shared.tolist() == [30, 23, 0]
    assert paired.difference[0] == pytest.approx(gaps.mean())
    assert paired.variance[0] == pytest.approx(gaps.var(ddof=1) / 30)
    assert paired.freedom[0] == 29
    assert paired.variance[0] < whole.variance[0] / 3
    assert (paired.difference[2], paired.variance[2]) == (whole.difference[2], whole.variance[2])
