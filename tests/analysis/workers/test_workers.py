from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdbp.analysis.workers import rate_workers
from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.engine.shards import LocalShards, Shard
from crowdbp.theory.simulate import WITH_ADVERSARIES, simulate
from tests.analysis.crowds import SILENT, answering, fitted, graph_of

BAD = ("weak", "uninformative", "adversarial", "biased", "echoing")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def panel(rng, accuracies, tasks=1000, k=2, shares=None):
    truth = rng.choice(k, tasks, p=shares)
    return truth, [answering(truth, p, rng, k) for p in accuracies]


def rate(columns, k=2, gold=None, model="one-coin"):
    return rate_workers(fitted(graph_of(columns, k, gold), model))


def covered(ratings, accuracy):
    return (ratings.low <= accuracy) & (accuracy <= ratings.high)


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        ("auto", {}),
        ("majority", {}),
        ("kos", {}),
        ("auto", {"prior": WITH_ADVERSARIES}),
        ("auto", {"biased": 0.3, "classes": 4}),
        ("one-coin", {"per_worker": 10}),
        ("one-coin", {"classes": 100}),
        ("one-coin", {"shares": [9, 1], "heavy_tail": 1.5}),
    ],
)
def test_intervals_cover_and_good_workers_are_spared(model, changes):
    crowd = simulate(6000, **{"per_worker": 40, "prior": "beta:6,2"} | changes)
    ratings = rate_workers(fitted(crowd.graph, model))
    assert 0.85 <= covered(ratings, crowd.accuracy).mean() <= 0.96
    assert np.isin(ratings.verdicts(), BAD)[(crowd.accuracy >= 0.7) & ~crowd.biased].mean() < 0.01


def test_busy_workers_are_measured_closely(rng):
    accuracies = np.array([0.95, 0.8, 0.7, 0.7, 0.5])
    ratings = rate(panel(rng, accuracies, 100_000)[1], model="auto")
    assert ratings.accuracy == pytest.approx(accuracies, abs=0.01)
    assert (ratings.high - ratings.low).max() < 0.04


def test_two_judges_cannot_show_which_of_them_errs(rng):
    ratings = rate(panel(rng, [0.9, 0.7], 20_000)[1])
    assert covered(ratings, np.array([0.9, 0.7])).all()
    assert set(ratings.verdicts()) <= {"unclear", "reliable"}


def test_unchecked_answers_are_no_evidence(rng):
    _, columns = panel(rng, [0.8, 0.8, 0.8], 300)
    alone = np.r_[np.full(300, SILENT), rng.integers(2, size=500)]
    ratings = rate([*(np.r_[x, np.full(500, SILENT)] for x in columns), alone], model="majority")
    assert (ratings.answers[3], ratings.verdicts()[3]) == (500, "too few answers")
    assert ratings.high[3] - ratings.low[3] > 0.35


def test_one_answer_earns_no_verdict(rng):
    truth, columns = panel(rng, [0.9] * 5, 200)
    once = np.arange(200) == 0
    columns += [np.where(once, truth, SILENT), np.where(once, 1 - truth, SILENT)]
    ratings = rate(columns, gold=np.where(once, truth, NO_GOLD))
    assert ratings.verdicts()[5:].tolist() == ["too few answers"] * 2
    assert ratings.accuracy[5] > ratings.accuracy[6]


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.85, 0.15], [0.25] * 4, [0.05] * 20])
def test_each_kind_of_worker_gets_its_verdict(rng, shares):
    k = len(shares)
    truth, columns = panel(rng, [0.9, 0.85, 0.8, 0.1 / k, 1 / k, 1 / k + 0.1], 8000, k, shares)
    even = rate(columns, k, model="auto").verdicts().tolist()
    assert even == [*["reliable"] * 3, "adversarial", "uninformative", "weak"]
    leaning = np.where(rng.random(8000) < 0.5, 1, answering(truth, 0.9, rng, k))
    rule = np.where((answering(truth, 0.95, rng, k) == 1) & (rng.random(8000) < 0.5), 1, SILENT)
    ratings = rate([*columns[:4], leaning, 0 * truth, rule], k, model="auto")
    assert not np.isin(ratings.verdicts()[[0, 1, 2, 6]], BAD).any()
    assert ratings.verdicts()[3:6].tolist() == ["adversarial", "biased", "biased"]
    assert ratings.favours.tolist() == [*[-1] * 4, 1, 0, -1]


