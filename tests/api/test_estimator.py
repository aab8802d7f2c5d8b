"""The shapes asserted here are those of crowd-kit 1.4.2's DawidSkene and OneCoinDawidSkene."""

import pandas as pd
import pytest

from crowdbp import BeliefPropagation, InputError

DATA = pd.DataFrame(
    {"task": list("bbbaaac"), "worker": list("zyxzyxz"), "label": list("nnnmmnm")},
    index=[7] * 7,
)


def test_shapes_are_crowd_kits():
    model = BeliefPropagation()
    assert model.fit(DATA) is model
    expected = pd.Series(list("nmm"), pd.Index(list("bac"), name="task"), name="agg_label")
    pd.testing.assert_series_equal(model.labels_, expected)
    pd.testing.assert_series_equal(model.fit_predict(DATA), expected)
    probas = model.fit_predict_proba(DATA)
    pd.testing.assert_index_equal(probas.index, expected.index)
    pd.testing.assert_index_equal(probas.columns, pd.Index(list("mn"), name="label"))
    assert (probas.dtypes == "float64").all()
    assert probas.idxmax(axis=1).equals(expected)
    assert (model.skills_.name, model.skills_.index.name) == ("skill", "worker")
    assert sorted(model.skills_.index) == list("xyz")


def test_true_labels_stand():
    probas = BeliefPropagation().fit_predict_proba(DATA, true_labels=pd.Series({"b": "m"}))
    assert probas.loc["b"].tolist() == [1, 0]


def test_other_columns_are_ignored():
    labels = BeliefPropagation().fit_predict(DATA.assign(gold="m", answer="q"))
    assert labels.to_dict() == {"b": "n", "a": "m", "c": "m"}


def test_a_second_fit_replaces_the_first():
    model = BeliefPropagation("majority").fit(DATA)
    assert model.fit(DATA.assign(label="k")).labels_.tolist() == ["k"] * 3


def test_misuse_is_explained():
    assert not hasattr(BeliefPropagation(), "labels_")
    with pytest.raises(InputError, match="worker"):
        BeliefPropagation().fit(DATA.drop(columns="worker"))
