import json
import pickle

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdbp
from crowdbp.options import MODELS, OutputOptions

TABLES = [name for name, output, _ in OutputOptions.described() if output.table]

KINDS = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}


def frame(rows):
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


def test_every_exported_name_exists():
    assert all(getattr(crowdbp, name) is not None for name in crowdbp.__all__)
    assert not hasattr(crowdbp, "nothing")


def test_labels_beat_the_vote_and_have_the_promised_columns(crowd):
    answers, truth = crowd(2000)
    result = crowdbp.aggregate(answers)
    vote = crowdbp.aggregate(answers, "majority")
    assert list(result.labels) == ["task", "label", "confidence", "answers", "tie", "p_0", "p_1"]
    assert list(result.workers)[:6] == [
        *("worker", "answers", "accuracy", "accuracy_low", "accuracy_high", "verdict")
    ]
    right = (result.labels["label"] == truth).mean()
    assert right > (vote.labels["label"] == truth).mean() + 0.02
    assert result.summary["expected_accuracy"] == pytest.approx(right, abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_tables_come_back_in_the_kind_and_types_that_went_in(kind, crowd):
    answers, truth = crowd(biased=0.3, per_worker=100)
    answers = answers.assign(
        worker=answers["worker"] + 2**60, task="t" + answers["task"].astype(str)
    )
    answers.index = answers.index[::-1]
    table = KINDS[kind](answers)
    result = crowdbp.aggregate(table, gold={f"t{i}": truth[i] for i in range(20)})
    given_as = nw.from_native(table).schema
    for name in (*TABLES, "class_confusion"):
        assert type(getattr(result, name)) is type(table)
    labels, workers = nw.from_native(result.labels), nw.from_native(result.workers)
    assert [labels.schema["task"], labels.schema["label"]] == [given_as["task"], given_as["label"]]
    assert workers["worker"].to_list() == answers["worker"].unique().tolist()
    assert workers.schema["favours"] == nw.Int64
    assert workers["favours"].is_null().to_list() == (workers["verdict"] != "biased").to_list()
    assert nw.from_native(result.doubtful_answers).schema["worker"] == given_as["worker"]


@pytest.mark.parametrize("model", MODELS)
def test_only_gold_is_certain(model, tmp_path):
    answers = frame([(task, worker, task % 2) for task in range(40) for worker in range(60)])
    crowdbp.aggregate(answers, model, gold={0: 0, 1: 1}).write(tmp_path / "labels.csv")
    written = pd.read_csv(tmp_path / "labels.csv")
    assert written["label"].tolist() == [0, 1] * 20
    assert (written["confidence"] == 1).tolist() == [True] * 2 + [False] * 38
    assert written[["p_0", "p_1"]][2:].to_numpy().max() < 1


@given(
    st.lists(st.tuples(*[st.integers(0, n) for n in (5, 4, 3)]), min_size=1, max_size=25),
    st.sampled_from(["auto", "one-coin", "confusion", "majority"]),
)
def test_any_small_crowd_gives_consistent_tables_and_a_report(rows, model):
    result = crowdbp.aggregate(frame(rows), model)
    labels = result.labels
    p = labels.filter(like="p_").to_numpy()
    of_label = [row[f"p_{row['label']}"] for row in labels.to_dict("records")]
    assert of_label == p.max(axis=1).tolist() == labels["confidence"].tolist()
    assert p.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert labels["tie"].tolist() == ((p == p.max(axis=1)[:, None]).sum(axis=1) > 1).tolist()
    assert labels["task"].tolist() == list(dict.fromkeys(row[0] for row in rows))
    assert labels["answers"].sum() == result.summary["answers"] == len({row[:2] for row in rows})
    assert json.loads(json.dumps(result.summary, allow_nan=False)) == result.summary
    page = result.report()
    assert "nan%" not in page
    assert "None</" not in page


def test_many_classes_give_probabilities_on_request(crowd):
    answers, _ = crowd(300, classes=60)
    assert not any(name.startswith("p_") for name in crowdbp.aggregate(answers).labels)
    p = crowdbp.aggregate(answers, probabilities=True).labels.filter(like="p_")
    assert p.shape == (300, 60)
    assert p.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-4)


