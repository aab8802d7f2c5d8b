"""The oracles, and the paper's Lemmas 1 and 2, against enumeration."""

import json
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import crowdbp
from crowdbp.data.beliefs import Beliefs
from crowdbp.data.graph import Graph
from crowdbp.data.prior import Prior
from crowdbp.engine.shards import LocalShards
from crowdbp.errors import InputError
from crowdbp.models.registry import fit
from crowdbp.theory.oracles import error_rate, oracle_task, oracle_work
from crowdbp.theory.simulate import SPAMMER_HAMMER, WITH_ADVERSARIES, simulate

PRIORS = {"SH": SPAMMER_HAMMER, "ASH": WITH_ADVERSARIES, "Beta21": "beta:2,1"}
PATH = [[0, 1], [0, 2], [1, 3], [2, 4]]  # each worker's tasks
TRIANGLE = [[0, 1], [1, 2], [2, 0]]
SQUARE_WITH_TAIL = [[0, 1], [0, 2], [1, 3], [2, 3, 4]]
TWO_JUDGES = [[0, 1, 2], [0, 1, 2]]


class Worlds:
    """Every truth and every set of answers on a small graph, with their joint probabilities."""

    def __init__(self, workers, prior, classes=2):
        self.prior, self.k = Prior.parse(PRIORS[prior]), classes
        self.task = np.concatenate(workers)
        self.worker = np.repeat(np.arange(len(workers)), list(map(len, workers)))
        self.n = self.task.max() + 1
        self.truths = np.array(list(product(range(classes), repeat=self.n)))
        self.answers = np.array(list(product(range(classes), repeat=len(self.task))))
        right = self.answers[:, None, :] == self.truths[None, :, self.task]
        p = self.prior.atoms
        self.joint = np.full(right.shape[:2], 1 / len(self.truths))  # answers by truths
        for u, tasks in enumerate(workers):
            c = np.arange(len(tasks) + 1)[:, None]
            factor = (p**c * ((1 - p) / (classes - 1)) ** (len(tasks) - c)) @ self.prior.weights
            self.joint *= factor[right[..., self.worker == u].sum(-1)]

    def best_gain(self):
        """The best estimator's accuracy on task 0, less a half."""
        by_class = [self.joint[:, self.truths[:, 0] == s].sum(1) for s in range(self.k)]
        return np.max(by_class, axis=0).sum() - 0.5

    def oracle(self, depth):
        """The oracle's belief about task 0 in every world, as one graph of disjoint copies."""
        copies, m = self.joint.size, self.worker.max() + 1
        shift = np.arange(copies)[:, None]
        graph = Graph.from_answers(
            (self.task + shift * self.n).ravel(),
            (self.worker + shift * m).ravel(),
            np.repeat(self.answers, len(self.truths), axis=0).ravel(),
            n_tasks=copies * self.n,
            n_workers=copies * m,
            n_classes=self.k,
        )
        truth = np.tile(self.truths, (len(self.answers), 1)).ravel()
        beliefs = oracle_task(graph, truth, self.prior, depth).dense()[:: self.n]
        return beliefs.reshape(*self.joint.shape, self.k)

    def oracle_gain(self, depth):
        right = self.oracle(depth).argmax(-1) == self.truths[:, 0]
        return (self.joint * right).sum() - 0.5

    def posterior(self, revealed):
        """P(class of task 0 | the answers, the classes of `revealed`) in every world."""
        same = (self.truths[:, None, revealed] == self.truths[None, :, revealed]).all(-1)
        mass = [(self.joint * (self.truths[:, 0] == s)) @ same for s in range(self.k)]
        return np.stack(mass, -1) / np.sum(mass, axis=0)[..., None]


def test_gains_are_the_exact_ones(shared):
    for case in json.loads((shared / "paper/exact.json").read_text())["gains"]:
        whole, near = (Worlds(w, case["prior"]) for w in (case["workers"], case["workers"][:2]))
        found = {
            "oracle_k1": whole.oracle_gain(1),
            "oracle_k2": whole.oracle_gain(2),
            "map_all": whole.oracle_gain(None),  # on a tree nothing needs revealing
            "map_k1": near.oracle_gain(None),
        }
        assert found == pytest.approx({name: float(Fraction(case[name])) for name in found})
        assert whole.best_gain() == pytest.approx(found["map_all"])


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("workers", [PATH, TRIANGLE, SQUARE_WITH_TAIL, TWO_JUDGES])
def test_lemma_1_nothing_beats_the_oracle_and_its_lead_shrinks_with_depth(workers, prior):
    worlds = Worlds(workers, prior)
    gains = [worlds.oracle_gain(1), worlds.oracle_gain(2), worlds.oracle_gain(None)]
    assert np.all(np.diff([*gains, worlds.best_gain()]) < 1e-9)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("workers", [PATH, TRIANGLE, SQUARE_WITH_TAIL])
