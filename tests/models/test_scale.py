import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdbp import aggregate
from crowdbp.engine.shards import LocalShards, Shard
from crowdbp.models.scale.fit import fit_scale
from crowdbp.runtime.quantiles import t_quantile
from tests.reference.ratings import correlation, coverage, error, mean_answers, normal, rate


def test_scores_come_close_to_those_of_an_oracle_that_knows_every_worker():
    truth, rng = normal(1500, 50, 10), np.random.default_rng(0)
    offset, gain, noise = rng.normal(0, 6, 20), rng.uniform(0.6, 1.4, 20), rng.uniform(3, 12, 20)
    offset, gain = offset - offset.mean(), gain / gain.mean()
    answers = rate(truth, 20, leniency=offset, gain=gain, noise=noise)
    task, u, y = (column.to_numpy() for column in answers)
    pull = np.bincount(task, gain[u] * (y - truth.mean() - offset[u]) / noise[u] ** 2)
    oracle = truth.mean() + pull / (0.01 + np.bincount(task, (gain / noise)[u] ** 2))

    result = aggregate(answers, scale="-100..200")
    assert error(result.labels["score"], truth) < 1.04 * error(oracle, truth)
    assert error(oracle, truth) < 0.7 * error(mean_answers(answers), truth)
    assert 0.87 < coverage(result.labels, truth) < 0.96
    workers = result.workers.sort("worker")
    assert workers["leniency"].to_numpy() == pytest.approx(offset, abs=1.6)
    assert workers["range"].to_numpy() == pytest.approx(gain, abs=0.15)
    assert workers["noise"].to_numpy() == pytest.approx(noise, abs=1.5)
    reliability = result.summary["findings"]["reliability"]
    assert reliability == pytest.approx(correlation(oracle, truth) ** 2, abs=0.08)


@pytest.mark.parametrize("per_worker", [1, 4, 30])
def test_intervals_hold_however_few_answers_workers_give(per_worker):
    truth = normal(600, 50, 10)
    workers = 2400 // per_worker
    answers = rate(truth, workers, leniency=normal(workers, 0, 4, seed=1), noise=7)
    result = aggregate(answers, scale="0..100")
    assert result.summary["converged"]
    assert 0.85 < coverage(result.labels, truth) < 0.95
    assert error(result.labels["score"], truth) < error(mean_answers(answers), truth)


def test_verdicts_name_each_kind_of_worker():
    truth = normal(600, 3, 0.9)
    leniency, gain, noise = np.zeros(12), np.ones(12), np.full(12, 0.5)
    leniency[:2], gain[2:5], noise[2:5] = (-0.8, 0.8), (0, -1, 0), (1.3, 0.5, 0)
    answers = rate(truth, leniency=leniency, gain=gain, noise=noise, ends=(1, 5))
    result = aggregate(answers, scale="1..5")
    odd = ["harsh", "lenient", "uninformative", "adversarial", "uninformative"]
    assert result.workers.sort("worker")["verdict"].to_list() == odd + ["reliable"] * 7
    assert error(result.labels["score"], truth) < 0.7 * error(mean_answers(answers), truth)


@pytest.mark.parametrize("workers", [40, 150])
def test_like_workers_seldom_get_a_bad_verdict(workers):
    result = aggregate(rate(normal(500, 3), workers, noise=0.9, ends=(1, 5)), scale="1..5")
    assert result.workers["verdict"].is_in(["reliable", "too few answers"]).mean() > 0.96


def test_a_team_with_the_better_tasks_is_not_taken_for_lenient():
    truth = np.r_[normal(200, 2.2, 0.5), normal(200, 3.8, 0.5, seed=1)]
    first, second = (rate(half, 4, 3, ends=(1, 5), seed=len(half)) for half in np.split(truth, 2))
    second = second.with_columns(pl.col("task") + 200, pl.col("worker") + 4)
    result = aggregate(pl.concat([first, second]), scale="1..5")
    assert error(result.labels["score"], truth) < 0.33
    assert result.workers["leniency"].abs().max() < 0.2


def test_variants_of_one_metric_do_not_outvote_the_rest():
    truth = normal(800)
    quirk, own = 2 * normal(800, seed=1), normal((10, 800), seed=2)
    metrics = np.r_[truth + quirk + 0.4 * own[:6], truth + own[6:]]
    metrics = metrics * np.logspace(-2, 2, 10)[:, None] + np.arange(10)[:, None]
    task, worker = np.tile(np.arange(800), 10), np.repeat(np.arange(10), 800)
    answers = pl.DataFrame({"task": task, "worker": worker, "label": metrics.ravel()})
    result = aggregate(answers, scale="numbers")
    standardised = (metrics / metrics.std(1, keepdims=True)).mean(0)
    assert (
        correlation(result.labels["score"], truth) > 0.86 > 0.75 > correlation(standardised, truth)
    )
    assert result.workers["leniency"].is_null().all()
    assert "standard deviations" in result.summary["notes"][-1]


def test_numbers_over_orders_of_magnitude_are_as_good_at_both_ends():
    truth = normal(400, 4, 2)
    answers = rate(truth, noise=0.3).with_columns(pl.col("label").exp())
    labels = aggregate(answers, scale="numbers").labels
    assert error(labels["score"].log(), truth) < 0.3
    assert 0.85 < coverage(labels, np.exp(truth)) < 0.97


