"""The claims of docs/default-model.md, on the public data sets."""

import numpy as np
import polars as pl
import pytest

import crowdbp


def read(shared, name, folder="data"):
    folder = shared / folder / name
    return (pl.read_csv(folder / f"{part}.csv") for part in ("answers", "truth"))


def accuracy(answers, truth, **options):
    labels = crowdbp.aggregate(answers, **options).labels
    scored = labels.join(truth, on="task", suffix="_true")
    return (scored["label"] == scored["label_true"]).mean()


def test_one_coin_matches_the_paper_on_its_data(shared):
    assert 1 - accuracy(*read(shared, "temp"), model="one-coin") <= 0.063


@pytest.mark.parametrize(("folder", "least", "losses"), [("data", 0.79, 1), ("panels", 0.67, 0)])
def test_the_default_seldom_falls_far_below_voting(shared, folder, least, losses):
    sets, peers = (pl.read_csv(shared / folder / f"{name}.csv") for name in ("sets", "peers"))
    voting = dict(peers.filter(method="majority vote").select("set", "accuracy").rows())
    ours = {
        name: accuracy(*read(shared, name, folder))
        for name in sets.filter(pl.col("group") != "quiz")["set"]
    }
    assert sum(ours[name] < voting[name] - 0.02 for name in ours) <= losses
    assert np.mean(list(ours.values())) >= least


def test_true_gold_is_seldom_called_wrong(shared):
    answers, truth = read(shared, "llmbar")
    assert len(crowdbp.aggregate(answers, gold=truth.sample(100, seed=0)).doubtful_gold) <= 3


def test_deciding_the_least_sure_tasks_leaves_the_verdicts(shared):
    answers, truth = read(shared, "rte")
    before = crowdbp.aggregate(answers)
    gold = truth.join(before.labels.bottom_k(50, by="confidence"), on="task", how="semi")
    was, now = (
        (result.workers["verdict"] == "reliable").sum()
        for result in (before, crowdbp.aggregate(answers, gold=gold))
    )
    assert now >= 0.9 * was > 80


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
