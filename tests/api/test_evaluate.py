import io
import json
from math import log
from pathlib import Path

import pandas as pd
import pytest

import crowdbp

LABELS = """task,label,confidence,answers,tie,p_cat,p_dog
1,cat,0.9,3,false,0.9,0.1
2,cat,0.6,3,false,0.6,0.4
3,dog,0.65,3,false,0.35,0.65
4,dog,0.95,3,false,0.05,0.95
5,dog,0.7,3,false,0.3,0.7
"""
TRUTH = {4: "dog", 3: "Dog ", 2: "dog", 1: "CAT", 9: "cat"}


@pytest.fixture
def labels():
    return pd.read_csv(io.StringIO(LABELS))


def test_scores_match_a_worked_example(labels):
    found = crowdbp.evaluate(labels, TRUTH)
    assert (found.tasks, found.unlabelled, found.accuracy) == (4, 1, 0.75)
    assert found.by_class["class"].tolist() == ["cat", "dog"]
    assert found.by_class.iloc[:, 1:].to_numpy().ravel() == pytest.approx(
        [1, 1 / 2, 1, 2 / 3, 3, 1, 2 / 3, 4 / 5]
    )
    assert found.macro_f1 == pytest.approx((2 / 3 + 4 / 5) / 2)
    assert found.log_loss == pytest.approx(-log(0.9 * 0.4 * 0.65 * 0.95) / 4)
    assert found.calibration_error == pytest.approx((abs(1.25 - 1) + abs(1.85 - 2)) / 4)


def test_gold_is_left_out(labels):
    assert crowdbp.evaluate(labels, TRUTH, gold={2: "dog"}).accuracy == 1


def test_a_class_that_no_label_has_is_wrong_at_the_floor(labels, caplog):
    found = crowdbp.evaluate(labels, {1: "cat", 2: "fox"})
    assert (found.accuracy, found.log_loss) == (0.5, pytest.approx(-log(0.9e-6) / 2))
    assert "No label is 'fox'" in caplog.text


def test_bare_labels_get_accuracy_alone(labels):
    found = crowdbp.evaluate(labels.set_index("task")["label"], TRUTH)
    assert (found.accuracy, found.log_loss, found.calibration_error) == (0.75, None, None)


def test_sets_are_right_only_as_a_whole():
    found = crowdbp.evaluate(
        {1: "a|b", 2: "a", 3: ""}, {1: "b|a", 2: "a|b", 3: ""}, multi_select=True
    )
    assert found.accuracy == pytest.approx(2 / 3)
    assert found.by_class["recall"].to_list() == [1, 0.5]


@pytest.mark.parametrize(
    ("truth", "word"), [({"x": "cat"}, "no task in common"), ({1: 0, 3: 1}, "Spell them alike")]
)
def test_a_truth_that_does_not_fit_is_refused(labels, truth, word):
    with pytest.raises(crowdbp.InputError, match=word):
        crowdbp.evaluate(labels, truth)


def test_a_confidence_in_percent_is_refused(labels):
    with pytest.raises(crowdbp.InputError, match="confidence must lie between 0 and 1"):
        crowdbp.evaluate(labels.assign(confidence=90), TRUTH)


def test_the_command_writes_a_table_and_json(run):
    Path("labels.csv").write_text(LABELS)
    Path("truth.csv").write_text("task;label\n1;cat\n2;dog\n")
    done = run("evaluate", "labels.csv", "truth.csv", "--summary", "scores.json")
    assert done.stdout.splitlines()[:3] == ["metric,class,value", "tasks,,2", "accuracy,,0.5"]
    assert "f1,cat,0.666667" in done.stdout
    assert json.loads(Path("scores.json").read_text())["calibration"][0]["tasks"] == 1


def test_guarded_formulas_still_match_their_truth(run):
    Path("answers.csv").write_text("task,worker,label\n=A1,w,=B1\n=A2,w,plain\n")
    Path("truth.csv").write_text("task,label\n=A1,=B1\n=A2,plain\n")
    run("aggregate", "answers.csv", "-o", "labels.csv", "--model", "majority")
    scores = run("evaluate", "labels.csv", "truth.csv").stdout
    assert "accuracy,,1.0" in scores
    assert "f1,'=B1,1.0" in scores


@pytest.mark.parametrize(
    ("truth", "options"),
    [
        ("task,label\n0,True\n1,True\n", {}),
        ('task,label\n0,"[1]"\n1,"[1]"\n', {}),
        ("task,label\n0,1\n1,1\n2,NA\n", {}),
        ("1\n1\n\n", {}),
        ("1\n\n1\n0\n", {"gold": {"2": 0}}),
        ("task,label,decision\n0,0,1\n1,0,1\n", {"gold_label": "decision"}),
        ("photo,topic,size\n0,1,5\n1,1,6\n", {"task": "photo", "label": "topic"}),
    ],
)
def test_the_truth_is_read_as_gold_is(tmp_path, truth, options):
    (path := tmp_path / "truth.csv").write_text(truth)
    found = crowdbp.evaluate({"0": "1", "1": "0", "2": "0"}, path, **options)
    assert (found.tasks, found.accuracy) == (2, 0.5)


@pytest.mark.parametrize("gold", [None, {"a": "x"}])
def test_the_tables_are_in_the_library_of_the_labels(gold):
    labels = pd.DataFrame({"task": ["a", "b", "c"], "label": ["x", "y", "x"]})
    found = crowdbp.evaluate(labels, {"a": "x", "b": "y", "c": "y"}, gold=gold)
    assert isinstance(found.by_class, pd.DataFrame)
    assert isinstance(found.calibration, pd.DataFrame)
