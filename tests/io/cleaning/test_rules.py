"""The rules that hold for every input: classes, repeats, skipping and gold."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from crowdbp.errors import InputError
from crowdbp.io.cleaning.numbering import Numbering
from crowdbp.io.side_tables.lookups import positions, read_labels, read_pairs
from tests.io.checks import delimited, gold_of, load, noted, read, refusal, triples


def table(*rows, columns=("task", "worker", "label")):
    return pl.DataFrame(rows, schema=dict.fromkeys(columns, pl.String), orient="row")


def labelled(*labels):
    return table(*((str(i // 3), str(i % 3), label) for i, label in enumerate(labels)))


def test_spellings_are_one_class_named_by_the_most_used():
    crowd = load(labelled("yes ", "Yes", "Yes", "1.0", "1", "1", "e\u0301", "é", "é", "01", "1.10"))
    assert crowd.classes.to_list() == ["01", "1", "1.10", "Yes", "é"]
    assert noted(crowd, "'yes ' as 'Yes'")


def test_classes_do_not_depend_on_row_order():
    labels = ["b", "B", "10", "9", "-1", "a"]
    for order in (labels, labels[::-1]):
        assert load(labelled(*order)).classes.to_list() == ["-1", "9", "10", "a", "B"]


def test_given_classes():
    crowd = load(labelled("a", "A", "Pass", "ERROR", " "), classes=["pass", "A", "a", "unused"])
    assert crowd.classes.to_list() == ["pass", "A", "a", "unused"]
    assert [label for _, _, label in triples(crowd)] == ["a", "A", "pass"]
    assert crowd.skipped == {"blank label": 1, "not one of --classes": 1}
    assert "'a'" in refusal(labelled("a"), classes="x,y")
    assert "once" in refusal(labelled("a"), classes="a,a")


def test_every_row_is_accounted_for():
    rows = [(" 1", "a", "x"), ("1 ", "a ", "y"), (" ", "a", "x"), ("2", None, "x"), ("3", "c", "")]
    crowd = load(table(*rows, ("1", "A", "y")))
    assert triples(crowd) == [("1", "a", "y"), ("1", "A", "y")]
    reasons = ["blank task", "blank worker", "blank label", "repeated answer"]
    assert crowd.skipped == dict.fromkeys(reasons, 1)
    rows_read = crowd.n_answers + sum(crowd.skipped.values())
    assert (rows_read, crowd.n_tasks, crowd.graph.n_workers) == (6, 1, 2)
    assert crowd.classes.to_list() == ["y"]


@pytest.mark.parametrize(("rule", "left"), [("last", "z"), ("first", "x"), ("all", "xyz")])
def test_repeats(rule, left):
    rows = read(table(*(("1", "a", label) for label in ["x", "y", "z", ""])), repeats=rule)
    assert "".join(label for _, _, label in rows) == left


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("2024-03-01T09:00:00Z", "2024-03-01T10:00:00+02:00"),
        ("2024-03-01 10:00:00 UTC", "2024-03-01 9:59:59.5 UTC"),
        ("Fri Mar 01 08:00:00 PST 2019", "Wed Feb 20 11:01:41 PST 2019"),
        ("Sun Nov 03 01:10:00 PST 2019", "Sun Nov 03 01:50:00 PDT 2019"),
        ("10/1/2024 9:00", "9/30/2024 9:00"),
        ("1/10/2024 9:00", "30/9/2024 9:00"),
        ("3/1/24 1:00 PM", "3/1/24 12:30 AM"),
        ("01.10.2024", "02.09.2024"),
        ("1 April 2024", "Mar 2, 2024"),
        ("2024/03/01 1:10:00 PM GMT+1", "2024/03/01 1:50:00 PM GMT+2"),
        ("2024-03-01T10:00:00.5+0100", "2024-03-01T10:00+01:00"),
        ("2024-03-01 10:00 CET", "01-Mar-24 9:00"),
        ("13/3/24 9:00pm", "13/3/24 10:00am"),
        ("1700000001", "999999999"),
        ("45366.4", "2024-02-20"),
    ],
)
def test_the_later_answer_stands_by_its_time(later, earlier):
    rows = [("1", "a", "new", later), ("1", "b", "", ""), ("1", "a", "old", earlier)]
    answers = table(*rows, columns=("task", "worker", "label", "timestamp"))
    assert read(answers) == [("1", "a", "new")]
    assert read(answers, repeats="first") == [("1", "a", "old")]


def test_times_that_do_not_settle_the_order():
    def timed(first, second):
        rows = [("1", "a", "x", first), ("1", "a", "y", second)]
        return table(*rows, columns=("task", "worker", "label", "time"))

    assert "day or the month" in refusal(timed("1/2/2024", "2/1/2024"))
    assert read(timed("12.5", "3.1")) == [("1", "a", "y")]  # seconds spent, so file order holds
    assert noted(load(timed("noon", "dawn")), "file order")


def test_free_text_is_refused():
    sentences = labelled(*(f"I think that it is {i}" for i in range(12)))
    assert "free text" in refusal(sentences)
    ids = pl.DataFrame({"task": np.arange(60_000) // 3, "worker": 1, "label": np.arange(60_000)})
    assert "10,000 classes" in refusal(ids)
    assert load(ids, classes=[0, 3]).n_answers == 2


def test_many_classes_are_not_free_text():
    rows = np.arange(3000)
    crowd = load(pl.DataFrame({"task": rows // 3, "worker": rows % 3, "label": rows // 3}))
    assert crowd.graph.n_classes == 1000


ANSWERS = pd.DataFrame({"task": [7, 8, 9], "worker": "a", "label": [0, 1, 1]})


@pytest.mark.parametrize(
    "gold",
    [
        {7: 1, 8: None},
        {"007": "1.0"},
        {7.0: True},
        pd.Series([1, np.nan], index=[7, 8]),
        pd.DataFrame({"item": ["7", "7"], "true_label": [1, 1]}),
        pl.DataFrame({"task": [7, 99], "label": [1, 0], "answers": 3}),
    ],
)
def test_gold_in_any_type(gold):
    assert gold_of(load(ANSWERS, gold)) == {7: 1}


def test_gold_in_another_case_or_with_a_new_class():
    crowd = load(labelled("b", "d", "d", "d"), {"0": " D", "1": "a"})
    assert crowd.classes.to_list() == ["a", "b", "d"]
    assert gold_of(crowd) == {"0": "d", "1": "a"}
    assert [label for _, _, label in triples(crowd)] == ["b", "d", "d", "d"]
    assert noted(crowd, "Only the gold names 'a'")


def test_gold_that_cannot_be_used(save):
    answers = table(("T1", "a", "x"), ("T2", "a", "y"))
    assert "'t1' is not 'T1'" in refusal(answers, {"t1": "x"})
    assert noted(load(answers, {"t1": "x", "T2": "y"}), "'t1' is not 'T1'")
    assert "no gold label is one of the classes" in refusal(answers, {"T1": "0", "T2": "1"})
    assert "one label for each" in refusal(answers, save("task,label\nT1,x\nT1,y\n"))
    assert "no gold labels" in refusal(answers, save("task,label\n"))


def test_gold_without_a_header_loses_no_row(save):
    path = save("T1,x\nT2,y\n")
    with pytest.raises(InputError, match="called task"):
        read_labels(path)
    assert read_labels(save("T1,x\nT2,x\n")).rows() == [("T1", "x"), ("T2", "x")]


def test_our_own_labels_are_read_back(save):
    rows = [
        ("task", "label", "confidence", "answers", "tie", "p_=a"),
        ("'=1", "'=a", 0.9, 3, "false", 0.9),
    ]
    assert read_labels(save(delimited(rows)), keep=True).rows() == [("=1", "=a", 0.9, 0.9)]


def test_pairs_and_positions(save):
    pairs = read_pairs(save("Rater;Item\nann;007\nbo;\n"))
    assert pairs.rows() == [("007", "ann")]
    assert positions(pl.Series(["7", "x", None, "7"]), pl.Series(["007", "7"])).tolist() == [
        1,
        -1,
        -1,
        1,
    ]


@pytest.mark.parametrize("kind", ["dense", "sparse", "negative", "float", "text", "changing"])
def test_numbering_agrees_with_a_dictionary(kind):
    random = np.random.default_rng(1)
    numbering, known = Numbering(), {}
    for batch in range(3):
        values = pl.Series(random.integers(20_000, size=15_000)).scatter([3, 99], None)
        values = {
            "sparse": values * 10**batch * 1000,
            "negative": values - batch,
            "float": values / 4,
            "text": "id " + values.cast(pl.String),
            "changing": values.cast(pl.String if batch == 1 else pl.Int32),
        }.get(kind, values)
        expected = [-1 if v is None else known.setdefault(str(v), len(known)) for v in values]
        assert numbering.add(values).tolist() == expected
    assert list(map(str, numbering.values())) == list(known)


def test_decoration_makes_no_new_class():
    yes = ["**Yes**", "**Yes**", "Yes.", "**yes.**", "_Yes_.", "`yes`", "\uff39\uff45\uff53", "Yes"]
    crowd = load(labelled(*yes, "\uff12", "2.", "*", "**", "A*", "A", "...", "__label__a"))
    assert crowd.classes.to_list() == ["2.", "*", "**", "...", "__label__a", "A", "A*", "Yes"]


def test_missing_among_numbers():
    answers = labelled("1", "2.5", "NA", "None", "null", "NaN")
    crowd = load(answers, {"0": "1", "1": "NA"})
    assert (crowd.classes.to_list(), crowd.skipped) == (["1", "2.5"], {"blank label": 4})
    assert load(answers, classes="1,NA").n_answers == 2
    assert "None" in load(labelled("1", "None", "many")).classes.to_list()


def repeated(name, value, tasks=30, again=30):
    """Three workers, who answer some tasks twice."""
    rows = [(t, w, turn) for turn in (0, 1) for t in range(again if turn else tasks) for w in "abc"]
    cells = [
        (str(t), w, "xy"[(t + turn * (t % 3)) % 2], str(value(t, w, turn))) for t, w, turn in rows
    ]
    return table(*cells, columns=("task", "worker", "label", name))


@pytest.mark.parametrize("again", [1, 30])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("system", lambda t, w, turn: turn),
        ("order", lambda t, w, turn: ["AB", "BA"][turn]),
        ("arm", lambda t, w, turn: turn),
        ("summary", lambda t, w, turn: f"text {turn} about {t} " * 30),
        ("meta", lambda t, w, turn: f'{{"criterion": "c{turn}", "id": "{t}{w}{turn}"}}'),
    ],
)
def test_repeats_that_a_column_tells_apart(name, value, again):
    answers = repeated(name, value, again=again)
    assert f"differ in '{name}" in refusal(answers)
    assert load(answers, repeats="last").n_answers == 90
    key = "meta.criterion" if name == "meta" else name
    assert load(answers, task=["task", key]).n_answers == 90 + 3 * again


@pytest.mark.parametrize("again", [1, 30])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("annotation_id", lambda t, w, turn: f"{t}{w}{turn}"),
        ("page", lambda t, w, turn: f"{t // 5}{w}{turn}"),
        ("when", lambda t, w, turn: f"2024-03-0{turn + 1}"),
        ("seconds", lambda t, w, turn: 3 + turn),
        ("confidence", lambda t, w, turn: turn),
        ("system", lambda t, w, turn: t % 2),
        ("label_text", lambda t, w, turn: (t + turn * (t % 3)) % 2),
    ],
)
def test_repeats_that_are_only_repeats(name, value, again):
    assert load(repeated(name, value, again=again)).n_answers == 90


def test_a_large_job_is_checked_on_some_of_its_tasks(monkeypatch):
    monkeypatch.setattr("crowdbp.io.cleaning.keys._WATCHED", 50)
    monkeypatch.setattr("crowdbp.io.sources.frames.BATCH_ROWS", 100)
    assert "'arm'" in refusal(repeated("arm", lambda t, w, turn: turn, 300, 300))


def test_a_sheet_with_a_task_in_several_rows(save):
    rows = [f"{t},{system},x,{'xy'[t % 2]}" for t in range(4) for system in "pq"]
    assert "'system'" in refusal(save("\n".join(["item,system,rater1,rater2", *rows])))


@pytest.mark.parametrize("name", ["reviewer_decision", "Ann", "reviewer", "corrected", "label_2"])
def test_gold_with_a_second_column_of_labels(save, name):
    answers, gold = (
        labelled(*"xyxyxy"),
        save(f"task,label,confidence,{name}\n0,x,0.6,y\n1,y,0.9,\n"),
    )
    assert f"'label', '{name}'. Choose with --gold-label" in refusal(answers, gold)
    assert gold_of(load(answers, gold, gold_label=name)) == {"0": "y"}


def test_gold_with_other_columns(save):
    checked = save("task,label,verified,reviewer,final_by\n0,x,yes,ann,bo\n1,y,no,bo,cy\n")
    assert gold_of(load(labelled(*"xyxyxy"), checked)) == {"0": "x", "1": "y"}
    rows = ["task,label,label_name,fold,notes,final", "0,0,no,1,1,0", "1,1,yes,0,,", "2,1,yes,1,,1"]
    assert gold_of(load(labelled(*"010101"), save("\n".join(rows)))) == {"0": "0", "1": "1"}
