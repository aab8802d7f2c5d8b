import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdbp

JUDGES = {"task": ["prompt", "system"], "scale": "1..5", "by": "system"}


@pytest.fixture(scope="module")
def judged(root):
    """The example's grades, its truth, and each system's true mean."""
    answers, truth = (pl.read_csv(root / f"examples/judges{end}.csv") for end in ("", "-truth"))
    return answers, truth, truth.group_by("system").agg(pl.mean("grade")).sort("system")["grade"]


def test_gold_moves_the_judges_opinion_to_the_truth(judged, caplog):
    answers, truth, means = judged
    opinion = crowdbp.estimate(answers, **JUDGES).estimates
    assert "workers' opinion" in caplog.text
    assert opinion.columns == ["system", "tasks", "gold", "estimate", "low", "high"]
    assert (opinion["low"] > means).all()
    holds = []
    for seed in range(10):
        found = crowdbp.estimate(answers, gold=truth.sample(120, seed=seed), **JUDGES).estimates
        assert found["gold"].sum() == 120
        holds += ((found["low"] <= means) & (means <= found["high"])).to_list()
    assert np.mean(holds) >= 0.8


def test_with_every_task_checked_the_means_are_exact(judged):
    answers, truth, means = judged
    found = crowdbp.estimate(answers, gold=truth, **JUDGES)
    for column in ("estimate", "low", "high"):
        assert found.estimates[column].to_numpy() == pytest.approx(means.to_numpy())
    gaps = (
        truth.filter(system="alder")["grade"] - truth.filter(system="birch")["grade"]
    ).to_numpy()
    reach = 1.658 * gaps.std(ddof=1) / np.sqrt(120)  # by the tables of t
    row = ("alder", "birch", gaps.mean(), gaps.mean() - reach, gaps.mean() + reach, 120)
    assert found.differences.row(0) == pytest.approx(row, abs=1e-4)


def test_the_command_writes_tables_that_agree_and_a_chart(run, judged):
    answers, truth, _ = judged
    task = pl.concat_str("prompt", "system").alias("task")
    name = pl.col("system").replace("fir", "<b>fir")
    answers.select(task, "judge", "grade").write_csv("a.csv")
    truth.select(task, name, "prompt").write_csv("tasks.csv")
    truth.select(task, "grade").sample(100, seed=0).write_csv("gold.csv")
    given = "estimate", "a.csv", "--scale=1..5", "--task-table=tasks.csv", "--by=system"
    given += ("--gold=gold.csv",)
    run(*given, "-o", "e.csv", "--differences", "whole.csv", "--summary", "s.json")
    run(*given, "--paired-on", "prompt", "--differences", "paired.csv", "--report", "r.html")
    means, whole, paired = (pd.read_csv(f"{name}.csv") for name in ("e", "whole", "paired"))
    mean = means.set_index("system")["estimate"]
    for table in (whole, paired):
        gaps = mean[table["first"]].to_numpy() - mean[table["second"]].to_numpy()
        assert table["difference"].to_numpy() == pytest.approx(gaps, abs=1e-4)
    assert (paired["high"] - paired["low"] < whole["high"] - whole["low"]).all()
    summary = json.loads(Path("s.json").read_text())
    assert summary["describes"] == "truth"
    assert summary["overall"][0]["estimate"] == pytest.approx(mean.mean(), abs=1e-4)
    page = Path("r.html").read_text()
    assert "&lt;b&gt;fir" in page
    assert f"<b>{mean['alder']:.2f}</b>" in page


@pytest.mark.parametrize("classes", [2, 14])
@pytest.mark.parametrize("checked", [0, 100])
def test_shares_by_two_columns_add_up_and_blanks_form_a_group(classes, checked):
    rng = np.random.default_rng(0)
    truth, task = rng.integers(0, classes, 600), np.arange(1800) // 3
    label = np.where(rng.random(1800) < 0.85, truth[task], rng.integers(0, classes, 1800))
    answers = pd.DataFrame({"task": task, "worker": np.arange(1800) % 9, "label": label})
    answers["class"] = np.array(["10", "9", None])[task % 3]
    answers["day"] = task % 2
    gold = dict(enumerate(truth[:checked])) or None
    found = crowdbp.estimate(answers, label="label", by=["class", "day"], gold=gold)
    table = found.estimates
    assert table["kept_class"][:: 2 * classes].fillna("").tolist() == ["9", "10", ""]
    shares = table["estimate"].to_numpy().reshape(6, classes)
    assert shares.sum(1) == pytest.approx(1)
    assert shares[0] == pytest.approx(np.bincount(truth[4::6]) / 100, abs=0.08)
    assert (table["low"] >= 0).all()
    assert (table["low"] < table["high"]).all()
    assert found.differences.iloc[0, :3].tolist() == ["9 / 0", "9 / 1", 0]
    assert "The share of" in found.result.report()


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--differences", "d.csv"], "--by"),
        (["--paired-on", "prompt"], "--by"),
        (["--by", "system", "--paired-on", "system"], "both"),
        (["--by", "nothing"], "no column 'nothing'"),
        (["--by", "judge"], "differs within the task"),
        (["--by", "system", "--by", "prompt", "--differences", "d.csv"], "720 groups"),
    ],
)
def test_bad_options_are_named(run, root, options, word):
    given = root / "examples/judges.csv", "--task", "prompt", "--task", "system"
    assert word in run("estimate", *given, *options, "-o", "e.csv", status=2).stderr
    assert not list(Path().iterdir())
