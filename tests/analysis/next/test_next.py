import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdbp
from crowdbp.analysis.next.gain import error_removed, information
from crowdbp.theory.simulate import simulate
from tests.analysis.crowds import answering

PAIR = ["task", "worker"]


def frame(graph):
    return pl.DataFrame({"task": graph.task(), "worker": graph.worker, "label": graph.label})


def sheet(rows, workers="abcde"):
    """A string of answers for each task, with a dot for none."""
    cells = [(i, u, x) for i, row in enumerate(rows) for u, x in zip(workers, row, strict=False)]
    table = pl.DataFrame(cells, schema=[*PAIR, "label"], orient="row")
    return table.filter(pl.col("label") != ".")


def ask(answers, budget, **options):
    return crowdbp.next_answers(answers, budget, **{"model": "one-coin"} | options)


@pytest.fixture(scope="module")
def crowd():
    return simulate(600, per_task=3, per_worker=60, prior="beta:6,2")


def test_gain_is_concave_and_never_trapped_at_zero():
    table = error_removed()
    slopes = np.diff(table, axis=1) / np.diff(np.arange(table.shape[1]) ** 2)
    assert (np.diff(slopes, axis=1) <= 1e-12).all()
    assert (slopes[:, 0] > 0).all()
    assert table.max() <= 1
    assert (np.diff(information(np.linspace(0, 0.99, 50))) > 0).all()


def test_the_promised_gain_is_what_the_answers_bring():
    crowd, rng = (
        simulate(20_000, per_task=2, per_worker=200, prior="beta:6,2"),
        np.random.default_rng(0),
    )
    answers = frame(crowd.graph)
    before = crowdbp.aggregate(answers, "one-coin")
    pairs = crowdbp.next_answers(before, 5000).pairs
    task, worker = pairs["task"].to_numpy(), pairs["worker"].to_numpy()
    label = answering(crowd.truth[task], crowd.accuracy[worker], rng).astype(np.int16)
    after = crowdbp.aggregate(
        pl.concat([answers, pairs[PAIR].with_columns(label=label)]), "one-coin"
    )
    right = [np.sum(result.labels["label"].to_numpy() == crowd.truth) for result in (before, after)]
    assert right[1] - right[0] == pytest.approx(pairs["gain"].sum(), rel=0.2)


def test_three_chosen_answers_beat_five_at_random():
    crowd = simulate(3000, per_task=12, per_worker=300)
    answers = frame(crowd.graph).sample(fraction=1, shuffle=True, seed=0)
    place = pl.int_range(pl.len()).over("task")
    bought = answers.filter(place < 2)
    for _ in range(4):
        pairs = ask(bought, 750, available=answers[PAIR]).pairs
        bought = pl.concat([bought, answers.join(pairs, on=PAIR, how="semi")])
    chosen, random = (
        np.mean(
            crowdbp.aggregate(x, "one-coin").labels.sort("task")["label"].to_numpy() == crowd.truth
        )
        for x in (bought, answers.filter(place < 5))
    )
    assert chosen > random


def test_a_split_task_comes_first_and_then_gains_less():
    pairs = ask(
        sheet(["xxxxx", "yyyyy", "xxxyx", "yyyyx", "xyxxx"] * 8 + ["xy...", "xxx.."]), 3
    ).pairs
    assert pairs["task"].to_list()[:2] == [40, 40]
    assert pairs["gain"][1] < pairs["gain"][0] / 2


@given(st.data(), st.integers(1, 40), st.integers(1, 4), st.booleans())
def test_offers_keep_every_rule(data, budget, cap, listed):
    rows = ["xyx", *data.draw(st.lists(st.text("xyz.", min_size=5, max_size=5), max_size=10))]
    answers = sheet(rows)
    listing = st.lists(st.tuples(st.integers(0, 12), st.sampled_from("abcdef")), min_size=1)
    available = pl.DataFrame(data.draw(listing), schema=PAIR, orient="row") if listed else None
    pairs = ask(answers, budget, available=available, max_per_worker=cap, gold={0: "x"}).pairs
    asked = pairs[PAIR].rows()
    assert len(set(asked)) == len(asked) <= budget
    assert not set(asked) & set(answers[PAIR].rows())
    assert not listed or set(asked) <= set(available.rows())
    assert 0 not in pairs["task"]
    assert (pairs["worker"].value_counts()["count"] <= cap).all()
    assert pairs["gain"].is_sorted(descending=True)
    assert pairs["gain"].is_between(0.001, 1).all()


