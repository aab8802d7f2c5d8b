"""The loop from a review to a measured accuracy, as users go through it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdbp
from crowdbp.analysis.review.claims import blind_beliefs
from crowdbp.options import MODELS

FIGURES = ("expected_accuracy", "accuracy_low", "accuracy_high")


def misled(tasks=1200, seed=0, share=0.15):
    """Five workers, who all see the wrong class on some tasks, which the answers cannot show."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 2, tasks)
    seen = truth ^ (rng.random(tasks) < share)
    task, worker = np.indices((tasks, 5)).reshape(2, -1)
    label = seen[task] ^ (rng.random(len(task)) < 0.12 + 0.04 * worker)
    return pl.DataFrame({"task": task, "worker": worker, "label": label}), truth


def fill(sheet, truth):
    return sheet.with_columns(decision=truth[sheet["task"].cast(int).to_numpy()])


def real_accuracy(result, truth):
    rest = result.labels.filter(pl.col("confidence") < 1)
    return np.mean(rest["label"].to_numpy() == truth[rest["task"].to_numpy()])


@pytest.fixture(scope="module")
def job():
    answers, truth = misled()
    return answers, truth, crowdbp.aggregate(answers)


def test_the_sheet_shows_each_task_with_its_columns_and_votes(run):
    rows = [
        (f"t{i}", f"w{u}", "cat" if u < 3 - i % 2 else "dog") for i in range(9) for u in range(3)
    ]
    answers = pl.DataFrame(rows, ["task", "worker", "label"], orient="row")
    answers.with_columns(text="=" + pl.col("task"), decision=pl.lit("old")).write_csv("a.csv")
    run(
        "review",
        "a.csv",
        "--label",
        "label",
        "--keep",
        "text,decision",
        "--budget",
        20,
        "-o",
        "r.xlsx",
    )
    sheet = pd.read_excel("r.xlsx").set_index("task")
    assert " ".join(sheet) == "text kept_decision votes label confidence chance round decision"
    assert sheet.loc["t1", ["text", "votes", "chance"]].tolist() == ["=t1", "cat (2), dog (1)", 1]
    assert len(sheet) == 9
    assert sheet["decision"].isna().all()


def test_a_review_finds_mistakes_and_repeats_with_its_seed():
    answers, truth = misled(share=0)
    result = crowdbp.aggregate(answers)
    first, again, other = (crowdbp.review(result, 100, seed=seed).sheet for seed in (1, 1, 2))
    assert first.equals(again)
    assert set(first["task"]) != set(other["task"])
    wrong = (fill(first, truth)["decision"] != first["label"]).mean()
    assert wrong > 2.5 * (1 - real_accuracy(result, truth))


def test_reviews_measure_what_the_answers_cannot_show(job):
    answers, truth, unchecked = job
    assert unchecked.summary["accuracy_basis"] == "estimate"
    assert unchecked.summary["expected_accuracy"] > real_accuracy(unchecked, truth) + 0.05
    misses, holds = [], []
    for seed in range(20):
        first = fill(crowdbp.review(unchecked, 150, seed=seed).sheet, truth)[:100]  # time ran out
        second = fill(crowdbp.review(answers, 30, gold=first, seed=seed).sheet, truth)
        assert not set(first["task"]) & set(second["task"])
        assert set(second["round"]) == {2}
        result = crowdbp.aggregate(answers, gold=[first, second])
        assert result.summary["accuracy_basis"] == "measured"
        expected, low, high = (result.summary[key] for key in FIGURES)
        misses.append(expected - (real := real_accuracy(result, truth)))
        holds.append(low <= real <= high)
    assert abs(np.mean(misses)) < 0.025
    assert np.mean(holds) >= 0.7


@pytest.mark.parametrize("model", MODELS)
def test_no_model_is_credited_with_the_gold_itself(job, model):
    answers, truth, _ = job
    result = crowdbp.aggregate(answers, gold=dict(enumerate(truth[:400])), model=model)
    assert result.summary["accuracy_basis"] == "measured"
    assert result.summary["expected_accuracy"] == pytest.approx(
        real_accuracy(result, truth), abs=0.05
    )


def test_nor_is_a_vote_of_unknown_workers(job):
    answers, truth, _ = job
    counts = answers.pivot("label", index="task", values="worker", aggregate_function="len")
    result = crowdbp.aggregate(counts, format="counts", gold=dict(enumerate(truth[:400])))
    rest = result.labels[400:]
    real = np.mean(rest["label"].cast(int).to_numpy() == truth[400:])
    assert result.summary["accuracy_basis"] == "measured"
    assert result.summary["expected_accuracy"] == pytest.approx(real, abs=0.05)


def test_terms_that_are_fitted_to_the_gold_do_not_flatter_the_accuracy():
    """With many workers who guess, a regression can fit any gold."""
    misses = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        truth, (task, worker) = rng.integers(0, 2, 300), np.indices((300, 40)).reshape(2, -1)
        label = rng.integers(0, 2, 300)[task] ^ (rng.random(len(task)) < 0.35)
        answers = pl.DataFrame({"task": task, "worker": worker, "label": label})
        result = crowdbp.aggregate(answers, gold=dict(enumerate(truth[:80])))
        misses.append(result.summary["expected_accuracy"] - real_accuracy(result, truth))
        assert result.summary["accuracy_basis"] == "measured"
    assert abs(np.mean(misses)) < 0.05


