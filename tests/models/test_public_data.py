"""The claims of docs/default-model.md, on the public data sets."""

import numpy as np
import polars as pl
import pytest

import crowdbp


def read(shared, name):
    folder = shared / "data" / name
    return (pl.read_csv(folder / f"{part}.csv") for part in ("answers", "truth"))


def accuracy(answers, truth, **options):
    labels = crowdbp.aggregate(answers, **options).labels
    scored = labels.join(truth, on="task", suffix="_true")
    return (scored["label"] == scored["label_true"]).mean()


def test_one_coin_matches_the_paper_on_its_data(shared):
    assert 1 - accuracy(*read(shared, "temp"), model="one-coin") <= 0.063


def test_the_default_never_falls_far_below_voting(shared):
    sets, peers = (pl.read_csv(shared / "data" / f"{name}.csv") for name in ("sets", "peers"))
    voting = dict(peers.filter(method="majority vote").select("set", "accuracy").rows())
    ours = {
        name: accuracy(*read(shared, name))
        for name in sets.filter(pl.col("group") != "quiz")["set"]
    }
    assert [name for name in ours if ours[name] < voting[name] - 0.02] == []
    assert np.mean(list(ours.values())) >= 0.79


def test_gold_finds_the_good_judges(shared):
    answers, truth = read(shared, "llmbar")
    gold = truth.sample(50, seed=0)
    assert accuracy(answers, truth.join(gold, on="task", how="anti"), gold=gold) >= 0.8


@pytest.mark.parametrize("name", ["dog", "athlete", "leaves16", "llmbar", "rules-trec"])
def test_row_order_and_workers_names_change_nothing(shared, name):
    answers, _ = read(shared, name)
    other = answers.sample(fraction=1, shuffle=True, seed=0).with_columns(-pl.col("worker"))
    one, two = (crowdbp.aggregate(table).labels.sort("task") for table in (answers, other))
    assert one["label"].equals(two["label"])
    np.testing.assert_allclose(one["confidence"], two["confidence"], atol=1e-4)
