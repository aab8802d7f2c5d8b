"""The confidence of labels that come from counts alone."""

import numpy as np
import polars as pl
import pytest

import crowdbp


def counts(classes, answers, accuracy, tasks=3000):
    """Tasks differ in how easy they are, around this accuracy."""
    random = np.random.default_rng(0)
    true = random.integers(classes, size=tasks)
    right = random.beta(6 * accuracy, 6 * (1 - accuracy), size=tasks)[:, None]
    chances = np.where(np.arange(classes) == true[:, None], right, (1 - right) / (classes - 1))
    return random.multinomial(answers, chances), true


@pytest.mark.parametrize(
    ("classes", "answers", "accuracy"), [(2, 3, 0.75), (2, 9, 0.75), (3, 5, 0.7), (12, 3, 0.8)]
)
def test_the_confidence_is_near_the_accuracy(classes, answers, accuracy):
    table, true = counts(classes, answers, accuracy)
    labels = crowdbp.aggregate(table, format="counts").labels
    label = labels["label"].cast(pl.Int64).to_numpy()
    assert (table[np.arange(len(true)), label] == table.max(axis=1)).all()
    # No task here misleads most people, as some real ones do, so it should err on the low side.
    assert -0.12 < labels["confidence"].mean() - (label == true).mean() < 0.02
    assert labels.select(pl.sum_horizontal("^p_.*$")).to_numpy() == pytest.approx(1, abs=1e-5)


def test_more_votes_are_surer_and_only_gold_is_certain():
    table = np.array([[1, 0], [3, 0], [30, 0], [2, 2], [0, 0], [0, 3]])
    labels = crowdbp.aggregate(table, format="counts", gold={5: 0}).labels
    one, three, thirty, tied, unanswered, gold = labels["confidence"]
    assert tied == unanswered == 0.5 < one < three < thirty < gold == 1