def test_gold_that_was_picked_measures_nothing(job):
    answers, truth, unchecked = job
    labels, sheet = unchecked.labels, fill(crowdbp.review(unchecked, 200).sheet, truth)
    disputed = labels.sort("confidence")["task"][:60]
    picks = {
        "not a sample": [
            {task: truth[task] for task in disputed},
            dict.fromkeys(np.flatnonzero(truth)[:80].tolist(), 1),
            sheet.sort("confidence")[:80],
            sheet.select("task", label="decision"),  # without its chances
        ],
        "only corrections": [sheet.filter(pl.col("label") != pl.col("decision"))],
        "too little gold": [dict(enumerate(truth[:5]))],
    }
    for reason, golds in picks.items():
        for gold in golds:
            found = crowdbp.estimate(answers, gold=gold)
            summary = found.result.summary
            assert (summary["accuracy_basis"], summary["gold_unused"]) == ("estimate", reason)
            assert found.summary["describes"] == "opinion"
            assert not found.estimates["gold"].sum()


def test_a_sheet_survives_a_spreadsheet(run, job):
    answers, truth, _ = job
    answers.with_columns(pl.col("task").cast(str).str.zfill(5)).write_csv("a.csv")
    run("review", "a.csv", "--budget", 80, "-o", "r.csv")
    assert "no decisions yet" in run("aggregate", "a.csv", "--gold", "r.csv", status=2).stderr
    sheet = fill(pl.read_csv("r.csv", infer_schema=False), truth)
    sheet = sheet.with_columns(decision=pl.when(pl.int_range(80) < 70).then("decision"))
    sheet.write_csv("r.csv")

    def figures(*gold):
        run("aggregate", "a.csv", *(f"--gold={path}" for path in gold), "--summary", "s.json")
        summary = json.loads(Path("s.json").read_text())
        assert (summary["gold"], summary["accuracy_basis"]) == (70, "measured")
        return [summary[key] for key in FIGURES]

    typed = pl.read_csv("r.csv").with_columns(pl.col("task").cast(int), note=pl.lit("seen"))
    typed.sort("label", "chance").write_csv("1.csv", separator=";", decimal_comma=True)
    typed.write_excel("2.xlsx")
    typed.with_columns(chance=pl.format("{}%", pl.col("chance") * 100)).write_csv("3.csv")
    Path("4.csv").write_text(sheet[:30].write_csv() + sheet[30:].write_csv())
    sheet[:30].write_csv("5.csv")
    sheet[30:70].write_csv("6.csv")
    clean = figures("r.csv")
    for gold in (["1.csv"], ["2.xlsx"], ["3.csv"], ["4.csv"], ["5.csv", "6.csv"]):
        assert figures(*gold) == pytest.approx(clean, abs=1e-4)

    before = Path("r.csv").read_text()
    assert "would be lost" in run("review", "a.csv", "--budget", 5, "-o", "r.csv", status=2).stderr
    assert Path("r.csv").read_text() == before
    for column, cell, word in [("chance", "312", "'312'"), ("decision", "OK", "copy the label")]:
        first = (
            pl.when(pl.int_range(80) == 0).then(pl.lit(cell)).otherwise(pl.col(column).cast(str))
        )
        sheet.with_columns(first.alias(column)).write_csv("bad.csv")
        assert word in run("aggregate", "a.csv", "--gold", "bad.csv", status=2).stderr


def test_precision_accepts_the_surest_or_asks_for_gold(run):
    answers, truth = misled(share=0)
    gold = dict(enumerate(truth[:300]))
    result = crowdbp.aggregate(answers, gold=gold, precision=0.95)
    taken, left = (result.labels.filter(accepted=flag) for flag in (True, False))
    assert len(taken) == 300 + result.summary["precision"]["accepted"] > 600
    assert left["confidence"].to_numpy().max(initial=0) < taken["confidence"].min()
    assert np.mean(taken["label"].to_numpy() == truth[taken["task"].to_numpy()]) >= 0.95
    assert "with 90% confidence" in result.report()

    answers.write_csv("a.csv")
    done = run("aggregate", "a.csv", "--precision", 0.9, "-o", "labels.csv")
    assert "more gold labels" in done.stderr
    assert not pl.read_csv("labels.csv")["accepted"].any()
    assert "such as 0.95" in run("aggregate", "a.csv", "--precision", 95, status=2).stderr


