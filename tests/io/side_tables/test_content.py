"""Reading predictions, features and text, and carrying them through every kind of job."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdbp
from crowdbp.models import content

ANSWERS = pl.DataFrame(
    {
        "task": [*"aabbcc"],
        "worker": [*"uvuvuv"],
        "label": ["cat", "cat", "dog", "dog", "cat", "dog"],
    }
)


def read(tmp_path, text, option="predictions", answers=ANSWERS, **options):
    (path := tmp_path / "given.csv").write_text(text)
    question = crowdbp.aggregate(answers, **{option: path}, **options).questions[0].question
    return getattr(question.content, option).values, question.notices


@pytest.mark.parametrize(
    "text",
    [
        "task,p_cat,p_dog\na,0.9,0.1\nb,0.2,0.8\nc,0.5,0.5\n",
        "task,Dog,CAT,note\nc,0.5,0.5,x\nb,0.8,0.2,\na,0.1,0.9,y\n",
        "task;p_cat;p_dog\na;0,9;0,1\nb;0,2;0,8\n;;\nc;0,5;0,5\na;0,9;0,1\n",
        "task,label,confidence,p_cat,p_dog\na,cat,1,90%,10%\nb,dog,1,20%,80%\nc,cat,1,50%,50%\n",
        "task,P cat,prob_dog\na,0.9,0.1\nb,0.2,0.8\nc,0.5,0.5\n",
        "task,p_dog\na,0.1\nb,0.8\nc,0.5\n",
    ],
)
def test_predictions_as_people_write_them(tmp_path, text):
    assert read(tmp_path, text)[0] == pytest.approx(np.array([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]]))


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("predictions", "task,p_cat,p_dog\nx,1,0\n", "no task of the answers. It names 'x'"),
        ("predictions", "task,p_0,p_1\na,1,0\n", "but the classes are 'cat'"),
        ("predictions", "task,p_cat,p_dog,p_fox\na,0.5,0.2,0.3\n", "name them all with --classes"),
        (
            "predictions",
            "task,p_cat,p_dog\na,0.5,0.2\n",
            "'a' has probabilities that add up to 0.7",
        ),
        ("predictions", "task,p_cat,p_dog\na,1,0\nb,2.5,-1.5\n", "'b' has 2.5, but a probability"),
        ("predictions", "task,p_cat,p_dog\na,1,0\nb,,1\n", "'b' has no value under 'p_cat'"),
        ("predictions", "task,p_cat,p_dog\na,1,0\na,0,1\n", "'a' has rows that differ"),
        ("predictions", "task,p_cat,p_dog\n", "holds no predictions"),
        ("features", "task,x,y\na,1,2\nb,NaN,3\n", "'b' has no value under 'x'"),
        ("features", "task,x,y\na,1,2\nb,3,red\n", "'red', which is no finite number"),
        ("features", "task,x,y\na,1,2\n,3,4\n", "a row has no task"),
        ("features", 'task,x\na,"[1, 2]"\nb,[3]\n', "'b' has no list of 2"),
    ],
)
def test_faults_are_named(tmp_path, option, text, message):
    with pytest.raises(crowdbp.InputError, match=message):
        read(tmp_path, text, option)


def test_tasks_without_a_row_are_reported(tmp_path):
    notices = read(tmp_path, "task,x\na,1\nb,2\n", "features")[1]
    assert any("has no row for 1 task: 'c'" in notice for notice in notices)


def test_a_column_of_words_among_the_features_is_left_out_and_reported(tmp_path):
    values, notices = read(tmp_path, "task,x,note\na,\u22121,ok\nb,2,\nc,3,odd\n", "features")
    assert values.tolist() == [[-1], [2], [3]]
    assert any("hold no numbers, 'note'" in notice for notice in notices)


def test_levels_of_a_scale_give_their_mean(tmp_path):
    answers = ANSWERS.with_columns(label=pl.Series(["low", "mid", "high", "high", "low", "low"]))
    text = "task,p_high,p_low,p_mid\na,0,0.5,0.5\nb,1,0,0\nc,0.25,0.75,0\n"
    assert read(tmp_path, text, answers=answers, scale="low,mid,high")[0].ravel() == pytest.approx(
        [1.5, 3, 1.5]
    )


def test_a_column_of_embeddings_and_the_callers_own_ids():
    answers = ANSWERS.to_pandas().assign(task=[7, 7, 8, 8, 9, 9])
    features = pd.DataFrame({"task": [9, 8, 7, 3], "v": list(np.arange(8.0).reshape(4, 2))})
    result = crowdbp.aggregate(answers, features=features)
    assert result.labels["task"].tolist() == [7, 8, 9, 3]
    assert result.questions[0].question.content.features.values[0].tolist() == [6, 7]


@pytest.mark.parametrize("text", [["", "!", "x"], ["same"] * 3, ["\u200b"] * 3])
def test_text_with_nothing_to_learn_leaves_the_labels(text):
    tasks = pl.DataFrame({"task": [*"abc"], "t": text})
    labels = crowdbp.aggregate(ANSWERS, task_table=tasks, text="t").labels
    assert labels["p_cat"].to_list() == pytest.approx(
        crowdbp.aggregate(ANSWERS).labels["p_cat"].to_list()
    )


def test_what_cannot_be_done_is_refused(monkeypatch):
    with pytest.raises(crowdbp.InputError, match="Leave out --model"):
        crowdbp.aggregate(ANSWERS, predictions="p.csv", model="majority")
    with pytest.raises(crowdbp.InputError, match="has any text"):
        crowdbp.aggregate(ANSWERS.with_columns(t=pl.lit(" ")), text="t")
    monkeypatch.setattr(content, "find_spec", lambda _: None)
    with pytest.raises(crowdbp.InputError, match=r"crowdbp\[learn\]. Run: pip install"):
        crowdbp.aggregate(ANSWERS, text="t")


def test_every_kind_of_question_and_output(run, examples):
    form = pl.read_csv(examples / "form.csv").filter(pl.int_range(pl.len()).over("task") < 2)
    form.filter(pl.col("task") > "ticket-020").write_csv("form.csv")
    asked = [
        "--label",
        "topic",
        "--label",
        "urgency",
        "--label",
        "flags",
        "--scale",
        "urgency=1..5",
    ]
    asked += [
        "--multi-select",
        "flags",
        "--task-table",
        examples / "form-tasks.csv",
        "--text",
        "text",
    ]
    outputs = ["--summary", "s.json", "--report", "r.html", "--workers", "w.csv", "--save", "state"]
    run(
        "aggregate", "form.csv", *asked, *outputs, "--estimates", "e.csv", "--wide", "-o", "out.csv"
    )
    for own in json.loads(Path("s.json").read_text())["questions"].values():
        assert own["findings"]["content"]["unanswered_tasks"] == 20
    both = pl.read_csv("out.csv").join(pl.read_csv(examples / "form-truth.csv"), on="task")
    new = both.filter(pl.col("task") <= "ticket-020")
    assert len(new) == 20
    assert (new["topic"] == new["topic_right"]).mean() > 0.8
    assert (new["flags"].fill_null("") == new["flags_right"].replace("[]", "")).mean() > 0.7
    assert "ticket" in run("next", "form.csv", *asked, "--budget", 20).stdout
    assert "ticket" in run("review", "form.csv", *asked, "--budget", 20).stdout


def test_predictions_for_some_questions():
    answers = ANSWERS.with_columns(size=pl.Series([*"sslllm"]))
    p = pl.DataFrame({"task": [*"abc"], "p_cat": [1.0, 0, 0.5], "p_dog": [0.0, 1, 0.5]})
    for given in (p.with_columns(question=pl.lit("label")), {"label": p}):
        each = crowdbp.aggregate(answers, label=["label", "size"], predictions=given).summary
        assert ["content" in own["findings"] for own in each["questions"].values()] == [True, False]


def test_a_warm_start_says_what_it_needs_again(run, examples):
    form = pl.read_csv(examples / "form.csv").select("task", "worker", label="topic")
    early = pl.col("task") <= "ticket-060"
    form.filter(early).write_csv("one.csv")
    form.filter(~early).write_csv("two.csv")
    text = ["--task-table", examples / "form-tasks.csv", "--text", "text"]
    run("aggregate", "one.csv", *text, "--save", "state")
    assert "was made with --text" in run("aggregate", "two.csv", "--warm-start", "state").stderr
    again = run("aggregate", "two.csv", "--warm-start", "state", *text, "-o", "warm.csv")
    assert "was made with" not in again.stderr
    assert pl.read_csv("warm.csv")["answers"].sum() == len(form)