def test_confusion_and_doubts_name_the_worker_who_slipped():
    rows = [(f"t{task}", worker, "ab"[task % 2]) for task in range(20) for worker in "wxyz"]
    rows[3] = ("t0", "z", "b")
    result = crowdbp.aggregate(frame(rows))
    assert result.doubtful_answers.iloc[:, :4].to_numpy().tolist() == [["t0", "z", "b", "a"]]
    slips = result.confusion.query("label != answer")
    assert slips.to_numpy().tolist() == [["z", "a", "b", 1]]
    assert result.class_confusion["count"].tolist() == [39, 1, 40]
    assert sorted(result.kappas["kappa"]) == pytest.approx([0.9] * 3 + [1] * 3)


def test_wrong_gold_is_listed():
    rows = [(task, worker, "ab"[task % 2]) for task in range(40) for worker in "uvwxyz"]
    result = crowdbp.aggregate(frame(rows), gold={t: "ab"[t % 2] for t in range(20)} | {21: "a"})
    assert result.doubtful_gold.iloc[:, :3].to_numpy().tolist() == [[21, "a", "b"]]


def test_a_prior_that_the_model_cannot_use_gets_a_notice():
    result = crowdbp.aggregate(frame([(1, 1, 1), (1, 2, 1)]), "majority", prior="beta:2,1")
    assert result.notices == ["The majority model does not use the prior."]


def test_multi_select_gives_sets_and_their_expected_accuracy():
    sets = ["a|b", "b", "c|a", "c"] * 5
    result = crowdbp.aggregate(
        frame([(t, w, ticks) for t, ticks in enumerate(sets) for w in "xyz"]), multi_select=True
    )
    assert result.labels["label"].tolist()[:4] == ["a|b", "b", "a|c", "c"]
    assert (result.summary["tasks"], result.summary["classes"]) == (20, ["a", "b", "c"])
    assert result.summary["expected_accuracy"] == pytest.approx(result.labels["confidence"].mean())
    assert "option" in result.doubtful_answers
    assert crowdbp.evaluate(result, dict(enumerate(sets))).accuracy == 1
    assert "A label is a set of ticks" in result.report()


def test_a_label_matrix_keeps_its_silent_rows():
    result = crowdbp.aggregate(np.array([[0, 0, -1], [-1, -1, -1], [1, -1, 1]]))
    assert result.labels["answers"].to_list() == [2, 0, 2]
    assert "1 task with no answer" in result.report()


@pytest.mark.parametrize(
    "settings",
    [{"model": "best"}, {"threads": 0}, {"seed": -1}, {"seed": 0.5}, {"doubts": 0}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(crowdbp.InputError, match=next(iter(settings))):
        crowdbp.aggregate(frame([(1, 1, 1)]), **settings)


def test_editing_a_table_changes_nothing_else(crowd):
    answers, _ = crowd()
    result, untouched = crowdbp.aggregate(answers), crowdbp.aggregate(answers)
    result.labels.loc[0, ["task", "confidence", "p_0"]] = 77, 0.5, 0.5
    result.workers.loc[0, ["worker", "answers", "accuracy"]] = 77, 0, 0
    assert result.report() == untouched.report()
    assert answers.equals(crowd()[0])


def test_a_result_survives_pickling(crowd):
    result = crowdbp.aggregate(crowd()[0])
    assert pickle.loads(pickle.dumps(result)).workers.equals(result.workers)


def test_writing_never_replaces_the_input(tmp_path):
    (path := tmp_path / "answers.csv").write_text("task,worker,label\n1,a,x\n")
    result = crowdbp.aggregate(path)
    for write in (result.write, result.report, result.save, lambda p: crowdbp.aggregate(p, save=p)):
        with pytest.raises(crowdbp.InputError, match="is an input"):
            write(path)
    assert path.read_text() == "task,worker,label\n1,a,x\n"


@pytest.mark.parametrize("multi_select", [False, True])
@pytest.mark.parametrize("edited", ["labels", "workers"])
def test_editing_one_table_changes_no_other(crowd, edited, multi_select):
    """pandas 2 has no copy-on-write, so there this fails if a table shares its ids."""
    answers = crowd()[0]
    result, fresh = (
        crowdbp.aggregate(answers, "one-coin", multi_select=multi_select) for _ in "ab"
    )
    table = getattr(result, edited)
    for column in range(table.shape[1]):
        table.iloc[:, column] = table.iloc[::-1, column].array.copy()
    for name in {"labels", "workers", "confusion", "kappas", "doubtful_answers"} - {edited}:
        assert getattr(result, name).equals(getattr(fresh, name)), name
    assert result.summary == fresh.summary
