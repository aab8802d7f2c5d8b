"""Plans from a prior and from a pilot."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdbp
from crowdbp.data.prior import Prior
from crowdbp.engine.shards import LocalShards
from crowdbp.models.registry import fit
from crowdbp.theory.forecast import fewest
from crowdbp.theory.oracles import error_rate
from crowdbp.theory.pilot import learn
from crowdbp.theory.simulate import SPAMMER_HAMMER, WITH_ADVERSARIES, simulate


@pytest.mark.parametrize(
    ("prior", "per_task", "per_worker", "classes"),
    [
        (SPAMMER_HAMMER, 5, 5, 2),
        (WITH_ADVERSARIES, 7, 3, 2),
        ("beta:2,1", 3, 10, 2),
        ("beta:2,2", 4, 10, 50),
        (SPAMMER_HAMMER, 9, 100, 3),
    ],
)
def test_a_plan_from_a_prior_foretells_a_simulated_job(prior, per_task, per_worker, classes):
    sizes = {"per_task": per_task, "per_worker": per_worker, "classes": classes}
    row = crowdbp.plan(prior=prior, target=None, **sizes).table.row(0, named=True)
    crowd = simulate(50_000, prior=prior, **sizes)
    shards = LocalShards.of(crowd.graph)
    for column, model, given in (
        ("majority_error", "majority", None),
        ("bp_error", "one-coin", Prior.parse(prior)),
    ):
        posterior = fit(shards, model, given)
        assert row[column] == pytest.approx(error_rate(posterior.beliefs(), crowd.truth), abs=0.007)
    assert row["bp_error"] - 0.002 < row["lower_bound"] <= row["bp_error"]


@pytest.mark.parametrize("needed", [1, 2, 3, 4, 8, 127, 128, 200, 201])
def test_the_search_finds_the_first_that_is_enough(needed):
    assert fewest(lambda n: n / 1000, needed / 1000) == (needed if needed <= 200 else None)


def test_the_command_prices_the_target_and_draws_it(run):
    done = run(
        *("plan", "--prior", "0.7:1", "--per-task", "3,1", "--target", "80%", "--price", "0.1"),
        *("--tasks", "1000", "--chart", "plan.png", "--summary", "plan.json"),
    )
    table = pl.read_csv(io.StringIO(done.stdout))
    assert table.columns == ["per_task", "majority_error", "bp_error", "lower_bound", "cost"]
    # Equal workers leave nothing to learn: three are right 78.4% of the time, and five 83.7%.
    expected = [[1, 0.3, 0.3, 0.3, 100], [3, 0.216, 0.216, 0.216, 300]]
    assert table.to_numpy() == pytest.approx(np.array(expected), abs=0.003)
    assert "buy 5 answers a task, costing 500.00" in done.stderr
    assert "under the model" in done.stderr
    assert json.loads(Path("plan.json").read_text())["majority_per_task"] == 5
    assert Path("plan.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "--prior 0.7",
        "--prior 0.7:1 --per-task 0",
        "--prior 0.7:1 --per-task 1,x",
        "--prior 0.7:1 --per-task ,",
        "--prior 0.7:1 --per-task 100000",
        "--prior 0.7:1 --per-worker 0",
        "--prior 0.7:1 --target 95",
        "--prior 0.7:1 --target nan",
        "--prior 0.7:1 --price -1",
        "--prior 0.7:1 --classes 1",
        "--prior 0.7:1 --chart plan.gif",
        "--prior 0.7:1 --gold once.csv",
        "missing.csv",
        "once.csv",
    ],
)
def test_bad_requests_are_refused_with_nothing_written(run, arguments):
    Path("once.csv").write_text("task,worker,label\n1,a,x\n2,a,y\n")
    run("plan", *arguments.split(), "-o", "plan.csv", status=2)
    assert [path.name for path in Path().iterdir()] == ["once.csv"]


def test_hard_tasks_put_a_high_target_out_of_reach():
    # Half of the hard tasks mislead most workers, so accuracy levels off near 85%.
    job = crowdbp.simulate(600, 5, 60, "0.7:0.3,0.95:0.7", classes=4, hard=0.3)
    answers = job.answers.to_pandas()
    plan = crowdbp.plan(answers, gold=job.truth, per_task=[5, 25], target=0.99)
    assert isinstance(plan.table, pd.DataFrame)
    real = (
        crowdbp.aggregate(job.answers, model="amf").labels["label"] != job.truth["label"]
    ).mean()
    assert plan.table["bp_error"][0] == pytest.approx(real, abs=0.02)
    assert 0.1 < plan.table["bp_error"][1] < 0.2
    assert plan.summary["per_task"] is None and "out of reach" in str(plan)
    blind = crowdbp.plan(answers, per_task=[25], target=None)
    assert blind.table["bp_error"].item() > 0.06 and "Give --gold" in str(blind)


def test_only_gold_shows_tasks_that_mislead_everyone():
    crowd = simulate(400, 3, 40, "0.95:1")
    gold = np.where(np.arange(400) % 4, crowd.truth, 1 - crowd.truth).astype(np.int16)
    assert learn(crowd.graph).crowd.difficulty.ceiling > 0.93
    with_gold = learn(replace(crowd.graph, gold=gold))
    assert with_gold.ceiling_range[0] < 0.75 < with_gold.ceiling_range[1] < 0.8


def test_a_large_pilot_of_the_papers_crowd_gives_back_its_prior_and_workloads(monkeypatch):
    monkeypatch.setattr("crowdbp.theory.pilot.MOST_ANSWERS", 4000)
    crowd = simulate(20_000, 7, 30)
    gold = np.where(np.arange(20_000) < 200, crowd.truth, -1).astype(np.int16)
    pilot = learn(replace(crowd.graph, gold=gold))
    assert pilot.gold_tasks == 200 and set(pilot.crowd.loads) == {30}
    assert pilot.crowd.prior.mean == pytest.approx(0.7, abs=0.03)
    assert pilot.crowd.difficulty.ceiling > 0.96


def test_a_real_crowd_that_levels_off_is_promised_no_more(shared):
    plan = crowdbp.plan(shared / "data/dog/answers.csv", per_task=[25])
    assert 0.78 < 1 - plan.table["bp_error"].item() < 0.86  # its ten answers a task reach 84%
    assert plan.summary["per_task"] is None


def test_rules_are_no_pilot():
    matrix = np.array([[0, -1, 0, -1], [-1, 1, -1, 1], [0, 1, -1, -1]] * 30)
    with pytest.raises(crowdbp.InputError, match="rules"):
        crowdbp.plan(matrix, format="snorkel")


def test_a_bad_seed_is_refused():
    with pytest.raises(crowdbp.InputError, match="seed"):
        crowdbp.plan(prior="0.8:1", seed=-1)


@pytest.mark.parametrize("known", [100, 500])
def test_what_a_pilot_reaches_is_never_out_of_reach(known):
    # Most judges fall into the same traps. Gold shows which ones do not.
    rng = np.random.default_rng(3)
    truth, trap = rng.integers(2, size=500), rng.random(500) < 0.4
    accuracy = np.where(trap[:, None] & (np.arange(10) < 7), 0.1, 0.9)
    said = np.where(rng.random(accuracy.shape) < accuracy, truth[:, None], 1 - truth[:, None])
    task, worker = np.indices(said.shape).reshape(2, -1)
    answers = pl.DataFrame({"task": task, "worker": worker, "label": said.ravel()})
    gold = pl.DataFrame({"task": np.arange(known), "label": truth[:known]})
    labels = crowdbp.aggregate(answers, gold=gold[:100]).labels["label"].to_numpy()
    real = np.mean(labels[100:] == truth[100:])
    plan = crowdbp.plan(answers, gold=gold, target=real - 0.05, per_task=[1, 5, 10, 20])
    assert real > 0.85 and plan.summary["per_task"] <= 10
    assert plan.summary["pilot"]["ceiling"] > real - 0.05 and "out of reach" not in str(plan)
    assert plan.table["bp_error"].is_sorted(descending=True)
    assert plan.table["majority_error"].min() > 0.25


def test_a_panel_of_judges_is_promised_what_it_gives(shared):
    answers = shared / "data/llmbar/answers.csv"
    gold = pl.read_csv(shared / "data/llmbar/truth.csv").sample(100, seed=0)
    reached = crowdbp.aggregate(answers, gold=gold).summary["expected_accuracy"]
    plan = crowdbp.plan(answers, gold=gold, target=reached, per_task=12)
    assert reached > 0.75 and plan.summary["per_task"] <= 12
