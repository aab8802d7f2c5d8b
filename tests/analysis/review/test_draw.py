import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdbp.analysis.review.draw import chances, draw


@given(st.lists(st.floats(0, 1), min_size=1, max_size=60), st.integers(0, 70), st.floats(0.05, 1))
def test_the_budget_is_spent_on_distinct_tasks_and_none_is_ruled_out(doubt, budget, even):
    doubt, size = np.array(doubt), min(budget, len(doubt))
    chance = chances(doubt, budget, even)
    assert chance.sum() == pytest.approx(size)
    assert (chance >= even * size / len(doubt) - 1e-12).all()
    assert (chance <= 1).all()
    assert (np.diff(chance[np.argsort(doubt)]) > -1e-12).all()
    drawn = draw(chance, doubt, np.random.default_rng(0))
    assert len(drawn) == len(set(drawn)) == size


def test_each_task_is_drawn_as_often_as_its_chance_says():
    rng = np.random.default_rng(0)
    doubt = rng.beta(0.5, 3, 40)
    chance = chances(doubt, 12, 0.3)
    assert chance.max() == 1
    draws = np.array([draw(chance, doubt, rng) for _ in range(4000)])
    assert np.bincount(draws.ravel()) / 4000 == pytest.approx(chance, abs=0.025)
    assert np.bincount(draws[:, :4].ravel()) / 4000 == pytest.approx(chance / 3, abs=0.025)
