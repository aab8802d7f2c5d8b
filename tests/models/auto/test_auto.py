import numpy as np
import pytest

from benchmarks.jobs import simulated
from crowdbp.theory.simulate import SPAMMER_HAMMER, WITH_ADVERSARIES, simulate
from tests.reference.graphs import error, fitted, graph_of, panel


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
    assert done.findings["copies"] >= 2 + (flips < 0.1)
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
    assert 0 < ours < 0.7 * plain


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
    copied, done = fitted(panel(np.c_[sheet, sheet[:, [0, 0]]]), "auto")
    assert done.findings["copies"] == 2
    assert error(copied, truth) < error(p, truth) + 0.01


def test_a_rare_class_does_not_make_workers_look_like_rules():
    crowd = simulate(3000, 5, 10, "0.995:1", shares=[200, 1])
    assert fitted(crowd.graph, "auto")[1].findings["chosen"] != "rules"


def test_broadly_drawn_jobs_are_never_far_below_voting_and_state_their_accuracy():
    gains, claims = [], []
    for job in (job for job in map(simulated, range(6000, 6150)) if len(job.truth) >= 200):
        p, _ = fitted(job.graph(), "auto")
        votes = job.votes()
        winners = votes == votes.max(axis=1, keepdims=True)
        vote = np.mean(winners[np.arange(len(p)), job.truth] / winners.sum(axis=1))
        gains.append(1 - error(p, job.truth) - vote)
        claims.append(p.max(axis=1).mean() - 1 + error(p, job.truth))
    assert np.mean(gains) > 0.02
    assert np.mean(np.less(gains, -0.02)) < 0.05
    assert np.median(np.abs(claims)) < 0.03


@pytest.mark.parametrize("team", [3, 20])
def test_teams_on_batches_with_opposite_shares(team):
    rng = np.random.default_rng(0)
    batch = np.arange(1600) // 800
    truth = batch ^ (rng.random(1600) < 0.07)
    task = np.repeat(np.arange(1600), 3)
    worker = rng.random((1600, team)).argsort(axis=1)[:, :3].ravel() + team * batch[task]
    graph = graph_of(task, worker, truth[task] ^ (rng.random(4800) < 0.15), 2)
    p, _ = fitted(graph, "auto")
    assert error(p, truth) < 0.8 * error(fitted(graph, "majority")[0], truth)
    assert p.max(axis=1).mean() == pytest.approx(1 - error(p, truth), abs=0.04)


def test_three_who_agree_on_one_of_many_classes_are_believed():
    crowd = simulate(3000, 3, 3000, "0.9:1", classes=20)
    p, _ = fitted(crowd.graph, "auto")
    unanimous = np.ptp(crowd.graph.label.reshape(-1, 3), axis=1) == 0
    assert p.max(axis=1)[unanimous].min() > 0.98


@pytest.mark.parametrize("columns", [1, 2, 3])
@pytest.mark.parametrize("shares", [[1, 1], [19, 1], [1] * 5])
def test_one_source_is_not_near_certain_however_often_it_is_read(columns, shares):
    said = np.random.default_rng(0).choice(len(shares), 5000, p=np.divide(shares, sum(shares)))
    p, done = fitted(panel(np.tile(said[:, None], columns), len(shares)), "auto")
    assert 0.6 < p.max(axis=1).mean() < 0.99
    assert any("consensus" in note for note in done.notes) == (columns > 1)
    assert np.array_equal(p.argmax(axis=1), said)


def test_a_good_majority_is_not_thrown_away():
    rng = np.random.default_rng(0)
    weak, truth = judges(rng, 800, [0.6, 0.65, 0.7])
    slip = np.where(rng.random((800, 1)) < 0.06, 0.5, 0.01)
    p, done = fitted(panel(np.c_[weak, truth[:, None] ^ (rng.random((800, 30)) < slip)]), "auto")
    assert error(p, truth) < 0.04
    assert done.findings["copies"] == 0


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
