import numpy as np
import pytest

from crowdbp.theory.simulate import SPAMMER_HAMMER, WITH_ADVERSARIES, simulate
from tests.reference.graphs import error, fitted, graph_of, panel, with_gold


def judges(rng, n, accuracies):
    truth = rng.integers(2, size=n)
    return truth[:, None] ^ (rng.random((n, len(accuracies))) > accuracies), truth


@pytest.mark.parametrize("prior", [SPAMMER_HAMMER, WITH_ADVERSARIES])
@pytest.mark.parametrize("per_worker", [5, 25])
def test_safety_does_not_cost_the_theorem(prior, per_worker):
    crowd = simulate(20_000, 5, per_worker, prior)
    p, done = fitted(crowd.graph, "auto")
    assert done.findings["chosen"] == "one-coin"
    best = error(fitted(crowd.graph, "one-coin", prior)[0], crowd.truth)
    assert error(p, crowd.truth) <= 1.05 * best


@pytest.mark.parametrize(("tasks", "per_worker"), [(200, 200), (500, 20), (3000, 5), (3000, 200)])
@pytest.mark.parametrize("seed", range(3))
def test_coin_flips_earn_no_confidence(tasks, per_worker, seed):
    p, done = fitted(simulate(tasks, 5, per_worker, "0.5:1", seed=seed).graph, "auto")
    assert done.findings["chosen"] == "noise"
    assert p.max(axis=1).mean() <= 0.62


@pytest.mark.parametrize("accuracies", [[0.85, 0.8, 0.75, 0.6], [0.9, 0.9, 0.85, 0.75]])
@pytest.mark.parametrize("flips", [0, 0.05, 0.1])
def test_copies_of_the_weakest_judge_cost_nothing(accuracies, flips):
    rng = np.random.default_rng(0)
    sheet, truth = judges(rng, 2000, accuracies)
    copied = np.c_[sheet, sheet[:, 3:] ^ (rng.random((2000, 3)) < flips)]
    p, done = fitted(panel(copied), "auto")
    assert done.findings["copies"] == 3
    assert error(p, truth) <= error(fitted(panel(sheet), "auto")[0], truth) + 0.005


def test_independent_experts_are_not_taken_for_copies():
    sheet, truth = judges(np.random.default_rng(0), 2000, [0.97, 0.96, 0.95, 0.7, 0.65, 0.6])
    p, done = fitted(panel(sheet), "auto")
    assert done.findings["copies"] == 0
    assert error(p, truth) < 0.01


@pytest.mark.parametrize(
    ("crowd", "found"),
    [({"biased": 0.3}, ["biased workers"]), ({"shares": [9, 1]}, [])],
)
def test_independent_but_lopsided_crowds_lose_nothing_to_confusion_tables(crowd, found):
    crowd = simulate(10_000, 5, 200, **crowd)
    p, done = fitted(crowd.graph, "auto")
    assert done.findings["found"][:1] == found
    assert error(p, crowd.truth) < error(fitted(crowd.graph, "confusion")[0], crowd.truth) + 0.01
    assert p.max(axis=1).mean() == pytest.approx(1 - error(p, crowd.truth), abs=0.05)


def test_classes_that_all_confuse_alike_are_noticed():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=2000)
    sheet = truth[:, None] ^ (rng.random((2000, 5)) < 0.2)  # 0 with 1, and 2 with 3
    assert fitted(panel(sheet, 4), "auto")[1].findings["found"] == ["confusable classes"]


def test_hard_tasks_lower_the_confidence():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=2000)
    sheet = truth[:, None] ^ (rng.random((2000, 15)) > rng.beta(1.5, 0.5, (2000, 1)))
    p, done = fitted(panel(sheet), "auto")
    assert done.findings["found"] == ["shared errors"]
    # On one task in five most workers are wrong, which no model can see.
    ours, plain = (
        q.max(axis=1).mean() - 1 + error(q, truth) for q in (p, fitted(panel(sheet), "one-coin")[0])
    )
    assert 0 < ours < plain / 2


def rules(rng, truth):
    """Three narrow and precise rules for each class, then one that fires almost blindly."""
    fire = [(c, 0.3, 0.03) for c in (0, 1) for _ in range(3)] + [(0, 0.85, 0.75)]
    return np.column_stack(
        [np.where(rng.random(len(truth)) < np.where(truth == c, a, b), c, -1) for c, a, b in fire]
    )


def test_rules_that_fire_everywhere_count_for_less_and_copies_once():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=3000)
    sheet = rules(rng, truth)
    sheet[-1, 0] = 0
    p, done = fitted(panel(sheet), "auto")
    assert done.findings["chosen"] == "rules"
    assert error(p, truth) < error(fitted(panel(sheet), "majority")[0], truth) - 0.1
    np.testing.assert_allclose(fitted(panel(np.c_[sheet, sheet[:, :2]]), "auto")[0], p, atol=1e-6)


def test_a_rare_class_does_not_make_workers_look_like_rules():
    crowd = simulate(3000, 5, 10, "0.995:1", shares=[200, 1])
    assert fitted(crowd.graph, "auto")[1].findings["chosen"] != "rules"


def test_gold_finds_the_one_judge_who_is_not_fooled():
    rng = np.random.default_rng(0)
    good, truth = judges(rng, 600, [0.9])
    fooled = truth ^ (rng.random(600) < 0.45)
    sheet = np.c_[good, fooled[:, None] ^ (rng.random((600, 7)) < 0.2)]
    assert error(fitted(panel(sheet), "auto")[0], truth) > 0.35
    p, done = fitted(with_gold(panel(sheet), truth, 100), "auto")
    assert done.findings["corrected_by_gold"]
    assert error(p[100:], truth[100:]) < 0.2
    assert np.all(p[np.arange(100), truth[:100]] == 1)


def test_workers_with_one_answer_each_give_the_vote():
    crowd = simulate(2000, 5, 1, "0.75:1", classes=3, shares=[2, 1, 1])
    p, _ = fitted(crowd.graph, "auto")
    assert error(p, crowd.truth) <= error(fitted(crowd.graph, "majority")[0], crowd.truth) + 0.01


@pytest.mark.parametrize("model", ["auto", "one-coin", "confusion"])
@pytest.mark.parametrize("k", [1, 2, 40])
def test_extremes_stay_finite_and_right(model, k):
    unanimous = panel(np.tile(np.arange(300)[:, None] % min(k, 2), 30), k)
    p, _ = fitted(unanimous, model)
    np.testing.assert_array_equal(p.argmax(axis=1), np.arange(300) % min(k, 2))
    assert p.max(axis=1).min() > 0.9

    labels = (np.arange(10_000) >= 3000) * (k - 1)
    p, _ = fitted(graph_of(np.zeros(10_000, int), np.arange(10_000), labels, k), model)
    assert p.argmax() == k - 1
    assert p.sum() == pytest.approx(1, abs=1e-5)
