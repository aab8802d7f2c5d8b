"""`--scale` through every command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from crowdbp import InputError, aggregate, evaluate, next_answers
from tests.reference.ratings import error, normal, rate

SCORES = ["task", "score", "score_low", "score_high"]


@pytest.fixture(scope="module")
def truth():
    return normal(300, 3, 0.9).clip(1, 5)


@pytest.fixture(scope="module")
def answers(truth):
    return rate(truth, 8, 3, leniency=np.r_[-0.8, 0.8, np.zeros(6)], ends=(1, 5))


def test_the_command_writes_every_output(run, answers):
    spelled = answers.with_columns(label=pl.format("Score: {},0", "label"))
    spelled.write_csv("a.csv", separator=";")
    tables = ["workers", "confusion", "kappas", "doubtful-answers", "doubtful-gold"]
    outputs = [part for name in tables for part in (f"--{name}", f"{name}.csv")]
    more = "--summary", "s.json", "--report", "r.html"
    done = run("aggregate", "a.csv", "--scale", "1..5", "-o", "l.csv", *outputs, *more)
    labels, summary = pl.read_csv("l.csv"), json.loads(Path("s.json").read_text())
    levels = [f"p_{level}" for level in range(1, 6)]
    assert labels.columns == [*SCORES, "label", "confidence", "answers", "tie", *levels]
    expected = aggregate(answers, scale="1..5").labels
    assert_frame_equal(labels, expected, check_dtypes=False, abs_tol=1e-4)
    assert summary["scale"] == "1..5"
    assert summary["ordinal_alpha_low"] > summary["krippendorff_alpha_high"]
    assert "workers' own scale" in done.stderr
    assert f"nominal {summary['krippendorff_alpha']:.2f}" in done.stderr
    assert "weighted_kappa" in pl.read_csv("kappas.csv")
    assert pl.read_csv("confusion.csv")["count"].sum() == len(answers)
    report = Path("r.html").read_text("utf-8")
    assert '<span class="tag">harsh</span>' in report
    assert "nominal alpha" in report


def test_a_fine_scale_has_scores_only(answers):
    result = aggregate(pd.DataFrame(answers.to_dict(as_series=False)), scale="0..100")
    assert list(result.labels.columns) == [*SCORES, "answers"]
    assert result.confusion.empty


def test_the_report_keeps_the_users_text_as_text(answers):
    names = ["<i>", "b", "c", "d", "<script>"]
    hostile = answers.with_columns(
        label=pl.Series(names).gather(answers["label"] - 1), worker=pl.format("<u>{}", "worker")
    )
    report = aggregate(hostile, scale=names).report()
    assert not any(tag in report for tag in ("<script>", "<u>", "<i>"))


def test_slips_in_answers_and_gold_are_listed(truth):
    low, high = 9 + int(truth[9:].argmin()), 9 + int(truth[9:].argmax())
    answers = rate(truth, 8, 5, noise=0.3, ends=(1, 5))
    answers[5 * low, "label"] = 5
    result = aggregate(answers, scale="1..5", gold=dict(enumerate(truth[:9])) | {high: 1})
    assert result.doubtful_answers.row(0)[:2] == (low, answers[5 * low, "worker"])
    assert result.doubtful_gold["task"].to_list() == [high]


def test_evaluate_gives_error_and_correlation(run, answers, truth):
    result = aggregate(answers, scale="1..5")
    result.write("scores.csv")
    pl.DataFrame({"task": range(300), "label": truth}).write_csv("truth.csv")
    run("evaluate", "scores.csv", "truth.csv", "--summary", "found.json")
    found, labels = json.loads(Path("found.json").read_text()), result.labels
    assert found["rmse"] == pytest.approx(error(labels["score"], truth), abs=1e-5)
    assert found["correlation"] == pytest.approx(
        np.corrcoef(labels["score"], truth)[0, 1], abs=1e-5
    )
    assert found["accuracy"] == np.mean(labels["label"].to_numpy() == truth.round())
    assert 0.8 < found["coverage"] < 1


def test_evaluate_by_hand():
    scores, truth = {"a": 1, "b": 2, "c": 5, "d": 3}, {"a": 2, "b": "3/5", "c": 4, "d": 1, "e": 1}
    found = evaluate(scores, truth, scale="1..5", gold={"d": 1})
    assert (found.tasks, found.unlabelled, found.rmse, found.mae) == (3, 1, 1, 1)
    assert (found.bias, found.rank_correlation) == pytest.approx((-1 / 3, 1))


def test_evaluate_reads_truth_in_the_scales_words(answers, truth):
    names = np.array(["awful", "poor", "fair", "good", "great"])
    result = aggregate(answers.with_columns(label=names[answers["label"] - 1]), scale=list(names))
    found = evaluate(result, dict(enumerate(names[truth.round().astype(int) - 1].tolist())))
    assert found.rmse == pytest.approx(error(result.labels["score"], truth.round()))


def test_next_asks_the_best_workers_about_the_least_known_tasks(truth):
    answers = rate(truth, 8, 4, noise=np.r_[0.2, 0.2, np.full(6, 0.9)], ends=(1, 5))
    answers = answers.filter((pl.col("task") >= 20) | (pl.col("worker") >= 5))
    found = next_answers(answers, 10, scale="1..5", gold={0: 3})
    assert found.pairs["task"].is_between(1, 19).all()
    assert set(found.pairs["worker"]) <= {0, 1}
    assert found.pairs.join(answers, on=["task", "worker"]).is_empty()
    new = pl.DataFrame({"task": [999, 50], "worker": [0, 99]})
    assert next_answers(answers, 2, scale="1..5", available=new).pairs["task"][0] == 999


@pytest.mark.parametrize(("scale", "ends"), [("1..5", (1, 5)), ("numbers", None)])
def test_a_warm_start_is_as_one_job(tmp_path, truth, scale, ends):
    answers = rate(truth, 8, 3, leniency=normal(8, 0, 0.5), ends=ends)
    gold = dict(enumerate(truth[:30]))
    aggregate(answers[:750], scale=scale, gold=gold, save=tmp_path / "state")
    batch = aggregate(answers[750:], scale=scale, warm_start=tmp_path / "state")
    whole = aggregate(answers, scale=scale, gold=gold)
    assert_frame_equal(batch.labels, whole.labels[250:], abs_tol=1e-4)
    assert_frame_equal(batch.workers.sort("worker"), whole.workers.sort("worker"), abs_tol=1e-4)
    assert "Who is harsh" in batch.report()


@pytest.mark.parametrize("same", [True, False])
def test_reused_ids_are_told_apart_on_a_fine_scale(truth, same):
    earlier = aggregate(rate(truth, 4, 3, noise=0.3), scale="numbers")
    later = rate(truth if same else truth[::-1], 4, 3, noise=0.3, seed=1)
    result = aggregate(
        later.with_columns(pl.col("worker") + 4), scale="numbers", warm_start=earlier
    )
    assert result.summary["warm_start"]["shared_tasks"] == 300 * same


def test_options_that_cannot_go_with_a_scale(answers):
    with pytest.raises(InputError, match="either --scale or --classes"):
        aggregate(answers, scale="1..5", classes=[1, 2])
    assert "not used" in aggregate(answers, "majority", scale="1..5").notices[0]
    with pytest.raises(InputError, match="scale"):
        aggregate(answers, scale="1..3", warm_start=aggregate(answers, scale="1..5"))


def test_counts_of_stars_have_scores_but_no_workers():
    counts = pl.DataFrame({"task": list("abc"), "1": [9, 0, 1], "2": [1, 1, 8], "3": [0, 9, 1]})
    result = aggregate(counts, format="counts", scale="1..3")
    assert result.labels["label"].to_list() == [1, 3, 2]
    assert "Who is harsh" not in result.report()
    with pytest.raises(InputError, match="workers"):
        _ = result.workers
