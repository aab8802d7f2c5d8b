"""Several questions in one run. The truth throughout is what each gives when it is run alone."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdbp
from crowdbp import InputError
from crowdbp.io.saved.state import read_states

ALONE = {"topic": {}, "stars": {"scale": "1..5"}, "tags": {"multi_select": True}}
KINDS = {"scale": {"stars": "1..5"}, "multi_select": ["tags"]}
FORM = {"label": list(ALONE), **KINDS}
FLAGS = ["--scale", "stars=1..5", "--multi-select=tags"]
LABELS = [word for name in ALONE for word in ("--label", name)]
DATA = Path(__file__).parents[1] / "io" / "saved" / "data"


def make_form(tasks, seed):
    rng = np.random.default_rng(seed)
    topic, stars = rng.integers(0, 3, len(tasks)), rng.integers(1, 6, len(tasks))
    ticks, topics = rng.random((len(tasks), 2)) < 0.5, ["art", "law", "sport"]

    def row(n, noise):
        tags = ticks[n] ^ (rng.random(2) < noise / 2)
        return {
            "topic": topics[topic[n] if rng.random() >= noise else rng.integers(3)],
            "stars": int(np.clip(round(stars[n] + rng.normal(0, 3 * noise)), 1, 5)),
            "tags": "|".join(np.array(["long", "rude"])[tags]) or "[]",
        }

    rows = [
        {"task": task, "worker": f"w{w}", "text": f"on {task}"} | row(n, 0.1 + 0.06 * w)
        for n, task in enumerate(tasks)
        for w in rng.choice(6, 4, replace=False)
    ]
    truth = [{"task": task} | row(n, 0) for n, task in enumerate(tasks)]
    return pl.DataFrame(rows), pl.DataFrame(truth)


ANSWERS, TRUTH = make_form([f"t{n}x" for n in range(90)], 0)


def long(table):
    ids = [name for name in table.columns if name not in ALONE]
    return table.cast(pl.String).unpivot(index=ids, variable_name="question", value_name="label")


def assert_as_alone(table, name, alone):
    own = table.filter(question=name).select(alone.columns)
    texts = [c for c in alone.columns if not alone[c].dtype.is_float()]
    assert_frame_equal(
        *(t.cast(dict.fromkeys(texts, pl.String)) for t in (own, alone)), check_dtypes=False
    )


@pytest.fixture(scope="module")
def alone():
    gold = {name: TRUTH[:20].select("task", label=name) for name in ALONE}
    return {q: crowdbp.aggregate(ANSWERS, gold=gold[q], label=q, **ALONE[q]) for q in ALONE}


@pytest.mark.parametrize("gold", [TRUTH[:20], long(TRUTH[:20])], ids=["wide gold", "long gold"])
@pytest.mark.parametrize("by_column", [False, True])
def test_each_question_is_fitted_as_if_alone(by_column, gold, alone):
    asked = {"question": "question", **KINDS} if by_column else FORM
    result = crowdbp.aggregate(long(ANSWERS) if by_column else ANSWERS, gold=gold, **asked)
    for name, own in alone.items():
        for table in ("labels", "workers", "kappas", "confusion"):
            assert_as_alone(getattr(result, table), name, getattr(own, table))
        assert result.summary["questions"][name] == own.summary
    assert [result.summary[key] for key in ("tasks", "workers", "answers")] == [90, 6, 1080]
    assert result.labels.filter(question="topic")["p_long"].is_null().all()


def test_the_command_reads_a_form_from_a_pipe_and_writes_one_set_of_outputs(run, alone):
    TRUTH[:20].write_csv("gold.csv")
    outputs = ["--report", "r.html", "--summary", "s.json", "--doubtful-answers", "d.csv"]
    flags = ["--scale", "1..5", "--classes", "topic=art,law,sport", "--multi-select", "tags"]
    given = ["-", *LABELS, *flags, "--gold", "gold.csv", "--keep", "text", "-o", "l.csv"]
    done = run("aggregate", *given, *outputs, stdin=ANSWERS.write_csv())
    labels = pl.read_csv("l.csv", infer_schema=False)
    assert labels.columns[:3] == ["question", "task", "text"]
    assert labels.filter(question="topic")["label"].equals(alone["topic"].labels["label"])
    assert "stars: 360 answers from 6 workers" in done.stderr
    assert list(json.loads(Path("s.json").read_text())["questions"]) == list(ALONE)
    page = Path("r.html").read_text()
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids)) and set(re.findall(r'href="#([^"]+)"', page)) <= set(ids)
    assert page.count("<article") == 3 and page.count("<html") == 1


def test_a_bare_flag_before_a_file_still_covers_the_job(run):
    ANSWERS.write_csv("answers")
    assert (
        "with 2 options" in run("aggregate", "--multi-select", "answers", "--label", "tags").stderr
    )


def test_wide_has_a_row_a_task_even_where_a_question_was_not_asked():
    answers = long(ANSWERS).filter((pl.col("task") != "t0x") | (pl.col("question") != "topic"))
    asked = {"question": "question", "keep": "text", **KINDS}
    tall, wide = (crowdbp.aggregate(answers, wide=w, **asked).labels for w in (False, True))
    assert wide.columns[:5] == ["task", "text", *ALONE] and len(wide) == 90
    assert wide.filter(task="t0x").select("text", "topic").row(0) == ("on t0x", None)
    both = tall.filter(question="stars").join(wide, on="task")
    assert (both["score"] == both["stars_score"]).all() and len(both) == 90


def test_pandas_ids_and_labels_keep_their_types_where_the_questions_agree():
    answers = pd.DataFrame(
        {"task": [1, 1, 2] * 2, "worker": [7, 8, 7] * 2, "label": [0, 0, 1, 5, 5, 6]}
    )
    labels = crowdbp.aggregate(
        answers.assign(q=["a", "a.", "A", "b", "b", "b"]), question="q"
    ).labels
    rows = labels[["question", "task", "label"]].to_numpy().tolist()
    assert rows == [["a", 1, 0], ["a", 2, 1], ["b", 1, 5], ["b", 2, 6]]


def test_files_need_not_have_every_question_and_every_row_is_counted(tmp_path):
    (tmp_path / "ann.csv").write_text("task;q;label\n1;a;x\n;;\n1;b;y\n1;;z\n2;c;free text\n")
    (tmp_path / "bo.csv").write_text("task,q,label\n1,b,y\n1,a,x\n")
    (tmp_path / "cy.csv").write_text("task,q,label\n1,B,y\n")
    summary = crowdbp.aggregate(tmp_path, question="q=a,b", worker_from_file=True).summary
    assert [own["workers"] for own in summary["questions"].values()] == [2, 3]
    assert summary["skipped"] == {"blank row": 1, "blank question": 1, "another question": 1}
    assert summary["rows_read"] == 8


def test_an_export_with_two_questions_is_never_pooled():
    export = ANSWERS.select(
        HITId="task", WorkerId="worker", AssignmentId=pl.int_range(pl.len()),
        **{f"Answer.{name}": name for name in ("topic", "stars")},
    )  # fmt: skip
    result = crowdbp.aggregate(export, label=["topic", "stars"])
    assert_as_alone(result.labels, "stars", crowdbp.aggregate(export, label="stars").labels)
    with pytest.raises(InputError, match="different questions"):
        crowdbp.aggregate(export, label="*")
    same = export.with_columns(**{"Answer.stars": "Answer.topic"})
    assert crowdbp.aggregate(same, label="*").summary["tasks"] == 180


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scale": {"star": "1..5"}}, "no question 'star' for --scale"),
        ({"scale": {"s*": "1..5", "stars": "0..5"}}, "names the question 'stars' twice"),
        ({"scale": {"tags": "1..5"}}, "either --scale or --multi-select"),
        ({"scale": "1..5"}, "Question 'topic'"),
        ({"label": ["topic", "Topic"]}, "twice"),
        ({"question": "text"}, "either --question or several"),
        ({"gold": TRUTH.select("task", label="topic")}, "needs a column called question"),
        ({"gold": {"t0x": "art"}}, "from each question"),
        ({"gold": long(TRUTH).with_columns(question=pl.lit("age"))}, "Name them alike"),
    ],
)
def test_what_cannot_be_meant_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        crowdbp.aggregate(ANSWERS, **FORM | options)


def test_a_column_of_ids_is_not_taken_for_questions():
    with pytest.raises(InputError, match="names 360 questions"):
        crowdbp.aggregate(ANSWERS.with_row_index("n"), question="n", label="topic")


def test_gold_may_cover_some_questions_only():
    blank = TRUTH[:5].with_columns(stars=None).drop("tags").rename({"topic": "topic_gold"})
    for gold in (blank, {"topic": dict(TRUTH[:5, :2].rows())}):
        each = crowdbp.aggregate(ANSWERS, gold=gold, **FORM).summary["questions"]
        assert [own["gold"] for own in each.values()] == [5, 0, 0]


@pytest.mark.parametrize("wide", [False, True])
def test_evaluate_scores_each_question_as_if_alone(wide, run, alone):
    gold = TRUTH[:20]
    crowdbp.aggregate(ANSWERS, gold=gold, wide=wide, labels="l.csv", **FORM)
    long(TRUTH).write_csv("truth.csv")
    gold.write_csv("gold.csv")
    flags = FLAGS * wide  # which the probabilities otherwise show
    done = run(
        "evaluate", "l.csv", "truth.csv", "--gold", "gold.csv", "--summary", "s.json", *flags
    )
    found = json.loads(Path("s.json").read_text())["questions"]
    assert done.stdout.startswith("question,metric,class,value\ntopic,tasks,,70\n")
    for name, key in (("topic", "accuracy"), ("stars", "rmse"), ("tags", "accuracy")):
        own = crowdbp.evaluate(alone[name], TRUTH[20:].select("task", label=name))
        assert found[name][key] == pytest.approx(getattr(own, key), abs=1e-5)


def test_a_kept_column_called_question_does_not_make_several():
    result = crowdbp.aggregate(ANSWERS.rename({"text": "question"}), label="topic", keep="question")
    assert crowdbp.evaluate(result, TRUTH.select("task", label="topic")).tasks == 90


def test_next_shares_one_budget_and_one_limit_among_the_questions():
    result = crowdbp.aggregate(ANSWERS, keep="text", **FORM)
    pairs = crowdbp.next_answers(result, 40).pairs
    assert len(pairs) == 40 and pairs["gain"].is_sorted(descending=True)
    assert pairs["question"].n_unique() > 1 and pairs.columns[:3] == ["question", "task", "text"]
    assert pairs.join(ANSWERS, on=["task", "worker"]).is_empty()
    capped = crowdbp.next_answers(result, 40, max_per_worker=4).pairs
    assert len(capped) > 10 and capped["worker"].value_counts()["count"].max() <= 4
    some = pairs.filter(question=pairs["question"][0]).select("question", "task", "worker")
    chosen = crowdbp.next_answers(result, 40, available=some).pairs
    assert len(chosen) and chosen.join(some, on=some.columns, how="anti").is_empty()


def test_arrow_tables_come_back_as_arrow():
    result = crowdbp.aggregate(ANSWERS.to_arrow(), keep="text", **FORM)
    assert result.labels.take([0])["question"].to_pylist() == ["topic"]
    assert crowdbp.next_answers(result, 5).pairs.num_rows == 5


def test_a_review_of_several_questions_comes_back_as_gold():
    sheet = crowdbp.review(ANSWERS, 12, **FORM).sheet.drop("decision")
    filled = sheet.join(long(TRUTH).rename({"label": "decision"}), on=["question", "task"])
    gold = filled.filter(pl.col("question") != "tags")
    each = crowdbp.estimate(ANSWERS, gold=gold, **FORM).result.summary["questions"]
    assert [own["gold"] for own in each.values()] == [4, 4, 0]


def test_a_warm_start_keeps_scales_and_the_questions_that_a_batch_does_not_ask(tmp_path):
    batch, state = make_form([f"n{n}x" for n in range(20)], 1)[0], tmp_path / "state"
    crowdbp.aggregate(ANSWERS, save=state, **FORM)
    warm = crowdbp.aggregate(batch, label=["stars", "topic"], warm_start=state, save=state)
    whole = crowdbp.aggregate(pl.concat([batch, ANSWERS]), label="stars", scale="1..5")
    assert_as_alone(warm.labels, "stars", whole.labels[:20])
    crowdbp.aggregate(batch, label="tags", multi_select=True, warm_start=state, save=state)
    saved = {s.name: (s.scale, s.graph.n_answers) for s in read_states(state)}
    assert saved == {"topic": (None, 440), "stars": ("1..5", 440), "tags": (None, 880)}
    with pytest.raises(InputError, match="saved for the questions"):
        crowdbp.aggregate(batch.rename({"topic": "label"}), warm_start=state)
    with pytest.raises(InputError, match="one question alone"):
        crowdbp.aggregate(batch, warm_start=whole, **FORM)


def test_the_sample_of_version_2_opens_whole():
    colour, size = read_states(DATA / "version-2.state")
    assert [(s.name, s.scale) for s in (colour, size)] == [("colour", None), ("size", "s,m,l")]
    assert colour.classes[colour.graph.label].to_list() == ["red", "red", "blå", "red"]
    assert size.classes[size.graph.label].to_list() == ["s", "m", "l", "l"]
    assert (size.tasks.to_list(), size.workers.to_list()) == (["007", "b"], ["ann", "bo"])
    assert size.classes[int(size.graph.gold[1])] == "l" and colour.graph.gold.max() == -1
