import json
from fractions import Fraction

import numpy as np
import pytest

from crowdbp.theory.simulate import SPAMMER_HAMMER, WITH_ADVERSARIES, simulate
from tests.reference import enumeration, plain
from tests.reference.graphs import error, fitted, graph_of, with_gold

PRIORS = {
    "SH": ("0.5:0.5,0.9:0.5", enumeration.atom_moments([0.5, 0.9], [0.5, 0.5])),
    "ASH": (
        "0.1:0.25,0.5:0.25,0.9:0.5",
        enumeration.atom_moments([0.1, 0.5, 0.9], [0.25, 0.25, 0.5]),
    ),
    "Beta21": ("beta:2,1", enumeration.beta_moments(2, 1)),
}


def random_tree(rng, n_tasks, n_classes):
    """Each step hangs a new worker on a known task, or a new task on a known worker."""
    edges, tasks, workers = [(0, 0)], 1, 1
    while tasks < n_tasks:
        if rng.random() < 0.55:
            edges.append((int(rng.integers(tasks)), workers))
            workers += 1
        else:
            edges.append((tasks, int(rng.integers(workers))))
            tasks += 1
    return [(i, u, int(rng.integers(min(n_classes, 3)))) for i, u in edges]


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize(("n_classes", "n_tasks"), [(2, 8), (3, 5), (12, 3)])
def test_trees_match_enumeration(name, n_classes, n_tasks):
    text, moments = PRIORS[name]
    for seed in range(8):
        rng = np.random.default_rng(seed)
        answers = random_tree(rng, n_tasks, n_classes)
        gold = {1: int(rng.integers(n_classes))} if seed % 2 else {}
        p, done = fitted(graph_of(*zip(*answers, strict=True), n_classes, gold), "one-coin", text)
        exact = enumeration.posteriors(answers, n_tasks, n_classes, moments, gold)
        assert done.converged
        np.testing.assert_allclose(p, exact, atol=1e-5)


def test_the_papers_trees(shared):
    cases = json.loads((shared / "paper" / "exact.json").read_text())["posteriors"]
    trees = [case for case in cases if case["name"] != "triangle"]
    assert len(trees) == 15
    for case in trees:
        answers = [(i, u, a > 0) for u, given in enumerate(case["workers"]) for i, a in given]
        gold = {int(i): s > 0 for i, s in case["clamped"].items()}
        graph = graph_of(*zip(*answers, strict=True), 2, gold)
        p, _ = fitted(graph, "one-coin", PRIORS[case["prior"]][0])
        np.testing.assert_allclose(p[:, 1], [float(Fraction(x)) for x in case["p_plus"]], atol=1e-5)


@pytest.mark.parametrize(("n_classes", "per_task"), [(2, 4), (4, 3), (13, 4), (3, 18)])
def test_loopy_graphs_match_plain_numpy(n_classes, per_task):
    g = simulate(20, per_task, 5, "0.45:0.6,0.7:0.4", classes=n_classes).graph
    atoms, weights = np.array([0.45, 0.7]), np.array([0.6, 0.4])
    expected = plain.one_coin(g.task(), g.worker, g.label, n_classes, atoms, weights, sweeps=25)
    np.testing.assert_allclose(fitted(g, "one-coin", "0.45:0.6,0.7:0.4")[0], expected, atol=5e-5)


@pytest.mark.parametrize("prior", [SPAMMER_HAMMER, WITH_ADVERSARIES])
def test_the_prior_is_learned(prior):
    crowd = simulate(10_000, 5, 10, prior)
    p, done = fitted(crowd.graph, "one-coin")
    assert done.converged
    assert done.prior.mean == pytest.approx(crowd.accuracy.mean(), abs=0.01)
    assert p.max(axis=1).mean() == pytest.approx(1 - error(p, crowd.truth), abs=0.01)


@pytest.mark.parametrize("prior", [None, "beta:2,1"])
@pytest.mark.parametrize("accuracy", [0.03, 0.77, 0.9995])
def test_a_worker_with_a_million_answers_is_rated_between_atoms(prior, accuracy):
    n = 1_000_000
    right = np.arange(n) < accuracy * n
    graph = graph_of(np.arange(n + 1), np.zeros(n + 1, int), np.r_[right, 1], 2)
    p, _ = fitted(with_gold(graph, 1, n), "one-coin", prior)
    assert p[-1, 1] == pytest.approx(accuracy, abs=1e-4)


def test_a_task_with_ten_thousand_answers_is_decided_by_the_last():
    labels = np.arange(10_001) >= 5000
    graph = graph_of(np.zeros(10_001, int), np.arange(10_001), labels, 2)
    assert fitted(graph, "one-coin", "0.8:1")[0][0, 1] == pytest.approx(0.8, abs=1e-4)


def test_disconnected_parts_do_not_affect_each_other():
    a, b = (simulate(200, 5, 10, seed=seed).graph for seed in (1, 2))
    task = np.r_[a.task(), b.task() + a.n_tasks]
    both = graph_of(task, np.r_[a.worker, b.worker + a.n_workers], np.r_[a.label, b.label], 2)
    apart = [fitted(part, "one-coin", SPAMMER_HAMMER)[0] for part in (a, b)]
    together = fitted(both, "one-coin", SPAMMER_HAMMER)[0]
    np.testing.assert_allclose(together, np.vstack(apart), atol=1e-4)


def test_gold_overturns_the_mirror_solution():
    crowd = simulate(2000, 7, 100, "0.1:0.7,0.9:0.3")
    assert error(fitted(crowd.graph, "one-coin")[0], crowd.truth) > 0.95
    p, _ = fitted(with_gold(crowd.graph, crowd.truth, 20), "one-coin")
    assert error(p, crowd.truth) < 0.02