@pytest.mark.parametrize("model", ["auto", "majority"])
def test_good_workers_are_preferred(crowd, model):
    pairs = ask(frame(crowd.graph), 100, model=model).pairs
    assert len(pairs) == 100
    assert crowd.accuracy[pairs["worker"]].mean() > np.quantile(crowd.accuracy, 0.7)


def test_a_worker_who_leans_to_the_common_class_is_passed_over():
    rng = np.random.default_rng(0)
    truth = (rng.random(2000) < 0.15).astype(int)
    columns = [answering(truth, 0.85, rng) for _ in range(4)] + [truth * (rng.random(2000) < 0.3)]
    rows = ["".join(map(str, row)) for row in zip(*columns, strict=True)]
    pairs = ask(sheet([*rows, "01"]), 1, model="confusion").pairs
    assert pairs["worker"][0] in "cd"


def test_a_short_flawless_record_does_not_win_the_budget():
    crowd = simulate(2000, 3, 300, "0.75:1")
    sure = np.flatnonzero(np.ptp(crowd.graph.label.reshape(-1, 3), axis=1) == 0)[:10]
    lucky = pl.DataFrame({"task": sure, "worker": 99, "label": crowd.graph.label[3 * sure]})
    answers = pl.concat([frame(crowd.graph), lucky], how="vertical_relaxed")
    pairs = ask(answers, 200, model="auto").pairs
    assert len(pairs) == 200
    assert 0 < (pairs["worker"] == 99).sum() <= 10


def test_newcomers_are_tried_out_and_new_tasks_come_first(crowd, caplog):
    available = pd.DataFrame([(i, u) for i in range(601) for u in range(32)], columns=PAIR)
    chosen = ask(frame(crowd.graph).to_pandas(), 100, available=available)
    assert chosen.pairs.dtypes["task"].kind == "i"
    assert {30, 31} <= set(chosen.pairs["worker"])
    assert chosen.summary["trials"] == 4
    assert 600 in set(chosen.pairs["task"][:10])
    assert "2 workers with no answers yet" in caplog.text


def test_an_echo_is_not_asked_what_its_source_has_answered():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=600)
    columns = [answering(truth, p, rng) for p in (0.8, 0.8, 0.8, 0.75)]
    rows = ["".join(map(str, row)) for row in zip(*columns, columns[3], strict=True)]
    assert ask(sheet(rows[:500] + [row[:4] for row in rows[500:]]), 50).pairs.is_empty()


def test_it_says_when_more_answers_are_not_worth_buying():
    chosen = ask(sheet(["xxxx.", ".yyyy", "x.xxx", "yy.yy", "xxx.x"] * 40), 50)
    assert chosen.pairs.is_empty()
    assert not chosen.summary["worth_buying_more"]
    assert "not worth buying" in repr(chosen)


def test_running_out_of_pairs_is_not_taken_for_saturation():
    available = pl.DataFrame({"task": [0, 1], "worker": ["c", "c"]})
    chosen = ask(sheet(["xy.", "yx.", "xxx", "yyy"]), 5, available=available)
    assert chosen.summary["answers"] == 2 and chosen.summary["worth_buying_more"]


def test_it_says_why_there_is_nothing_to_ask():
    assert "--classes" in repr(ask(sheet(["xx.", "x.x"]), 5))
    assert "gold" in repr(ask(sheet(["xy.", "x.y"]), 5, gold={0: "x", 1: "y"}))


def test_rules_are_not_asked_but_people_beside_them_are():
    rows = ["x.x..", ".y.y.", "xy...", "..xy.", "x....", ".y..."] * 20 + ["x...x", "..x.x", ".y..y"]
    assert "are rules" in repr(chosen := ask(sheet(rows), 5, model="auto"))
    assert chosen.pairs.is_empty()
    available = pl.DataFrame({"task": [2, 2, 2], "worker": ["c", "d", "ann"]})
    asked = ask(sheet(rows), 5, model="auto", available=available).pairs
    assert asked["worker"].to_list() == ["ann"]


@pytest.mark.parametrize("label", [None, " ", "pass"])
def test_a_skipped_row_is_not_asked_again(label):
    answers = sheet(["xy...", "xxxx.", "yyyy.", "xxx.x", "yy.yy"])
    skipped = pl.DataFrame([(0, "c", label)], schema=answers.schema, orient="row")
    for rows, free in ((answers, "cde"), (pl.concat([answers, skipped]), "de")):
        pairs = ask(rows, 20, classes=["x", "y"]).pairs
        assert set(pairs.filter(task=0)["worker"]) == set(free)


