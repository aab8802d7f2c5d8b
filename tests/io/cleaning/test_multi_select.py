import numpy as np
import pandas as pd
import pytest

from crowdbp.data.beliefs import Beliefs
from crowdbp.outputs.tables import sets_of
from tests.io.checks import load, read, refusal, ticks_of


def answers(*labels):
    return pd.DataFrame({"task": 5, "worker": range(len(labels)), "label": labels})


@pytest.mark.parametrize(
    "both", ["b|a", "a\nb", "a; B", "a, b", '["a", "b"]', "['a', 'b']", ["a", "b"]]
)
def test_ways_to_list_ticks(both):
    table = answers(both, "a", "b", "b", "[]", None)
    assert "--multi-select" in refusal(table)
    crowd = load(table, multi_select=True)
    assert list(ticks_of(crowd).values()) == [{"a", "b"}, {"a"}, {"b"}, {"b"}, set()]
    assert (crowd.n_tasks, crowd.n_answers, crowd.skipped) == (1, 5, {"blank label": 1})


def test_labels_that_only_look_like_lists():
    labels = ["Yes", "Yes, surely", "[unclear]", "1,5", "1", "5"]
    assert [label for _, _, label in read(answers(*labels))] == labels
    assert read(answers("a|b"), classes=["a|b", "c"]) == [(5, 0, "a|b")]


def test_given_options_and_repeats():
    table = answers("a|b", "b|z", "z").assign(worker=[0, 0, 1])
    crowd = load(table, multi_select=True, classes=["b", "a"])
    assert ticks_of(crowd) == {(5, 0): {"b"}}
    assert crowd.skipped == {"not one of --classes": 1, "repeated answer": 1}


def test_gold_settles_every_option():
    table = answers("a|b", "c")
    assert load(table, {5: ["c", "A"]}, multi_select=True).graph.gold.tolist() == [1, 0, 1]
    assert "'d'" in refusal(table, {5: "a|d"}, multi_select=True)


def test_a_row_a_tick():
    table = answers("a", "b", "c", "a").assign(worker=[0, 0, 1, 0])
    crowd = load(table, pd.DataFrame({"task": 5, "label": ["a", "c"]}), multi_select=True)
    assert ticks_of(crowd) == {(5, 0): {"a", "b"}, (5, 1): {"c"}}
    rows_read = crowd.n_answers + sum(crowd.skipped.values())
    assert (rows_read, crowd.graph.gold.tolist()) == (4, [1, 0, 1])


def test_too_many_options():
    assert "1,000 options" in refusal(answers("|".join(map(str, range(1001)))), multi_select=True)


def test_fold():
    crowd = load(answers("a|b", "a", "b").assign(task=[5, 5, 2]), multi_select=True)
    yes = np.array([0.9, 0.75, 0.25, 0.5])
    beliefs = Beliefs.from_dense(np.stack([1 - yes, yes], axis=1))
    labels = sets_of(crowd.tasks[::2], crowd.options, np.array([2, 1]), beliefs).to_native()
    assert labels.round(6).to_dict("list") == {
        "task": [5, 2],
        "label": ["a|b", ""],
        "confidence": [0.675, 0.375],
        "answers": [2, 1],
        "tie": [False, True],
        "p_a": [0.9, 0.25],
        "p_b": [0.75, 0.5],
    }
