"""The tree recursion, the hard-task model under it, and voting's exact error."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdbp
from crowdbp.data.graph import Graph
from crowdbp.data.prior import Prior
from crowdbp.engine.shards import LocalShards
from crowdbp.models.registry import fit
from crowdbp.theory.difficulty import Difficulty, resolve
from crowdbp.theory.simulate import SPAMMER_HAMMER, WITH_ADVERSARIES
from crowdbp.theory.tree import CrowdModel, answer_odds, levels, limit, log_likelihood
from crowdbp.theory.voting import voting_error


def parent_magnetization(prior, a, b, x):
    """The recursion for r = 2. Workers answer a on the parent and b on a child at x."""
    mu, q = ((2 * prior.atoms - 1) ** n @ prior.weights for n in (1, 2))
    plus, minus = (np.prod(1 + s * a * mu + b * x * (mu + s * a * q), axis=-1) for s in (1, -1))
    return (plus - minus) / (plus + minus)


@pytest.mark.parametrize("prior", [SPAMMER_HAMMER, WITH_ADVERSARIES, "beta:2,1"])
@pytest.mark.parametrize("told", [False, True])
def test_the_recursion_for_two_tasks_a_worker_is_general_bp(prior, told):
    prior, rng = Prior.parse(prior), np.random.default_rng(0)
    # Task i has the children 3i + 1 to 3i + 3, and worker c - 1 joins child c to its parent.
    child, leaves = np.arange(1, 40), np.arange(13, 40)
    a, b, truth = rng.choice([-1, 1, 1], (3, 40))
    x, gold = np.zeros(40), np.full(40, -1)
    if told:
        x[leaves], gold[leaves] = truth[leaves], truth[leaves] > 0
    for i in reversed(range(13)):
        below = slice(3 * i + 1, 3 * i + 4)
        x[i] = parent_magnetization(prior, a[below], b[below], x[below])

    task, answer = np.r_[(child - 1) // 3, child], np.r_[a[child], b[child]] > 0
    sizes = {"n_tasks": 40, "n_workers": 39, "n_classes": 2, "gold": gold}
    shards = LocalShards.of(Graph.from_answers(task, np.tile(child - 1, 2), answer, **sizes))
    posterior = fit(shards, "one-coin", prior)
    assert 2 * posterior.beliefs().dense()[0, 1] - 1 == pytest.approx(x[0], abs=2e-4)

    odds = answer_odds(log_likelihood((1 + b[1:4] * x[1:4]) / 2, prior, 2), prior, 2)
    label, ask = (a[1:4] > 0).astype(np.int16), np.ones(1, np.int16)
    root = resolve(np.array([0, 3]), label, odds, ask, 2, Difficulty())
    assert 2 * root.asked[0] - 1 == pytest.approx(x[0])


def test_the_population_is_distributed_as_that_recursion():
    prior, rng = Prior.parse(WITH_ADVERSARIES), np.random.default_rng(0)
    x, y = np.zeros(100_000), np.ones(100_000)
    for level in levels(CrowdModel.regular(prior, 2), 4):
        p = prior.sample(4 * len(x), rng).reshape(-1, 4)
        a, b = np.where(rng.random((2, *p.shape)) < p, 1, -1)
        child = rng.integers(len(x), size=p.shape)
        roots = [parent_magnetization(prior, a, b, m[child]) for m in (x, y)]
        assert [level.x.mean(), level.y.mean()] == pytest.approx(np.mean(roots, axis=1), abs=0.015)
        assert level.gap == pytest.approx(np.sqrt(abs(roots[0] - roots[1])).mean(), abs=0.01)
        x, y = (parent_magnetization(prior, a[:, 1:], b[:, 1:], m[child[:, 1:]]) for m in (x, y))
        if level.depth == 4:
            break


@pytest.mark.parametrize("per_task", [3, 5, 10])
def test_lemma_3_the_gap_decays_geometrically(per_task):
    tree = crowdbp.tree_recursion(SPAMMER_HAMMER, per_task, 2, depth=6)
    gap, lead = tree["gap"].to_numpy(), (tree["bp_error"] - tree["lower_bound"]).to_numpy()
    assert np.all(gap[1:] / gap[:-1] < 0.6)
    assert lead[0] > 0.001 and abs(lead[-1]) < 1e-4


def test_a_crowd_at_chance_leaves_bp_blind_but_not_the_oracle(monkeypatch):
    monkeypatch.setattr("crowdbp.theory.tree.DEEPEST", 12)
    root = limit(CrowdModel.regular("0.1:0.5,0.9:0.5", 50), 5)
    assert root.bp_error == pytest.approx(0.5)
    # It learns who lies, which leaves five votes that are each right nine times in ten.
    assert root.lower_bound == pytest.approx(0.00856, abs=0.002)


@given(
    st.integers(2, 5),
    st.lists(st.tuples(st.integers(0, 4), st.floats(0.05, 50)), min_size=1, max_size=6),
    st.sampled_from(
        [Difficulty(), Difficulty(0, 0.2), Difficulty(0.5, 0.1, 0.3), Difficulty(1, 0)]
    ),
)
def test_hard_tasks_against_enumeration(k, answers, difficulty):
    label = np.array([a % k for a, _ in answers], np.int16)
    odds = np.array([o for _, o in answers])
    truth, seen, cavity = np.zeros(k), np.zeros(len(odds)), np.zeros(len(odds))
    for s, t, (lure, share) in product(range(k), range(k), zip(*difficulty.lures, strict=True)):
        if s != t:
            perceived = (label == s) * (1 - lure) + (label == t) * lure
            factor = 1 + (odds - 1) * perceived
            weight = share * factor.prod() / (k * (k - 1))
            truth[s] += weight
            seen, cavity = seen + weight / factor * perceived, cavity + weight / factor
    ask = np.array([k - 1], np.int16)
    found = resolve(np.array([0, len(odds)]), label, odds, ask, k, difficulty)
    assert found.asked[0] == pytest.approx(truth[-1] / truth.sum())
    assert found.confidence[0] == pytest.approx(truth.max() / truth.sum())
    assert found.message == pytest.approx(seen / cavity)
    assert found.log_evidence == pytest.approx(np.log(truth.sum()), abs=1e-9)


def test_thousands_of_answers_find_the_lure():
    label = (np.arange(5000) % 5 == 0).astype(np.int16)  # an 80:20 split
    ask, odds = np.zeros(1, np.int16), np.full(5000, 1e6)
    found = resolve(np.array([0, 5000]), label, odds, ask, 3, Difficulty(0.5))
    assert found.asked[0] == pytest.approx(8 / 9)
    assert found.message == pytest.approx(np.where(label, 0.2, 0.8), abs=1e-4)


@pytest.mark.parametrize(("n", "k"), [(1, 2), (4, 2), (5, 2), (2, 3), (6, 3), (4, 6)])
@pytest.mark.parametrize("accuracy", [0.0, 0.6, 1.0])
def test_voting_against_enumeration(n, k, accuracy):
    difficulty = Difficulty(0.4, 0.1)
    report = np.where(np.eye(k), accuracy, (1 - accuracy) / (k - 1))
    answers = np.array(list(product(range(k), repeat=n)))
    votes = (answers[..., None] == np.arange(k)).sum(1)
    winners = votes == votes.max(1, keepdims=True)
    won = sum(
        share * ((1 - lure) * report[0] + lure * report[1])[answers].prod(1)
        for lure, share in zip(*difficulty.lures, strict=True)
    ) @ (winners[:, 0] / winners.sum(1))
    assert voting_error(n, accuracy, k, difficulty) == pytest.approx(1 - won)


def test_endless_answers_reach_the_ceiling():
    difficulty = Difficulty(0.5).with_ceiling(0.8)
    assert difficulty.ceiling == pytest.approx(0.8)
    assert voting_error(200, 0.95, 3, difficulty) == pytest.approx(0.2, abs=0.002)