@pytest.mark.parametrize(("k", "fidelity"), [(2, 0.97), (2, 0.9), (4, 0.95)])
@pytest.mark.parametrize("model", ["one-coin", "auto"])
def test_copies_are_found_even_when_they_outvote_the_rest(rng, k, fidelity, model):
    _, columns = panel(rng, [0.85, 0.8, 0.75, 0.7], k=k)
    copies = [answering(columns[3], fidelity, rng, k) for _ in range(3)]
    ratings = rate(columns + copies, k, model=model)
    assert ratings.verdicts().tolist() == ["reliable"] * 4 + ["echoing"] * 3
    assert ratings.echoes.tolist() == [-1] * 4 + [3] * 3
    assert ratings.accuracy[:4] == pytest.approx([0.85, 0.8, 0.75, 0.7], abs=0.05)
    assert (ratings.panel_size, ratings.effective_workers) == pytest.approx((7, 4), abs=0.4)


def test_ten_times_no_is_not_reliable_where_no_is_common(rng):
    _, columns = panel(rng, [0.9] * 3, 2000, shares=[0.92, 0.08])
    columns += [np.where(np.arange(2000) // n == 1, 0, SILENT) for n in (10, 30, 60, 1000)]
    verdicts = rate(columns, model="auto").verdicts().tolist()
    assert verdicts[:4] == ["reliable"] * 3 + ["too few answers"]
    assert "reliable" not in verdicts[3:]
    assert verdicts[-1] == "biased"


@pytest.mark.parametrize("accuracy", [0.85, 1])
def test_teams_that_each_see_one_class_are_not_accused(rng, accuracy):
    truth = np.arange(2000) // 400
    columns = [
        np.where(truth == team, answering(truth, accuracy, rng, 5), SILENT)
        for team in np.repeat(range(5), 3)
    ]
    assert not np.isin(rate(columns, 5, model="auto").verdicts(), BAD).any()


@pytest.mark.parametrize("seed", range(3))
def test_a_very_rare_class_counts_against_nobody(seed):
    crowd = simulate(6000, 5, 1500, "beta:45,5", shares=[999, 1], seed=seed)
    assert not np.isin(rate_workers(fitted(crowd.graph, "auto")).verdicts(), BAD).any()


def test_exact_copies_are_both_named(rng):
    _, columns = panel(rng, [0.85, 0.8, 0.8, 0.7])
    assert rate([*columns, columns[3]]).echoes.tolist() == [-1, -1, -1, 4, 3]


def test_a_copier_is_found_in_a_large_crowd():
    crowd = simulate(20_000, per_worker=200, prior="0.75:0.5,0.85:0.5")
    g, source = crowd.graph, int(crowd.accuracy.argmin())
    copied = np.flatnonzero(g.worker == source)[:150]
    graph = Graph.from_answers(
        np.r_[g.task(), g.task()[copied]], np.r_[g.worker, [g.n_workers] * 150],
        np.r_[g.label, g.label[copied]], n_tasks=g.n_tasks, n_workers=g.n_workers + 1, n_classes=2,
    )  # fmt: skip
    echoes = rate_workers(fitted(graph)).echoes
    assert (np.flatnonzero(echoes >= 0).tolist(), echoes[-1]) == ([g.n_workers], source)


@pytest.mark.parametrize("accuracies", [[1, 1, 0.7, 0.7, 0.6], [0.99, 0.99, 0.7, 0.65], [0.95] * 6])
def test_excellent_workers_agree_without_echoing(rng, accuracies):
    for _ in range(5):
        assert "echoing" not in rate(panel(rng, accuracies)[1]).verdicts()


def test_shared_mistakes_lower_a_panels_worth(rng):
    truth, independent = panel(rng, [0.8] * 10, 3000)
    hard = rng.random(3000) < 0.3
    correlated = [answering(truth, np.where(hard, 0.5, 0.97), rng) for _ in range(10)]
    assert rate(independent).effective_workers > 9.5
    assert rate(correlated).effective_workers < 7


def test_gold_overrules_a_majority_that_errs_together(rng):
    truth = rng.integers(2, size=2000)
    lure = answering(truth, 0.45, rng)
    columns = [answering(truth, 0.9, rng), *(answering(lure, 0.85, rng) for _ in range(6))]
    ratings = rate(columns, gold=np.where(np.arange(2000) < 100, truth, NO_GOLD), model="auto")
    assert ratings.accuracy == pytest.approx([0.9, *[0.465] * 6], abs=0.13)
    assert [v == "reliable" for v in ratings.verdicts()] == [True] + [False] * 6


def test_rules_are_judged_by_gold_alone(rng):
    truth = rng.integers(2, size=3000)
    precision = np.array([0.9, 0.9, 0.85, 0.85, 0.8, 0.2])
    rules = [
        np.where((answering(truth, p, rng) == u % 2) & (rng.random(3000) < 0.5), u % 2, SILENT)
        for u, p in enumerate(precision)
    ]
    assert set(rate(rules, model="auto").verdicts()) == {"one-class rule"}
    ratings = rate(rules, gold=np.where(np.arange(3000) < 400, truth, NO_GOLD), model="auto")
    assert ratings.verdicts()[:5].tolist() == ["reliable"] * 5
    assert ratings.verdicts()[5] in ("adversarial", "uninformative")
    assert ratings.accuracy == pytest.approx(precision, abs=0.12)


def test_shards_and_the_workers_order_change_nothing(rng):
    graph = simulate(2000, per_worker=50, heavy_tail=1, classes=3).graph
    posterior = fitted(graph, "auto")
    beliefs, whole = posterior.beliefs(), rate_workers(posterior)
    assert np.array_equal(posterior.beliefs().p, beliefs.p)
    name = rng.permutation(graph.n_workers).astype(np.int32)
    renamed = replace(graph, worker=name[graph.worker])
    parts = [Shard(renamed.part(*cut), beliefs.part(*cut)) for cut in ((0, 700), (700, 2000))]
    cut = rate_workers(replace(posterior, shards=LocalShards(parts, 2)))
    assert cut.low[name] == pytest.approx(whole.low, abs=1e-4)
    assert np.array_equal(cut.verdict[name], whole.verdict)


def test_a_task_with_ten_thousand_answers():
    crowd = simulate(20, per_task=10_000, per_worker=20, prior="beta:6,2")
    assert (
        0.85
        <= covered(rate_workers(fitted(crowd.graph, "majority")), crowd.accuracy).mean()
        <= 0.96
    )


@given(st.data(), st.sampled_from([1, 2, 3, 40]), st.sampled_from(["majority", "one-coin"]))
def test_any_small_crowd_gets_sound_intervals(data, k, model):
    row = st.lists(st.integers(SILENT, min(k - 1, 2)), min_size=4, max_size=4)
    sheet = np.array(
        [[0, 0, 0, 0], *data.draw(st.lists(row, max_size=8))] * data.draw(st.integers(1, 30))
    )
    ratings = rate(sheet[:, 1:].T, k, sheet[:, 0] if data.draw(st.booleans()) else None, model)
    assert (
        np.diff([0 * ratings.low, ratings.low, ratings.accuracy, ratings.high], axis=0) >= 0
    ).all()
    assert ratings.high.max() <= 1
    assert 1 <= ratings.effective_workers <= ratings.panel_size + 1e-9