def test_a_rejected_answer_is_not_asked_again():
    answers = sheet(["xyx", "xxx", "yyy", "xy."]).select(
        HITId="task", WorkerId="worker", **{"Answer.label": "label"}
    )
    status = pl.Series(["Approved"] * 2 + ["Rejected"] + ["Approved"] * 8)
    pairs = ask(answers.with_columns(AssignmentStatus=status), 5).pairs
    assert [str(task) for task in pairs["task"]] == ["3"]


def test_the_blanks_of_an_unrolled_sheet_are_free():
    answers = sheet(["xy-", "xxx", "yyy"]).with_columns(pl.col("label").replace("-", None))
    assert ask(answers, 5).pairs[PAIR].rows() == [(0, "c")]


def test_pairs_from_another_job_are_refused():
    swapped = pl.DataFrame({"task": ["c"], "worker": ["0"]})
    with pytest.raises(crowdbp.InputError, match="no task and no worker"):
        ask(sheet(["xy.", "x.y"]), 5, available=swapped)


def test_a_saved_task_does_not_pass_for_a_new_one(crowd):
    saved = frame(crowd.graph)
    batch = pl.DataFrame({"task": [1000, 1000], "worker": [0, 1], "label": [0, 1]})
    earlier = crowdbp.aggregate(saved, "one-coin")
    assert ask(batch, 50, warm_start=earlier, available=saved).pairs.is_empty()


def test_a_cap_is_not_taken_for_saturation(crowd):
    summary = ask(frame(crowd.graph), 200, max_per_worker=1).summary
    assert summary["worth_buying_more"]
    assert "the cap of 1 answer each" in summary["advice"][-1]


def test_tick_lists_are_offered_whole():
    ticks = [
        (i, u, "p|q" if (i + u) % 5 else "p") for i in range(30) for u in range(4) if u != i % 4
    ]
    answers = pl.DataFrame(
        [*ticks, (30, 0, "p"), (30, 1, "q")], schema=[*PAIR, "label"], orient="row"
    )
    asked = ask(answers, 10, multi_select=True).pairs[PAIR].rows()
    assert asked[0][0] == 30
    assert len(set(asked) - set(answers[PAIR].rows())) == len(asked)


def test_a_warm_start_brings_earlier_workers_but_not_their_tasks(crowd):
    earlier = crowdbp.aggregate(frame(crowd.graph), "one-coin")
    batch = pl.DataFrame({"task": [1000, 1000], "worker": [0, 1], "label": [0, 1]})
    pairs = ask(batch, 2, warm_start=earlier).pairs
    assert pairs["task"].to_list() == [1000, 1000]


@pytest.mark.parametrize(
    "bad", [{"budget": 0}, {"budget": 1.5}, {"max_per_worker": 0}, {"min_gain": np.nan}]
)
def test_bad_numbers_are_refused(bad):
    with pytest.raises(crowdbp.InputError, match="must"):
        crowdbp.next_answers(sheet(["xy"]), **{"budget": 1} | bad)


def test_the_command(run, root, tmp_path):
    answers = root / "examples" / "answers.csv"
    done = run("next", answers, "--budget", 30, "--max-per-worker", 5, "--summary", "next.json")
    pairs = pl.read_csv(io.StringIO(done.stdout))
    assert (pairs.columns, len(pairs)) == ([*PAIR, "gain"], 30)
    assert json.loads((tmp_path / "next.json").read_text())["answers"] == 30
    assert "Ask for 30 answers" in done.stderr


def test_the_command_guards_its_inputs_and_formulas(run, tmp_path):
    sheet(["xy.", "xxx", "yyy"]).write_csv(tmp_path / "a.csv")
    (tmp_path / "free.csv").write_text("task,worker\n0,=1+1\n")
    arguments = "next", "a.csv", "--budget", 1, "--available", "free.csv"
    assert "\n0,'=1+1," in run(*arguments).stdout
    run(*arguments, "-o", "free.csv", status=2)
    (tmp_path / "free.csv").write_text("task,worker\n,a\n")
    assert "no row with both" in run(*arguments).stderr
    (tmp_path / "free.csv").write_text("task\n0\n")
    assert "task and worker" in run(*arguments, "-o", "next.csv", status=2).stderr
    assert not (tmp_path / "next.csv").exists()