@pytest.mark.parametrize(("gain", "is_noise"), [(0, True), (0.6, False)])
def test_a_crowd_close_to_noise_is_called_so(gain, is_noise):
    answers = rate(normal(400, 3), leniency=normal(12, 0, 0.5), gain=gain, noise=1, ends=(1, 5))
    result = aggregate(answers, scale="1..5")
    assert any("close to noise" in note for note in result.summary["notes"]) == is_noise
    assert ("close to noise</h1>" in result.report()) == is_noise


@pytest.mark.parametrize(("stretch", "shift"), [(1, 0), (20, 0), (0.1, 0), (-1, 6)])
def test_gold_moves_scores_onto_its_own_scale(stretch, shift):
    """The workers share a bias of almost a level, and an error on each task."""
    truth = normal(700, 2.6, 0.6)
    answers = rate(truth + normal(700, 0.8, 0.3, seed=1), ends=(1, 5))
    truth = stretch * truth + shift
    result = aggregate(answers, scale="1..5", gold=dict(enumerate(truth[:80])))
    labels = result.labels
    assert labels["score"][:80].to_list() == truth[:80].tolist()
    assert error(labels["score"][80:], truth[80:]) < 0.62 * truth.std()
    assert 0.82 < coverage(labels[80:], truth[80:]) < 0.96
    alone = aggregate(answers, scale="1..5").labels["score"].to_numpy()
    assert result.fitted.scores.without_gold == pytest.approx(alone, abs=1e-6)


def test_gold_finds_the_one_judge_who_is_right():
    truth = normal(600)
    answers = rate(truth + normal(600, seed=1), 5, 5, noise=0.3)
    right = pl.Series(truth[answers["task"]] + normal(3000, 0, 0.3, seed=2))
    answers = answers.with_columns(label=pl.when(worker=0).then(right).otherwise("label"))
    labels = aggregate(answers, scale="numbers", gold=dict(enumerate(truth[:60]))).labels
    assert error(labels["score"][60:], truth[60:]) < 0.37


def test_confidence_is_calibrated_with_gold():
    truth = normal(3000, 3, 0.9).clip(1, 5)
    answers = rate(truth + normal(3000, 0.4, 0.4, seed=1), ends=(1, 5))
    result = aggregate(answers, scale="1..5", gold=dict(enumerate(truth[:300])))
    right = (result.labels["label"].to_numpy() == truth.round())[300:].mean()
    assert result.summary["expected_accuracy"] == pytest.approx(right, abs=0.04)


def test_lone_answers_stand():
    answers = pl.DataFrame({"task": range(10), "worker": [0, 1] * 5, "label": [1, 2, 3, 4, 5] * 2})
    labels = aggregate(answers, scale="1..5").labels
    assert labels["label"].to_list() == answers["label"].to_list()
    assert labels["score"].to_numpy() == pytest.approx(answers["label"].to_numpy(), abs=1e-4)


def test_shards_row_order_and_units_change_nothing():
    truth = normal(300, 3)
    answers = rate(truth, 6, leniency=normal(6, 0, 0.4), ends=(1, 5))
    gold = dict(enumerate(truth[:30].clip(1, 5)))
    result = aggregate(answers, scale="1..5", gold=gold)
    q, expected = result.fitted.question, pytest.approx(result.labels["score"].to_numpy(), abs=1e-4)
    parts = [Shard.of(q.graph.part(*cut)) for cut in [(0, 10), (10, 170), (170, 300)]]
    assert fit_scale(LocalShards(parts, 2), q.scale, q.values).scores().score == expected
    shuffled = aggregate(answers.sample(fraction=1, shuffle=True, seed=0), scale="1..5", gold=gold)
    assert shuffled.labels.sort("task")["score"].to_numpy() == expected
    turned = aggregate(
        answers.with_columns(label=-10 * pl.col("label")),
        scale="-50..-10",
        gold={task: -10 * value for task, value in gold.items()},
    )
    assert turned.labels["score"].to_numpy() / -10 == expected


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3), st.integers(0, 4)), min_size=1),
    st.sampled_from(["0..4", "numbers"]),
    st.none() | st.floats(-1, 5),
)
def test_any_small_job_gives_ordered_finite_scores(rows, scale, gold):
    answers = pl.DataFrame(rows, ["task", "worker", "label"], orient="row")
    result = aggregate(answers, scale=scale, gold=None if gold is None else {rows[0][0]: gold})
    low, score, high = result.labels.select("score_low", "score", "score_high").to_numpy().T
    assert np.isfinite([low, high]).all()
    assert ((low <= score) & (score <= high)).all()
    if scale != "numbers":
        assert result.labels.select("^p_.*$").to_numpy().sum(1) == pytest.approx(1, abs=1e-5)
    assert "nan" not in result.report().split("</style>")[1].lower()


@pytest.mark.parametrize(("freedom", "printed"), [(2, 2.920), (5, 2.015), (30, 1.697)])
def test_students_quantiles_match_the_tables(freedom, printed):
    assert t_quantile(0.95, freedom) == pytest.approx(printed, rel=0.003)