def test_lemma_2_fewer_answers_never_help(workers, prior):
    whole = Worlds(workers, prior).best_gain()
    for u, tasks in enumerate(workers):
        for dropped in tasks:
            fewer = [[i for i in w if (v, i) != (u, dropped)] for v, w in enumerate(workers)]
            assert Worlds(fewer, prior).best_gain() <= whole + 1e-12


@pytest.mark.parametrize(
    ("workers", "classes", "depth", "revealed"),
    [
        (PATH, 2, 1, [1, 2]),
        (PATH, 2, 2, [3, 4]),
        (TRIANGLE, 3, None, [2]),
        (TWO_JUDGES, 3, None, [1, 2]),
        (SQUARE_WITH_TAIL, 2, None, [3]),
        ([[0, 1], [1, 2], [1], [0]], 3, None, []),
    ],
)
def test_the_oracle_is_the_exact_posterior_given_its_cut(workers, classes, depth, revealed):
    worlds = Worlds(workers, "ASH", classes)
    assert np.abs(worlds.oracle(depth) - worlds.posterior(revealed)).max() < 1e-5


def test_oracle_work_multiplies_the_known_accuracies():
    graph = Graph.from_answers([0, 0, 0], [0, 1, 2], [0, 1, 1], n_tasks=1, n_workers=3, n_classes=3)
    likelihood = np.array([0.9 * 0.2 * 0.4, 0.05 * 0.6 * 0.2, 0.05 * 0.2 * 0.4])
    found = oracle_work(graph, np.array([0.9, 0.6, 0.2])).dense()[0]
    assert found == pytest.approx(likelihood / likelihood.sum(), abs=1e-5)


@pytest.mark.parametrize("classes", [2, 40])
def test_on_a_loopy_graph_the_errors_come_in_the_order_of_what_is_known(classes):
    prior = Prior.parse(WITH_ADVERSARIES)
    crowd = simulate(4000, 3, 3, prior, classes=classes)
    shards = LocalShards.of(crowd.graph)
    posterior = fit(shards, "one-coin", prior)
    oracles = [oracle_task(crowd.graph, crowd.truth, prior, depth) for depth in (1, 4)]
    beliefs = [oracle_work(crowd.graph, crowd.accuracy), *oracles, posterior.beliefs()]
    errors = [error_rate(each, crowd.truth) for each in beliefs]
    assert np.all(np.diff(errors) > -0.005) and errors[0] < errors[-1] - 0.02


def test_a_tie_counts_as_a_random_choice():
    beliefs = Beliefs.from_dense(np.array([[0.5, 0.5, 0], [0.5, 0.5, 0], [0.1, 0.2, 0.7]]))
    assert error_rate(beliefs, np.array([1, 2, 2])) == pytest.approx((0.5 + 1 + 0) / 3)


def test_oracles_from_tables():
    job = crowdbp.simulate(3000, 5, 100, classes=["no", "yes"])
    errors = crowdbp.oracle_errors(job.answers, job.truth, prior=SPAMMER_HAMMER)
    assert errors == pytest.approx({"oracle_task": 0.077, "oracle_work": 0.076}, abs=0.025)
    told = crowdbp.oracle_errors(job.answers, job.truth, workers=job.workers.reverse())
    crowd = simulate(3000, 5, 100)
    assert told["oracle_work"] == error_rate(oracle_work(crowd.graph, crowd.accuracy), crowd.truth)
    with pytest.raises(InputError, match="every worker"):
        crowdbp.oracle_errors(job.answers, job.truth, workers=job.workers.head(3))
    with pytest.raises(InputError, match="every task's truth"):
        crowdbp.oracle_errors(job.answers, job.truth.head(10))
    with pytest.raises(InputError, match="at most once"):
        crowdbp.oracle_errors(job.answers.vstack(job.answers), job.truth, repeats="all")