def test_sets_of_options_are_reviewed_whole():
    rng = np.random.default_rng(0)
    truth = rng.random((400, 3)) < 0.3

    def text(ticks):
        return "|".join(np.array(["a", "b", "c"])[ticks]) or "[]"

    rows = [(i, u, text(t ^ (rng.random(3) < 0.15))) for i, t in enumerate(truth) for u in range(3)]
    answers = pd.DataFrame(rows, columns=["task", "worker", "label"])
    sheet = crowdbp.review(answers, 150, multi_select=True).sheet
    sheet["decision"] = [text(truth[task]) for task in sheet["task"]]
    found = crowdbp.estimate(answers, gold=sheet, multi_select=True)
    labels, summary = found.result.labels.drop(sheet["task"]), found.result.summary
    real = np.mean(labels["label"].replace("", "[]") == [text(truth[i]) for i in labels["task"]])
    assert (summary["gold"], summary["accuracy_basis"]) == (150, "measured")
    assert summary["expected_accuracy"] == pytest.approx(real, abs=0.08)
    assert found.estimates["estimate"].to_numpy() == pytest.approx(truth.mean(0), abs=0.05)


def test_a_sheet_keeps_its_chances_through_a_warm_start(job):
    answers, truth, _ = job
    earlier, batch = crowdbp.aggregate(answers[3000:]), answers[:3000]
    sheet = fill(crowdbp.review(batch, 100, warm_start=earlier).sheet, truth)
    summary = crowdbp.aggregate(batch, warm_start=earlier, gold=sheet).summary
    assert summary["accuracy_basis"] == "measured"


def test_several_questions_share_a_sheet(run):
    (first, one), (second, two) = misled(400), misled(400, seed=1)
    grades = second["label"] + 2 + second["worker"] % 2
    first.with_columns(grade=grades, team=pl.col("task") % 2).write_csv("a.csv")
    given = "a.csv", "--label=label", "--label=grade", "--scale=grade=1..5"
    truth = {"label": one, "grade": two + 2}
    for number, gold in enumerate([[], ["--gold=0.csv"]]):
        run("review", *given, *gold, "--budget", 81, "-o", f"{number}.csv")
        sheet = pl.read_csv(f"{number}.csv")
        assert sorted(sheet["question"].value_counts()["count"]) == [40, 41]
        assert set(sheet["round"]) == {number + 1}
        decided = [truth[question][task] for question, task in sheet["question", "task"].rows()]
        sheet.with_columns(decision=np.array(decided)).write_csv(f"{number}.csv")
    gold = "--gold=0.csv", "--gold=1.csv", "--by=team"
    run("estimate", *given, *gold, "-o", "e.csv", "--report", "r.html", "--differences", "d.csv")
    found = pl.read_csv("e.csv")
    assert found.columns == [
        "question",
        "team",
        "class",
        "tasks",
        "gold",
        "estimate",
        "low",
        "high",
    ]
    assert found.filter(question="grade")["estimate"].mean() == pytest.approx(2.5, abs=0.15)
    assert (found["gold"] > 20).all()
    assert Path("r.html").read_text().count("How do the groups compare?") == 2
    assert "grade_accepted" in run("aggregate", *given, "--precision=0.7", "--wide").stdout


def test_a_tasks_own_gold_does_not_come_back_through_its_workers():
    """Weak workers with few answers each, whose tables a single task can sway."""
    rng, gains = np.random.default_rng(0), []
    for _ in range(4):
        truth, task = rng.integers(0, 5, 600), np.arange(3000) // 5
        worker = (rng.integers(0, 30, 3000) * 5 + np.arange(3000) % 5).astype(int)
        slip = np.where(rng.random(3000) < 0.35, 0, 1 + (worker + rng.integers(0, 2, 3000)) % 4)
        answers = pl.DataFrame({"task": task, "worker": worker, "label": (truth[task] + slip) % 5})
        beliefs = []
        for fold in range(3):
            gold = {i: truth[i] for i in range(fold, 600, 3)}
            blind = crowdbp.aggregate(answers, gold=gold).fitted.estimator.whole.blind
            beliefs.append(blind.of(np.arange(600), truth))
        own, other = (np.choose((np.arange(600) + step) % 3, beliefs) for step in (0, 1))
        gains.append(np.mean(own - other))
    assert -0.04 < np.mean(gains) < 0.005


def test_with_many_classes_gold_that_nobody_named_does_not_give_itself_away():
    """Each class is mistaken for the next, by all workers at once on a quarter of the tasks."""
    rng, task = np.random.default_rng(0), np.arange(3600) // 3
    truth = rng.integers(0, 14, 1200)
    seen = truth + (rng.random(1200) < 0.25)
    label = (seen[task] + (rng.random(3600) < 0.1)) % 14
    answers = pl.DataFrame({"task": task, "worker": np.arange(3600) % 3, "label": label})
    whole = crowdbp.aggregate(answers, gold=dict(enumerate(truth[:600]))).fitted.estimator.whole
    unnamed = np.flatnonzero((label.reshape(-1, 3) != truth[:, None]).all(1)[:600])
    blind = blind_beliefs(whole)
    assert len(unnamed) > 100
    assert blind.of(unnamed, truth[unnamed]) == pytest.approx(blind.each_unlisted()[unnamed])
    assert blind.dense().sum(1) == pytest.approx(1, abs=1e-4)
